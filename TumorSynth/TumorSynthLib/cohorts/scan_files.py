"""One scan's files, as they were found."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..domain.contrasts import CONTRASTS
from ..domain.errors import TumorSynthError
from ..domain.labels import SCHEMES, LabelMap
from ..domain.names import marks_a_lesion
from ..domain.volume import Volume
from ..files.checksums import content_checksum
from ..files.label_maps import read_label_map, tells_its_scheme
from ..files.volumes import read_image, read_volume

if TYPE_CHECKING:
    import torch

    from ..scans.scan import Scan

_LARGEST_TUMOR_ML = 550  # The ball of the largest outer radius, and far less than any brain.
_MOST_TUMOR_VALUES = 8


@dataclass
class ScanFiles:
    """By role: a contrast, "labels" or "brain_mask".

    patient: the same for every scan of one person.
    scheme: the label scheme, if the layout tells it; `scheme_is_stated` if by more than its file names.
    channels: for a file that holds several contrasts, each one's place on the fourth axis.
    unknown: images beside the scan whose names do not tell whether they are its labels.
    """

    name: str
    patient: str
    paths: dict[str, list[Path]] = field(default_factory=dict)
    scheme: str | None = None
    scheme_is_stated: bool = False
    channels: dict[str, int] = field(default_factory=dict)
    unknown: list[Path] = field(default_factory=list)

    @property
    def contrasts(self) -> list[str]:
        return [contrast for contrast in CONTRASTS if contrast in self.paths]

    @property
    def is_complete(self) -> bool:
        """Whether it has four contrasts and labels."""
        return {*CONTRASTS, "labels"} <= set(self.paths)

    def checksum(self) -> str:
        """Of what its files hold, and as what. It is empty if they cannot be read, and `load` then says why."""
        return " ".join(f"{role}:{checksum}" for role, checksum in sorted(self._checksums.items()))

    def image_checksums(self) -> list[str]:
        """One for each contrast's file."""
        return [each for role, each in self._checksums.items() if role in CONTRASTS and self.paths[role]]

    @cached_property
    def _checksums(self) -> dict[str, str]:
        try:
            return {role: content_checksum(paths) for role, paths in self.paths.items()}
        except OSError:
            return {}

    def check(self, label_scheme: str | None = None) -> None:
        """Refuses files that could be read in more than one way."""
        for role, paths in self.paths.items():
            if len(paths) > 1:
                names = ", ".join(path.name for path in paths)
                raise TumorSynthError(f"{self.name} has more than one {role} file ({names}); exclude all but one.")
        if "labels" in self.paths:
            if not (label_scheme or self.scheme or tells_its_scheme(self.paths["labels"][0])):
                raise TumorSynthError(
                    f"The file names of {self.name} do not tell its label scheme; name it ({', '.join(SCHEMES)})."
                )
        elif path := next(filter(_could_be_tumor_labels, self.unknown), None):
            raise TumorSynthError(
                f"{path.name} could be the labels of a tumor in {self.name}. If it is, name it like the scan with _seg "
                "at the end (or give --tumor-labels). If not, move it (or give --exclude)."
            )

    def read(self, role: str) -> Volume | None:
        return read_volume(self.paths[role][0], self.channels.get(role)) if role in self.paths else None

    def read_labels(self, label_scheme: str | None) -> LabelMap | None:
        self.check(label_scheme)
        if "labels" not in self.paths:
            return None
        stated = label_scheme or (self.scheme if self.scheme_is_stated else None)
        return read_label_map(self.paths["labels"][0], stated, guess=self.scheme)

    def load(self, label_scheme: str | None = None, device: "str | torch.device" = "cpu") -> "Scan":
        from ..scans.scan import Scan

        labels = self.read_labels(label_scheme)
        volumes = {contrast: volume for contrast in self.contrasts if (volume := self.read(contrast))}
        return Scan(volumes, brain_mask=self.read("brain_mask"), labels=labels, device=device)


def _could_be_tumor_labels(path: Path) -> bool:
    """A few values, on less than a brain. One that cannot be read is judged by its name."""
    try:
        image = read_image(path)
    except TumorSynthError:
        return path.is_dir() or marks_a_lesion(path.name)
    marked = (np.isfinite(image.array) & (image.array != 0)).reshape(*image.grid.shape, -1).any(3)
    small = 0 < np.count_nonzero(marked) * image.grid.voxel_mm3 / 1000 < _LARGEST_TUMOR_ML
    return bool(small and len(np.unique(image.array[marked])) <= _MOST_TUMOR_VALUES)
