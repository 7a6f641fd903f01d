"""The host's maps, as they lie once a tumor has pushed the tissue aside."""

import torch

from ..compute.resampling import clamped, indices_in, sample_inside
from ..domain.volume import Grid
from .mass_effect import Displacement


def displaced_on(values: torch.Tensor, source: Grid, displacement: Displacement | None, grid: Grid) -> torch.Tensor:
    """A map on `source`, at the voxels of `grid`. Its border continues beyond it."""
    indices = indices_in(source, grid, values.device)
    if displacement is not None:
        indices += displacement.offsets_on(grid, source, values.device)
    return sample_inside(values[None], clamped(indices, source.shape))[0]
