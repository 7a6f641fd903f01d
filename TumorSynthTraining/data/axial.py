"""Axial slices of the prepared cases, for the published 2D methods."""

from functools import lru_cache

import numpy as np
import torch

from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.methods.paper.slices import SAMPLE, GaussianScale, central_slices, slice_grid

from .cache import Case


def random_slice(cases: list[Case], rng: np.random.Generator, *, tumor_only: bool) -> tuple[Case, int]:
    """With `tumor_only`, one of a case's central slices that shows tumor; else any of its slices with brain."""
    complete = [case for case in cases if case.has_all_contrasts]
    if not complete:
        raise TumorSynthError("The 2D methods need training and validation cases with all four contrasts.")
    case = complete[rng.integers(len(complete))]
    return case, int(rng.choice(_tumor_slices(case) if tumor_only else _brain_slices(case)))


def masks_at(case: Case, index: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The labels and the brain, each (SIZE, SIZE, 1)."""
    grid = slice_grid(case.grid("images"), index)
    return case.crop("labels", grid), case.crop("brain", grid)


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
    black_levels = (case.facts["black_levels"][contrast] for contrast in CONTRASTS)
    return GaussianScale.fit(images.float(), brain, black_levels, case.grid("images"))
