"""Where a data set's files go: a class for each layout."""

import json
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..domain.contrasts import CONTRAST_TITLES, CONTRASTS
from ..domain.errors import TumorSynthError
from ..domain.labels import DEFAULT_SCHEME, EDEMA, ENHANCING, LABEL_NAMES, NECROSIS, scheme_table
from ..files.atomic import atomic, scratch_folder
from ..files.file_names import RECORD_NAME
from ..files.records import write_record
from ..files.result_folder import FILE_NAMES, TRUTH_FOLDER
from ..files.tumor_record import TumorRecord
from ..synthesis.result import Result
from .folds import Member, folds
from .key import Alias

_BRATS_2023_ENDINGS = {"flair": "-t2f", "t1": "-t1n", "t1c": "-t1c", "t2": "-t2w", "labels": "-seg"}
_BRATS_2021_ENDINGS = {"flair": "_flair", "t1": "_t1", "t1c": "_t1ce", "t2": "_t2", "labels": "_seg"}
# File names tell readers the label scheme, so they follow it.
_BRATS_ENDINGS = {"brats2021": _BRATS_2021_ENDINGS, "brats2023": _BRATS_2023_ENDINGS, "brats2024": _BRATS_2023_ENDINGS}


class Layout(ABC):
    """The cases of a set in `out`, with their labels in `scheme`. A case counts once its record is there.

    hosts: the contrasts of each host, by name.
    """

    def __init__(self, out: Path, scheme: str = DEFAULT_SCHEME, hosts: Mapping[str, Sequence[str]] = {}) -> None:
        self.out, self.scheme, self.hosts, self.values = out, scheme, hosts, scheme_table(scheme)
        self._check()

    @abstractmethod
    def record_path(self, case: str) -> Path: ...

    def write_case(
        self,
        result: Result,
        case: str,
        source: Alias,
        name: str | None = None,
        seed: int | None = None,
        truth: bool = False,
    ) -> None:
        """It appears whole or not at all."""
        paths = self.volume_paths(case, list(result.volumes))
        if result.scan.to_host is not None:
            paths["to_host"] = self._transform_path(case)
        paths["record"] = self.record_path(case)
        record = replace(result.record, label_scheme=self.scheme, case=case, name=name, seed=seed, **vars(source))
        with scratch_folder(self.out) as scratch:
            (scratch / case).mkdir()
            staged = {role: scratch / case / path.name for role, path in paths.items()}
            result.write_files(staged, self.scheme)
            write_record(staged["record"], record)
            if truth and not paths["record"].exists():
                result.write_truth(scratch / TRUTH_FOLDER)
                shutil.rmtree(folder := self.out / TRUTH_FOLDER / case, ignore_errors=True)  # Of a killed run.
                folder.parent.mkdir(exist_ok=True)
                (scratch / TRUTH_FOLDER).replace(folder)
            self._publish(scratch / case, list(paths.values()))

    def cases_on_disk(self, pattern: str) -> list[str]:
        """Those whose names match a regular expression."""
        paths = self.out.glob(self.record_path("*").relative_to(self.out).as_posix())
        names = (match[0] for path in paths if (match := re.search(pattern, path.relative_to(self.out).as_posix())))
        return [name for name in dict.fromkeys(names) if self.record_path(name).exists()]

    def finish(self, records: Iterable[TumorRecord], missing: Iterable[str]) -> None:  # noqa: B027
        """Called when a run ends, with the records of the cases on disk and the names of those that are not."""

    @abstractmethod
    def _check(self) -> None:
        """Refuses a scheme or hosts that the layout cannot hold."""

    @abstractmethod
    def volume_paths(self, case: str, contrasts: Sequence[str]) -> dict[str, Path]:
        """Each contrast's path, and that of "labels"."""

    @abstractmethod
    def _transform_path(self, case: str) -> Path: ...

    @abstractmethod
    def _publish(self, staged: Path, paths: Sequence[Path]) -> None:
        """Moves the files in `staged` to their paths, the last of which is the record."""


class BratsLayout(Layout):
    """A folder for each case."""

    def record_path(self, case: str) -> Path:
        return self.out / case / RECORD_NAME

    def _check(self) -> None:
        if self.scheme not in _BRATS_ENDINGS:
            raise TumorSynthError(f"The BraTS layout takes the label schemes {', '.join(_BRATS_ENDINGS)}.")

    def volume_paths(self, case: str, contrasts: Sequence[str]) -> dict[str, Path]:
        endings = _BRATS_ENDINGS[self.scheme]
        return {role: self.out / case / f"{case}{endings[role]}.nii.gz" for role in (*contrasts, "labels")}

    def _transform_path(self, case: str) -> Path:
        return self.out / case / FILE_NAMES["to_host"]

    def _publish(self, staged: Path, paths: Sequence[Path]) -> None:
        if not paths[-1].exists():  # A worker that was given up on may have finished.
            staged.replace(paths[-1].parent)


class NnunetLayout(Layout):
    """An nnU-Net v2 raw data set."""

    def record_path(self, case: str) -> Path:
        return self.out / "records" / f"{case}.json"

    def finish(self, records: Iterable[TumorRecord], missing: Iterable[str]) -> None:
        for case in missing:  # nnU-Net would take the first files of a killed case for a whole one.
            for path in self.volume_paths(case, CONTRASTS).values():
                path.unlink(missing_ok=True)
        channels = next(iter(self.hosts.values()))
        members = [Member(str(record.case), str(record.patient), record.synthetic) for record in records]
        description = {
            "description": "Synthetic tumors by TumorSynth. Research use only.",
            "channel_names": {str(channel): CONTRAST_TITLES[name] for channel, name in enumerate(channels)},
            **self._labels(),
            "numTraining": len(members),
            "file_ending": ".nii.gz",
        }
        write_record(self.out / "dataset.json", description)
        if splits := folds(members):
            with atomic(self.out / "splits_final.json") as staged:
                staged.write_text(json.dumps(splits, indent=2), encoding="utf-8")

    def _labels(self) -> dict[str, object]:
        """BraTS's three nested regions, unless the scheme has more labels than those can tell apart."""
        codes = {label: value for value, label in self.values.items()}
        if len(codes) > 3:
            return {"labels": {"background": 0} | {LABEL_NAMES[label].lower(): value for label, value in codes.items()}}
        order = [codes[label] for label in (EDEMA, NECROSIS, ENHANCING)]
        regions = {"whole tumor": sorted(order), "tumor core": sorted(order[1:]), "enhancing tumor": order[2]}
        return {"labels": {"background": 0} | regions, "regions_class_order": order}

    def _check(self) -> None:
        if max(self.values) != len(self.values):
            raise TumorSynthError(f"nnU-Net needs consecutive labels, which {self.scheme} does not have.")
        check_same_contrasts(self.hosts, "nnU-Net")

    def volume_paths(self, case: str, contrasts: Sequence[str]) -> dict[str, Path]:
        images = {role: self.out / "imagesTr" / f"{case}_{n:04d}.nii.gz" for n, role in enumerate(contrasts)}
        return images | {"labels": self.out / "labelsTr" / f"{case}.nii.gz"}

    def _transform_path(self, case: str) -> Path:
        return self.out / "transforms" / f"{case}.tfm"

    def _publish(self, staged: Path, paths: Sequence[Path]) -> None:
        for path in paths:
            path.parent.mkdir(exist_ok=True)
            (staged / path.name).replace(path)


LAYOUTS: dict[str, type[Layout]] = {"brats": BratsLayout, "nnunet": NnunetLayout}


def check_same_contrasts(hosts: Mapping[str, Sequence[str]], consumer: str, can_fill: bool = True) -> None:
    """Where contrasts become channels, each channel must hold the same one in every case."""
    first = next(iter(hosts), "")
    if odd := [name for name in hosts if hosts[name] != hosts[first]]:
        raise TumorSynthError(
            f"{consumer} needs the same contrasts in every case, but {first} and {odd[0]} differ; "
            + "fill in the missing contrasts, or " * can_fill
            + "exclude the extra ones."
        )
