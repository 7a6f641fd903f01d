"""Looks for a training tumor that an output repeats."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from TumorSynthLib import Scan, Volume
from TumorSynthLib.compute.filters import high_pass
from TumorSynthLib.compute.ranking import trimmed
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthLib.domain.volume import Grid

from ...data.cache import Case
from ..patients import normalized
from .shapes import dice

_SIZE, _STEP_MM = 48, 2


@dataclass(frozen=True, eq=False)
class Likeness:
    """A tumor on a coarse grid about its own centroid: its mask, and its detail where it has images."""

    mask: np.ndarray
    detail: np.ndarray | None

    @classmethod
    def of(cls, volumes: dict[str, Volume], labels: Volume, host: Scan) -> "Likeness":
        mask, grid = _centered(labels)
        return cls(mask, high_pass(normalized(volumes, host, grid)).half().numpy())

    @classmethod
    def of_case(cls, case: Case) -> "Likeness":
        mask, grid = _centered(Volume(np.array(case.array("labels")), case.grid("labels").affine))
        return cls(mask, high_pass(case.on("images", grid)).half().numpy() if case.has_images else None)


def nearest_training_tumor(tumors: list[Likeness], training: Iterable[Case]) -> np.ndarray:
    """(tumor, 2): the highest Dice, and the highest correlation of detail, with any training tumor or its mirror."""
    best = np.zeros((len(tumors), 2))
    for known in map(Likeness.of_case, training):
        for index, tumor in enumerate(tumors):
            for step in (1, -1):
                overlap, correlation = dice(tumor.mask, known.mask[::step]), 0.0
                if known.detail is not None and tumor.detail is not None and overlap > 0.5:
                    both = tumor.mask & known.mask[::step]
                    correlation = np.corrcoef(tumor.detail[:, both].ravel(), known.detail[:, ::step][:, both].ravel())[
                        0, 1
                    ]
                best[index] = np.maximum(best[index], (overlap, correlation))
    return best


def _centered(labels: Volume) -> tuple[np.ndarray, Grid]:
    part = trimmed(labels).canonical()
    step = _STEP_MM / part.grid.spacing_mm
    grid = part.grid.lattice(np.argwhere(part.array).mean(0) - step * (_SIZE - 1) / 2, _SIZE, step)
    return resample_volume(Volume(part.array > 0, part.affine), grid).numpy() > 0.5, grid
