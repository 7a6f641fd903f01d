"""Axial slices of the prepared cases, for the published 2D methods."""

from functools import lru_cache

import numpy as np
import torch

from TumorSynthLib.compute.resampling import resample
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.methods.paper.slices import SAMPLE, GaussianScale, central_slices, slice_grid

from .cache import TISSUE_STEPS, Case


def random_slice(
    cases: list[Case], rng: np.random.Generator, *, tumor_only: bool, most: int | None = None
) -> tuple[Case, int]:
    """With `tumor_only`, one of a case's central slices that shows tumor; else any of its slices with brain.

    most: draw among only this many, evenly spread over the cases and within each.
    """
    complete = [case for case in cases if case.has_all_contrasts]
    if not complete:
        raise TumorSynthError("The 2D methods need training and validation cases with all four contrasts.")
    complete = complete[:: -(-len(complete) // most)] if most else complete
    case = complete[rng.integers(len(complete))]
    slices = _tumor_slices(case) if tumor_only else _brain_slices(case)
    return case, int(rng.choice(spread_over(slices, most // len(complete)) if most else slices))


def spread_over(slices: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of them, evenly, without the two ends."""
    return np.unique(slices[np.linspace(0, len(slices) - 1, count + 2)[1:-1].astype(int)])


def masks_at(case: Case, index: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The labels and the brain, each (SIZE, SIZE, 1)."""
    grid = slice_grid(case.grid("images"), index)
    return case.crop("labels", grid), case.crop("brain", grid)


def tissue_at(case: Case, index: int) -> torch.Tensor:
    """(SIZE, SIZE, 1): see the engine's `Anatomy.tissue`."""
    grid = case.grid("images")
    tissue = torch.from_numpy(case.array("tissue")[..., index : index + 1] / np.float32(TISSUE_STEPS))
    return resample(tissue, grid.lattice((0, 0, index), tissue.shape), slice_grid(grid, index))


def images_at(case: Case, index: int, brain: torch.Tensor) -> torch.Tensor:
    """(4, SIZE, SIZE), on the papers' scale."""
    return _scale(case).standardize(case.crop("images", slice_grid(case.grid("images"), index)).float(), brain)[..., 0]


def marked_slices(case: Case) -> np.ndarray:
    first = round(case.grid("labels").mapping_to(case.grid("images"))[2, 3])
    return first + np.flatnonzero(case.array("labels").any((0, 1)))


@lru_cache(maxsize=4096)
def _tumor_slices(case: Case) -> np.ndarray:
    """The central ones or, of a tumor that lies wholly outside those, all."""
    marked = marked_slices(case)
    central = np.intersect1d(marked, central_slices(case.grid("images")))
    return central if len(central) else marked


@lru_cache(maxsize=4096)
def _brain_slices(case: Case) -> np.ndarray:
    return np.flatnonzero(case.array("brain").any((0, 1)))


@lru_cache(maxsize=4096)
def _scale(case: Case) -> GaussianScale:
    images, brain = (torch.from_numpy(np.array(case.array(name)[SAMPLE])) for name in ("images", "brain"))
    black_levels = (case.measures.black_levels[contrast] for contrast in CONTRASTS)
    return GaussianScale.fit(images.float(), brain, black_levels, case.grid("images"))
