"""The host's maps, as they lie once a tumor has pushed the tissue aside."""

import torch

from ..compute.resampling import indices_in, sample
from ..domain.volume import Grid
from .mass_effect import Displacement


def displaced_on(values: torch.Tensor, source: Grid, displacement: Displacement | None, grid: Grid) -> torch.Tensor:
    """A map on `source`, at the voxels of `grid`. Its border continues beyond it."""
    indices = indices_in(source, grid, values.device)
    if displacement is not None:
        indices += displacement.offsets_on(grid, source, values.device)
    for axis, size in enumerate(source.shape):
        indices[axis].clamp_(0, size - 1)
    return sample(values[None], indices)[0]
