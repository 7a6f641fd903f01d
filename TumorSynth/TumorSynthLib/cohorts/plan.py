"""Which host and tumors each case of a data set gets, and whether a folder was begun with the same plan."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path, PurePosixPath

from ..domain.errors import TumorSynthError
from .batch_record import BatchRecord, CaseId, CaseRecord, HostRecord
from .key import Alias
from .scan_files import ScanFiles
from .tumor_table import ListedCase, folded


class Plan:
    """
    hosts: in the order of their turns. aliases: what the set calls each, by its name. table: that of `listed`.
    real: each real patient's scan, and its alias.
    """

    def __init__(
        self,
        hosts: list[ScanFiles],
        aliases: dict[str, Alias],
        table: Path | None,
        listed: list[ListedCase],
        real: list[tuple[ScanFiles, Alias]],
    ) -> None:
        self.hosts, self.aliases, self.table, self.listed = hosts, aliases, table, listed
        self._real, self.real_scans = real, tuple(HostRecord(alias.patient, scan.checksum()) for scan, alias in real)
        self._named = _named_hosts(hosts, table, listed)
        self._scans: dict[str, HostRecord] = {}

    def host(self, index: int) -> ScanFiles:
        named = self.listed[index].host if self.listed else ""
        return self._named[named] if named else self.hosts[index % len(self.hosts)]

    def source(self, case: CaseId) -> tuple[ScanFiles, Alias]:
        return self._real[case.number] if case.real else (host := self.host(case.number), self.aliases[host.name])

    def cases(self) -> list[CaseRecord]:
        return [
            CaseRecord(
                case.host and self.aliases[self.host(index).name].host, case.tumors, case.mass_effect, case.name or None
            )
            for index, case in enumerate(self.listed)
        ]

    def scans(self, count: int) -> dict[str, HostRecord]:
        """Of the hosts of the first `count` cases. Each one's files are read once."""
        for host in map(self.host, range(len(self.listed) or min(count, len(self.hosts)))):
            if (alias := self.aliases[host.name]).host not in self._scans:
                self._scans[alias.host] = HostRecord(alias.patient, host.checksum())
        return dict(self._scans)

    def difference(self, record: BatchRecord, earlier: BatchRecord, finished: Iterable[CaseId]) -> str | None:
        """What would have made one of the `finished` cases otherwise, if anything."""
        if earlier.scans is not None and earlier.label_scheme != record.label_scheme:
            return "settings (label_scheme)"
        if earlier.hosts != record.hosts:
            return "settings (hosts)"
        if bool(earlier.tumors) != bool(record.tumors):
            return "settings (tumors)"
        if len(earlier.real) != len(record.real):
            return "settings (real)"
        for real, index in map(astuple, finished):
            if real:
                if earlier.real[index] != record.real[index]:
                    return f"scans than those of {self._real[index][0].name}"
                continue
            if record.tumors and index >= len(record.tumors):
                return "tumors: the table is shorter than the set"
            if record.tumors and not _same_case(earlier.tumors[index : index + 1], record.tumors[index]):
                return f"tumors than {self.table}, line {self.listed[index].lines[0]} has"
            alias = self.aliases[self.host(index).name].host
            if earlier.scans and alias in earlier.scans and earlier.scans[alias] != (record.scans or {}).get(alias):
                return f"scans than those of {self.host(index).name}"
        return None


def _same_case(earlier: list[CaseRecord], case: CaseRecord) -> bool:
    """But for its name, which format 1 did not keep."""
    return [(each.host, each.tumors, each.mass_effect) for each in earlier] == [
        (case.host, case.tumors, case.mass_effect)
    ]


def _named_hosts(hosts: list[ScanFiles], table: Path | None, listed: list[ListedCase]) -> dict[str, ScanFiles]:
    """A table may give a host's whole name or, where that is enough, its patient or a folder on the way to it."""
    exact, loose = {host.name: host for host in hosts}, defaultdict(list)
    for host in hosts:
        path = PurePosixPath(host.name)
        for name in {folded(each) for each in (host.name, host.patient, *path.parts, *map(str, path.parents))}:
            loose[name].append(host)
    named = {}
    for case in (case for case in listed if case.host):
        found = [exact[case.host]] if case.host in exact else loose[folded(case.host.replace("\\", "/").strip("/"))]
        if len(found) != 1:
            names = " or ".join(host.name for host in (found or hosts)[:2])
            problem = f"can be {names}; give one of these" if found else f"is not among the scans, named like {names}"
            raise TumorSynthError(f"{table}, line {case.lines[0]}: The host {case.host} {problem}.")
        named[case.host] = found[0]
    return named
