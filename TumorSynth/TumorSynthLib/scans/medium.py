"""How readily each part of a brain gives way to a tumor."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from scipy import ndimage

from ..compute.filters import blur
from ..compute.tensors import to_array, to_tensor
from ..domain.volume import Grid
from .tissue import GRAY

CELL = 4
_FREE_DEPTH_CELLS = 3.5  # Tissue is held at the skull, and moves freely from this far below it.


@dataclass(frozen=True, eq=False)
class Medium:
    """The brain as the flow sees it, on a grid of CELL voxels."""

    grid: Grid
    mobility: torch.Tensor
    fluid: torch.Tensor

    @classmethod
    def of(cls, tissue: torch.Tensor, movable: torch.Tensor, grid: Grid) -> "Medium":
        # A node acts up to one cell away. It is pinned unless all of that is movable, so nothing else moves.
        pinned = F.max_pool3d(F.max_pool3d((~movable).float()[None], 2), CELL, CELL // 2, CELL // 4)[0] > 0
        depth = to_tensor(ndimage.distance_transform_edt(~to_array(pinned)))
        mobility = blur(1 - (1 - (depth / _FREE_DEPTH_CELLS).clamp_max(1)) ** 2, 0.6) * ~pinned
        fluid = F.avg_pool3d(((1 - tissue / GRAY).clamp_min(0) * movable)[None], CELL)[0]
        return cls(grid.coarsened(CELL), mobility, fluid)
