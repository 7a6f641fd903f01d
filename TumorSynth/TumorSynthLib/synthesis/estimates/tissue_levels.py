"""The signal of pure CSF, gray matter and white matter, measured alike in patients and in estimated contrasts."""

import numpy as np
import torch

from ...compute.filters import blur
from ...compute.tensors import to_array
from ...domain.volume import Grid
from ...scans.tissue import CSF, GRAY, WHITE

_FEWEST_VOXELS = 200


def middle_slab(grid: Grid) -> Grid:
    """Of an anatomy's grid, the axial slices through the ventricles, which hold enough of every tissue."""
    return grid.lattice((0, 0, grid.shape[2] // 2 - 6), (*grid.shape[:2], 28))


def pure_tissues(tissue: torch.Tensor, healthy: torch.Tensor) -> list[torch.Tensor]:
    """Masks of CSF, gray and white matter, away from the brain's surface and from each other."""
    inner = blur(healthy.float(), 1.5) > 0.95
    masks = []
    for level, tolerance in ((CSF, 0.06), (GRAY, 0.13), (WHITE, 0.04)):
        off = blur((tissue - level).abs(), 1).masked_fill_(~inner, torch.inf)
        pure = off < tolerance
        if pure.sum() < _FEWEST_VOXELS:  # Narrow ventricles or thick slices: the purest that there is.
            pure = off <= off.flatten().kthvalue(_FEWEST_VOXELS).values
        masks.append(pure)
    return masks


def tissue_levels(signal: torch.Tensor, pure: list[torch.Tensor]) -> np.ndarray:
    """The median in each of `pure_tissues`. Thick slices mix CSF with tissue, so there it is the purer quartile."""
    csf, gray, white = (np.percentile(to_array(signal)[to_array(mask)], [25, 50, 75]).tolist() for mask in pure)
    return np.array([csf[0 if csf[1] < white[1] else 2], gray[1], white[1]])
