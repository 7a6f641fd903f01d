"""Where a tumor of one hemisphere can grow."""

import numpy as np
import torch
from scipy import ndimage

from ..compute.filters import blur
from ..compute.tensors import to_array, to_tensor
from ..domain.volume import Grid
from .midline import Midline
from .tissue import CSF_BELOW, WHITE_ABOVE

BLOCKED = -1.0
FALX_HALF_WIDTH_MM = 1.5
_SMALLEST_BRIDGE_MM2 = 120


def ground_map(tissue: torch.Tensor, free: torch.Tensor, grid: Grid, midline: Midline, right: bool) -> torch.Tensor:
    """`tissue` where the tumor may grow and BLOCKED elsewhere, so that one lookup gives both.

    Blocked are ventricles, cisterns and wide sulci, all that is not `free`, the falx, and the other
    hemisphere except for a cone that opens from the corpus callosum.
    """
    offsets = midline.offsets_on(grid)
    beyond = -offsets if right else offsets
    from_bridge = distance_from_bridges(tissue, offsets, grid)
    reachable = (beyond < -FALX_HALF_WIDTH_MM) | (from_bridge <= (0.7 * (beyond - 3)).clamp_min(0))
    return torch.where(free & reachable & (blur(tissue, 1) > CSF_BELOW), tissue, BLOCKED)


def is_open(ground: torch.Tensor) -> torch.Tensor:
    """For an interpolated ground map: nearer to open ground than to blocked."""
    return ground > -0.2


def distance_from_bridges(tissue: torch.Tensor, offsets_mm: torch.Tensor, grid: Grid) -> torch.Tensor:
    """(j, k): millimeters within the midline to where white matter crosses it, as in the corpus callosum."""
    # Over a slab, so that a fissure which strays from the plane still shows as cortex or fluid.
    white = to_array(torch.where(offsets_mm.abs() < 4, tissue, 1).amin(0) > WHITE_ABOVE)
    parts, _ = ndimage.label(ndimage.binary_opening(white))
    large = np.bincount(parts.ravel()) > _SMALLEST_BRIDGE_MM2
    large[0] = False
    if not large.any():
        return torch.full(white.shape, torch.inf)
    return to_tensor(ndimage.distance_transform_edt(~large[parts], sampling=grid.spacing_mm[1:]))
