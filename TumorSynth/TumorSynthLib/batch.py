"""Whole labeled data sets. Case N depends only on the settings and N."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .cohorts import layouts
from .cohorts.discovery import BATCH_FILE, ScanFiles
from .cohorts.hosts import ScanCache, find_hosts
from .cohorts.tumor_table import read_tumor_table
from .cohorts.workers import in_parallel
from .compute.randomness import stream
from .domain.contrasts import CONTRASTS
from .domain.errors import TumorSynthError, first_line
from .domain.labels import DEFAULT_SCHEME, scheme_table
from .domain.tumor import MAX_MASS_EFFECT, checked_factor, checked_seed
from .files.atomic import PARTIAL_SUFFIX, WriteError, atomic, check_unused, scratch_folder
from .files.result_folder import read_record
from .scans.scan import Scan
from .synthesis.preview import thumbnail
from .synthesis.result import Result
from .synthesis.synthesizer import Synthesizer

BATCH_VERSION = 1
MAX_CASES = 1_000_000

_scans = ScanCache(2)  # One for each process: cases run host by host.


@dataclass(frozen=True)
class Outcome:
    case: str
    host: str
    error: str | None = None


class Batch:
    """A data set to write. Nothing is written until `run`, which also finishes an interrupted set.

        for outcome in Batch("scans", "out", count=100).run():
            print(outcome.case, outcome.error or "done")

    hosts: a folder of scans, or one Scan. Hosts take turns, in the order of their names.
    count: that many cases with random tumors; or `tumors`, a CSV file that lists them.
    label_scheme: of the hosts' own labels, where their file names do not tell it.
    """

    def __init__(
        self,
        hosts: str | os.PathLike[str] | Scan,
        out: str | os.PathLike[str],
        *,
        count: int | None = None,
        tumors: str | os.PathLike[str] | None = None,
        seed: int = 0,
        layout: str = "brats",
        mass_effect: float = 1.0,
        fill_missing: bool = False,
        label_scheme: str | None = None,
        out_label_scheme: str = DEFAULT_SCHEME,
        synthesizer: Synthesizer | None = None,
    ) -> None:
        self.out, self.seed, self.layout = Path(out).resolve(), checked_seed(seed), layout
        self.mass_effect = checked_factor("mass effect", mass_effect, MAX_MASS_EFFECT)
        self.fill_missing, self.label_scheme, self.out_label_scheme = (
            fill_missing,
            label_scheme,
            out_label_scheme,
        )
        self._listed = [] if tumors is None else read_tumor_table(Path(tumors), seed)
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
        self._check_layout()
        self.synthesizer = synthesizer or Synthesizer()
        self._token = uuid.uuid4()
        self._check_out()

    def pending(self) -> list[int]:
        """The cases that are not yet on disk, host by host."""
        missing = [index for index in range(self.count) if not (self.out / self._files(index)["record"]).exists()]
        return sorted(missing, key=lambda index: self._host(index).name)

    def run(self, *, workers: int | None = None, scheduler: str | None = None) -> Iterator[Outcome]:
        """Yields as each case ends. A bad host fails its own cases only; a full disk stops the run."""
        with atomic(self.out / BATCH_FILE) as staged:
            staged.write_text(json.dumps(self._settings(), indent=2), encoding="utf-8")
        try:
            yield from in_parallel(Batch._make, self, self.pending(), workers, scheduler)
        finally:
            _scans.clear()
            self._finish()

    def _make(self, index: int) -> Outcome:
        host, name = self._host(index), layouts.case_name(index)
        try:
            scan = _scans.get((self._token, host.name), lambda: self._prepared(host))
            if self._listed:
                tumors = self._listed[index].tumors
            else:
                tumors = self.synthesizer.random_tumors(scan, int(stream(self.seed, "case", index).integers(2**62)))
            self._write(index, self.synthesizer.add(scan, tumors, mass_effect=self.mass_effect).on_one_grid())
        except WriteError:
            raise
        except TumorSynthError as error:
            return Outcome(name, host.name, first_line(error))
        return Outcome(name, host.name)

    def _prepared(self, host: ScanFiles) -> Scan:
        scan = self._scan or host.load(self.label_scheme)
        return self.synthesizer.fill_missing(scan) if self.fill_missing else scan

    def _write(self, index: int, result: Result) -> None:
        host, name, files = self._host(index), layouts.case_name(index), self._files(index)
        if index < layouts.SHEET_CASES:
            with atomic(layouts.thumbnail_path(self.out, index)) as path:
                thumbnail(result.volumes, result.labels, result.scan.anatomy, name).save(path, compress_level=1)
        with scratch_folder(self.out) as scratch:
            staged = {role: scratch / name / path.name for role, path in files.items()}
            (scratch / name).mkdir()
            result.write_files(staged, self.out_label_scheme)
            result.write_record(
                staged["record"], self.out_label_scheme, case=name, host=host.name, patient=host.patient
            )
            if self.layout == "nnunet":  # The record goes last: a case counts once that is there.
                for role, path in files.items():
                    (self.out / path.parent).mkdir(exist_ok=True)
                    staged[role].replace(self.out / path)
            elif not (self.out / files["record"]).exists():  # A worker that was given up on may have finished.
                (scratch / name).replace(self.out / name)

    def _finish(self) -> None:
        """Clears what a killed run left, and describes every case on disk, those of a longer earlier run too."""
        for leftover in (
            *self.out.glob(f".*{PARTIAL_SUFFIX}"),
            *self.out.glob(f".thumbnails/.*{PARTIAL_SUFFIX}"),
        ):
            shutil.rmtree(leftover, ignore_errors=True)
        if self.layout == "nnunet":
            for index in self.pending():
                for path in self._files(index).values():
                    (self.out / path).unlink(missing_ok=True)
        pattern = layouts.case_files(self.layout, self.out_label_scheme, "Synthetic-*", [])["record"]
        records = sorted(self.out.glob(pattern.as_posix()))
        layouts.write_manifest(self.out, map(read_record, records))
        layouts.write_contact_sheet(self.out, sorted(set(range(self.count)) - set(self.pending())))
        if self.layout == "nnunet":
            contrasts = self._contrasts(self._hosts[0])
            layouts.write_nnunet_description(self.out, contrasts, self.out_label_scheme, len(records))

    def _host(self, index: int) -> ScanFiles:
        named = self._listed[index].host if self._listed else ""
        return self._by_name[named] if named else self._hosts[index % len(self._hosts)]

    def _contrasts(self, host: ScanFiles) -> list[str]:
        return list(CONTRASTS) if self.fill_missing else host.contrasts

    def _files(self, index: int) -> dict[str, Path]:
        contrasts = self._contrasts(self._host(index))
        return layouts.case_files(self.layout, self.out_label_scheme, layouts.case_name(index), contrasts)

    def _settings(self) -> dict[str, Any]:
        """All that the cases depend on. The count is not among it, so a set can be extended."""
        names = ("seed", "layout", "mass_effect", "fill_missing", "out_label_scheme")
        return {
            "format_version": BATCH_VERSION,
            **{name: getattr(self, name) for name in names},
            "model": self.synthesizer.model.checksum,
            "hosts": list(self._by_name),
            "tumors": [asdict(case) for case in self._listed],
        }

    def _check_layout(self) -> None:
        values = scheme_table(self.out_label_scheme)
        if self.layout not in layouts.LAYOUTS:
            raise TumorSynthError(f"Unknown layout {self.layout!r}; choose from {', '.join(layouts.LAYOUTS)}.")
        if self.layout == "brats" and self.out_label_scheme not in layouts.BRATS_ENDINGS:
            raise TumorSynthError(f"The BraTS layout takes the label schemes {', '.join(layouts.BRATS_ENDINGS)}.")
        if self.layout == "nnunet" and max(values) != len(values):
            raise TumorSynthError(f"nnU-Net needs consecutive labels, which {self.out_label_scheme} does not have.")
        first = self._hosts[0]
        odd = [host for host in self._hosts if self._contrasts(host) != self._contrasts(first)]
        if self.layout == "nnunet" and odd:
            raise TumorSynthError(
                f"nnU-Net needs the same contrasts in every case, but {first.name} and {odd[0].name} differ; "
                "fill in the missing contrasts."
            )

    def _check_out(self) -> None:
        if not (self.out / BATCH_FILE).exists():
            check_unused(self.out)
            return
        earlier = read_record(self.out / BATCH_FILE, BATCH_VERSION)
        for name, value in json.loads(json.dumps(self._settings())).items():
            if earlier.get(name) != value:
                raise TumorSynthError(f"{self.out} holds a data set with other settings ({name}); choose a new folder.")
