"""Whole labeled data sets. Case N depends only on the settings and N."""

import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from .cohorts import overview
from .cohorts.batch_record import BatchRecord, BatchSettings, CaseId, alias_by_name
from .cohorts.discovery import Survey, survey
from .cohorts.finding.images import BATCH_FILE
from .cohorts.hosts import CaseForm, ScanCache
from .cohorts.key import Key
from .cohorts.layouts import LAYOUTS
from .cohorts.plan import Plan
from .cohorts.real import RealPatients
from .cohorts.scan_files import ScanFiles
from .cohorts.tumor_table import ListedCase, read_tumor_table
from .cohorts.workers import in_parallel
from .compute.memory import return_freed_memory
from .compute.randomness import stream
from .domain.cohort import cohort_options
from .domain.contrasts import CONTRASTS
from .domain.errors import TumorSynthError, first_line
from .files.atomic import PARTIAL_SUFFIX, WriteError, locked
from .files.records import check_resumable, read_record, write_record
from .files.tumor_record import TumorRecord
from .scans.scan import Scan
from .synthesis.result import Result
from .synthesis.synthesizer import Synthesizer

MAX_CASES = 1_000_000

_scans = ScanCache(2)  # One for each process: cases run host by host.


@dataclass(frozen=True)
class Outcome:
    case: str
    host: str
    error: str | None = None


class Batch:
    """A data set to write. Nothing is written until `run`, which also finishes an interrupted set.

        for outcome in Batch("scans", "out", count=100, seed=1).run():
            print(outcome.case, outcome.error or "done")

    hosts: a folder of scans, or one Scan. Hosts take turns, in the order of their names.
    count: that many cases with random tumors; or `tumors`, a CSV file that lists them.
    real: a folder of labeled patients, who join the set as they are.
    tumor_labels, exclude: patterns for the files that are a scan's own labels, and for those to leave out.
    settings: the fields of `BatchSettings`. The layout and the scheme follow `real`, if that is an nnU-Net set.

    The attribute `left_out` gives the reason for each image in the hosts' folder that is not used.
    """

    def __init__(
        self,
        hosts: str | os.PathLike[str] | Scan,
        out: str | os.PathLike[str],
        *,
        count: int | None = None,
        tumors: str | os.PathLike[str] | None = None,
        real: str | os.PathLike[str] | None = None,
        tumor_labels: Sequence[str] = (),
        exclude: Sequence[str] = (),
        synthesizer: Synthesizer | None = None,
        **settings: Any,
    ) -> None:
        given = {name: value for name, value in settings.items() if value is not None}
        self.out, self.settings = Path(out).resolve(), BatchSettings(**given)
        table = None if tumors is None else Path(tumors)
        listed = [] if table is None else read_tumor_table(table, self.settings.seed)
        self.count = len(listed) or count or 0
        if (count is None) == (tumors is None) or not 1 <= self.count <= MAX_CASES:
            raise TumorSynthError(f"Give either a count of 1 to {MAX_CASES:,} cases, or a table of tumors.")
        if listed and (option := next((name for name, value in cohort_options(self.settings).items() if value), None)):
            raise TumorSynthError(f"A table of tumors describes each in its own columns, so leave out the {option}.")
        self._scan = hosts if isinstance(hosts, Scan) else None
        if isinstance(hosts, Scan):
            name = f"scan-{hosts.fingerprint()}"
            kept = hosts.volumes if self.settings.space == "native" else hosts.anatomy.measured
            found = Survey(self.out, [ScanFiles(name, name, {contrast: [] for contrast in kept})], {})
        else:
            found = survey(hosts, tumor_labels, exclude)
        self.left_out = {path: why for path, why in found.left_out.items() if path != self.out}
        self.real = RealPatients.under(real, tumor_labels, exclude, self.settings.label_scheme)
        if self.real.scheme and given.get("layout", "nnunet") == "nnunet":
            self.settings = replace(
                self.settings, layout="nnunet", out_label_scheme=given.get("out_label_scheme", self.real.scheme)
            )
        earlier = read_record(self.out / BATCH_FILE, BatchRecord) if (self.out / BATCH_FILE).exists() else None
        self.key, self._plan = self._planned(found.hosts(), table, listed, earlier)
        contrasts = {
            each.name: CONTRASTS if self.settings.fill_missing else each.contrasts for each in self._plan.hosts
        }
        self._layout = LAYOUTS[self.settings.layout](
            self.out, self.settings.out_label_scheme, self.real.channels_of(contrasts)
        )
        self.synthesizer = synthesizer or Synthesizer()
        self.synthesizer.checked_kinds(self.settings.kind or {t.kind for case in listed for t in case.tumors if t.kind})
        self._form = CaseForm.of(self.synthesizer, self.settings, self.real.channels)
        if earlier and earlier.skull_kept:
            self._form = replace(self._form, strips="none")
        self._token = uuid.uuid4()
        self._checked_record()

    def __len__(self) -> int:
        """The number of cases, synthetic and real."""
        return self.count + len(self.real.scans)

    def pending(self) -> list[CaseId]:
        """The cases that are not yet on disk, host by host, and then the real ones."""
        synthetic = sorted(range(self.count), key=lambda index: self._plan.host(index).name)
        cases = [*(CaseId(False, n) for n in synthetic), *(CaseId(True, n) for n in range(len(self.real.scans)))]
        return [case for case in cases if not self._layout.record_path(case.name).exists()]

    def run(self, *, workers: int | None = None, scheduler: str | None = None) -> Iterator[Outcome]:
        """Yields as each case ends. A bad host fails its own cases only; a full disk stops the run."""
        with locked(self.out):
            record = self._checked_record()  # Another run may have taken the folder meanwhile.
            if self.key is not None:
                self.key.write()
            write_record(self.out / BATCH_FILE, record)
            try:
                yield from in_parallel(Batch._make, self, self._in_working_order(), workers, scheduler)
            finally:
                _scans.clear()
                self._finish()

    def _in_working_order(self) -> list[CaseId]:
        """Each host's first case comes early, so that one worker prepares it while the others go on with the last."""
        places: dict[CaseId, tuple[int, float]] = {}
        hosts = groupby(self.pending(), lambda case: self._plan.source(case)[0].name)
        for turn, (_, cases) in enumerate(hosts):
            places |= {case: (turn, number) if number else (turn - 1, 1.5) for number, case in enumerate(cases)}
        return sorted(places, key=places.__getitem__)

    def _planned(
        self, hosts: list[ScanFiles], table: Path | None, listed: list[ListedCase], earlier: BatchRecord | None
    ) -> tuple[Key | None, Plan]:
        """A set that was begun with names goes on with them, and with its own hosts. A lone Scan has no name."""
        if self.real.scans or (self._scan is None and not (earlier and earlier.by_name)):
            key = Key(self.out, hosts, self.real.scans)
            return key, Plan(hosts, key.aliases, table, listed, list(zip(self.real.scans, key.real, strict=True)))
        if earlier and set(earlier.hosts) <= {host.name for host in hosts}:
            by_name = {host.name: host for host in hosts}
            hosts = [by_name[name] for name in earlier.hosts]
        return None, Plan(hosts, {host.name: alias_by_name(host.name) for host in hosts}, table, listed, [])

    def _checked_record(self) -> BatchRecord:
        """This set's, if the folder is unused or its cases are those that this set would make."""
        plan, finished = self._plan, self._finished()
        record = BatchRecord(
            **vars(self.settings),
            model=self.synthesizer.model.checksum,
            hosts=[plan.aliases[host.name].host for host in plan.hosts],
            scans=plan.scans(max([self.count, *(case.number + 1 for case in finished if not case.real)])),
            tumors=plan.cases(),
            real=plan.real_scans,
            channels=self.real.channels,
            by_name=self.key is None and self._scan is None,
            skull_kept=self._form.strips == "none",
        )
        earlier = check_resumable(self.out / BATCH_FILE, record, "a data set")
        if earlier is None and self.key is not None:
            self.key.check_unused()
        if earlier and finished and (difference := plan.difference(record, earlier, finished)):
            raise TumorSynthError(f"{self.out} holds a data set with other {difference}; choose a new folder.")
        return record

    def _finished(self) -> list[CaseId]:
        """The cases on disk, those of a longer earlier run too."""
        return sorted(map(CaseId.named, self._layout.cases_on_disk(CaseId.PATTERN)))

    def _make(self, case: CaseId) -> Outcome:
        files, alias = self._plan.source(case)
        try:
            if case.real:
                self._layout.write_case(self._form.shaped(Result.of_patient(self._form.scan(files))), case.name, alias)
            else:
                result = self._form.shaped(self._with_tumors(files, case.number))
                if case.number < overview.SHEET_CASES:
                    overview.write_thumbnail(self.out, case.name, result)
                name = self._plan.listed[case.number].name if self._plan.listed else ""
                self._layout.write_case(result, case.name, alias, name or None, truth=self.settings.truth)
        except WriteError:
            raise
        except TumorSynthError as error:
            return Outcome(case.name, files.name, first_line(error))
        finally:
            return_freed_memory()
        return Outcome(case.name, files.name)

    def _with_tumors(self, host: ScanFiles, index: int) -> Result:
        settings, strength = self.settings, self.settings.mass_effect
        estimates = int(stream(settings.seed, "estimates", index).integers(2**31)) if settings.fill_missing else None
        scan = self._form.host(_scans, (self._token, host.name), self._scan or host, estimates)
        if not self._plan.listed:
            seed = int(stream(settings.seed, "case", index).integers(2**62))
            tumors = self.synthesizer.random_tumors(scan, seed, **cohort_options(settings))
            return self.synthesizer.add(scan, tumors, mass_effect=strength)
        case = self._plan.listed[index]
        tumors = [scan.from_host(tumor) for tumor in case.tumors]
        try:
            for line, tumor in zip(case.lines, tumors, strict=True):
                lines = [line]
                scan.check_center(tumor.center)
            lines, strength = case.lines, strength if case.mass_effect is None else case.mass_effect
            return self.synthesizer.add(scan, tumors, mass_effect=strength)
        except TumorSynthError as error:
            raise TumorSynthError(f"{self._plan.table}, line {' or '.join(map(str, lines))}: {error}") from error

    def _finish(self) -> None:
        """Clears what a killed run left, and describes every case on disk."""
        for folder in (self.out, self.out / overview.THUMBNAILS):
            for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
                shutil.rmtree(leftover, ignore_errors=True)
        finished = self._finished()

        def records() -> Iterator[TumorRecord]:
            return (read_record(self._layout.record_path(case.name), TumorRecord) for case in finished)

        self._layout.finish(records(), (case.name for case in self.pending()))
        overview.write_manifest(self.out, records(), with_names=any(case.name for case in self._plan.listed))
        overview.write_contact_sheet(self.out, (case.name for case in finished if case.number < overview.SHEET_CASES))
