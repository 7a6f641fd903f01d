"""Finds the scans in a BIDS, BraTS-style, nnU-Net or folder-per-subject tree, and says what it leaves out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..domain.errors import TumorSynthError
from .finding.images import images_under
from .finding.nnunet import is_nnunet, nnunet_scans
from .finding.sorter import Sorter
from .scan_files import ScanFiles


@dataclass(frozen=True)
class Survey:
    """left_out: the reason for each image, or folder of them, that is part of no scan."""

    root: Path
    scans: list[ScanFiles]
    left_out: dict[Path, str]

    def hosts(self) -> list[ScanFiles]:
        """The scans that have images. There must be one."""
        if hosts := [scan for scan in self.required() if scan.contrasts]:
            return hosts
        raise TumorSynthError(f"{self.root} holds label maps but no scans.")

    def required(self) -> list[ScanFiles]:
        if not self.scans:
            raise TumorSynthError(
                f"No scans found in {self.root}: names must end in flair, t1, t1c or t2, or follow BIDS."
            )
        return self.scans


def find_scans(root: str | os.PathLike[str]) -> list[ScanFiles]:
    """Every scan under `root`, by name. There must be one."""
    return survey(root).required()


def survey(root: str | os.PathLike[str], tumor_labels: Sequence[str] = (), exclude: Sequence[str] = ()) -> Survey:
    """Nothing but DICOM headers is opened.

    tumor_labels, exclude: patterns, like "*_roi.nii.gz", for the files that are a tumor's labels, and for the files
    and folders to leave out.
    """
    root = Path(root).resolve()
    if not root.is_dir():
        raise TumorSynthError(f"{root} is not a folder.")
    left_out: dict[Path, str] = {}
    images = list(images_under(root, left_out))
    left_out |= {image.path: "excluded" for image in images if _matches(image.path.relative_to(root), exclude)}
    images = [image for image in images if image.path not in left_out]
    if is_nnunet(root):
        scans, otherwise = nnunet_scans(root, images), "no contrast or labels of a training case"
    else:
        named = {image.path for image in images if _matches(image.path.relative_to(root), tumor_labels)}
        scans, otherwise = Sorter(root, images, named, left_out).scans, "its name tells none of the four contrasts"
    used = {path for scan in scans for paths in scan.paths.values() for path in paths}
    left_out = {image.path: otherwise for image in images if image.path not in used} | left_out
    return Survey(root, sorted(scans, key=lambda scan: scan.name), dict(sorted(left_out.items())))


def _matches(path: Path, patterns: Sequence[str]) -> bool:
    """A pattern for a folder takes in all that it holds."""
    patterns = [patterns] if isinstance(patterns, str) else patterns
    return any(part.match(pattern) for pattern in patterns if Path(pattern).parts for part in (path, *path.parents))
