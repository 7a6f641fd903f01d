"""Whole labeled data sets. Case N depends only on the settings and N."""

import os
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .cohorts import overview
from .cohorts.batch_record import BatchRecord, BatchSettings
from .cohorts.discovery import BATCH_FILE, ScanFiles
from .cohorts.hosts import ScanCache, find_hosts, prepared
from .cohorts.layouts import LAYOUTS
from .cohorts.tumor_table import read_tumor_table
from .cohorts.workers import in_parallel
from .compute.randomness import stream
from .domain.contrasts import CONTRASTS
from .domain.errors import TumorSynthError, first_line
from .files.atomic import PARTIAL_SUFFIX, WriteError
from .files.records import check_resumable, read_record, write_record
from .files.tumor_record import TumorRecord
from .scans.scan import Scan
from .synthesis.synthesizer import Synthesizer

MAX_CASES = 1_000_000
_CASE_PREFIX = "Synthetic-"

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
    settings: the fields of `BatchSettings`.
    """

    def __init__(
        self,
        hosts: str | os.PathLike[str] | Scan,
        out: str | os.PathLike[str],
        *,
        count: int | None = None,
        tumors: str | os.PathLike[str] | None = None,
        synthesizer: Synthesizer | None = None,
        **settings: Any,
    ) -> None:
        self.out, self.settings = Path(out).resolve(), BatchSettings(**settings)
        self._listed = [] if tumors is None else read_tumor_table(Path(tumors), self.settings.seed)
        self.count = len(self._listed) or count or 0
        if (count is None) == (tumors is None) or not 1 <= self.count <= MAX_CASES:
            raise TumorSynthError(f"Give either a count of 1 to {MAX_CASES:,} cases, or a table of tumors.")
        self._scan = hosts if isinstance(hosts, Scan) else None
        if isinstance(hosts, Scan):
            self._hosts = [ScanFiles(f"scan-{hosts.fingerprint()}", {contrast: [] for contrast in hosts.volumes})]
        else:
            self._hosts = find_hosts(hosts)
        self._by_name = {host.name: host for host in self._hosts}
        if unknown := {case.host for case in self._listed} - {"", *self._by_name}:
            raise TumorSynthError(
                f"{tumors} names the host {min(unknown)}, but hosts are named like {self._hosts[0].name}."
            )
        contrasts = {host.name: CONTRASTS if self.settings.fill_missing else host.contrasts for host in self._hosts}
        self._layout = LAYOUTS[self.settings.layout](self.out, self.settings.out_label_scheme, contrasts)
        self.synthesizer = synthesizer or Synthesizer()
        self._token = uuid.uuid4()
        self._record = BatchRecord(
            **vars(self.settings), model=self.synthesizer.model.checksum, hosts=[*self._by_name], tumors=self._listed
        )
        check_resumable(self.out / BATCH_FILE, self._record, "a data set")

    def pending(self) -> list[int]:
        """The cases that are not yet on disk, host by host."""
        missing = [index for index in range(self.count) if not self._layout.record_path(_case_name(index)).exists()]
        return sorted(missing, key=lambda index: self._host(index).name)

    def run(self, *, workers: int | None = None, scheduler: str | None = None) -> Iterator[Outcome]:
        """Yields as each case ends. A bad host fails its own cases only; a full disk stops the run."""
        write_record(self.out / BATCH_FILE, self._record)
        try:
            yield from in_parallel(Batch._make, self, self.pending(), workers, scheduler)
        finally:
            _scans.clear()
            self._finish()

    def _make(self, index: int) -> Outcome:
        host, name, settings = self._host(index), _case_name(index), self.settings
        prepare = partial(prepared, self._scan or host, self.synthesizer, settings.label_scheme, settings.fill_missing)
        try:
            scan = _scans.get((self._token, host.name), prepare)
            if self._listed:
                tumors = self._listed[index].tumors
            else:
                tumors = self.synthesizer.random_tumors(scan, int(stream(settings.seed, "case", index).integers(2**62)))
            result = self.synthesizer.add(scan, tumors, mass_effect=settings.mass_effect).on_one_grid()
            if index < overview.SHEET_CASES:
                overview.write_thumbnail(self.out, name, result)
            self._layout.write_case(result, name, host.name, host.patient)
        except WriteError:
            raise
        except TumorSynthError as error:
            return Outcome(name, host.name, first_line(error))
        return Outcome(name, host.name)

    def _finish(self) -> None:
        """Clears what a killed run left, and describes every case on disk, those of a longer earlier run too."""
        for folder in (self.out, self.out / overview.THUMBNAILS):
            for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
                shutil.rmtree(leftover, ignore_errors=True)
        records = self._layout.record_paths(f"{_CASE_PREFIX}*")
        self._layout.finish(len(records), map(_case_name, self.pending()))
        overview.write_manifest(self.out, (read_record(path, TumorRecord) for path in records))
        first_cases = map(_case_name, range(overview.SHEET_CASES))
        overview.write_contact_sheet(
            self.out, (name for name in first_cases if self._layout.record_path(name).exists())
        )

    def _host(self, index: int) -> ScanFiles:
        named = self._listed[index].host if self._listed else ""
        return self._by_name[named] if named else self._hosts[index % len(self._hosts)]


def _case_name(index: int) -> str:
    return f"{_CASE_PREFIX}{index:05d}"
