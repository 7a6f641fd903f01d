"""Where one tumor grows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ...compute.clouds import Clouds
from ...compute.ranking import top_connected
from ...compute.resampling import indices_in
from ...compute.tensors import to_tensor
from ...domain.volume import RAS, Grid, bounding_box
from ..centering import voxel_count

_SPARE_VOLUME = 1.3  # The final box holds a sketch this much larger, since fine detail moves the outline.


@dataclass(frozen=True)
class Site:
    """
    lattice: that of the labels.
    ground_on: gives the displaced ground map on any grid.
    """

    center_ras: tuple[float, ...]
    lattice: Grid
    ground_on: Callable[[Grid], torch.Tensor]
    clouds: Clouds
    device: torch.device

    def cube(self, cells: int, half_side_mm: float) -> Grid:
        """Around the center. Its cost is the same for every tumor, and a shape in it scales smoothly with a radius."""
        step = 2 * half_side_mm / cells / self.lattice.spacing_mm
        return self.lattice.lattice(self.lattice.to_index(self.center_ras) - step * (cells - 1) / 2, cells, step)

    def points_mm(self, grid: Grid) -> torch.Tensor:
        """(3, *grid.shape), from the center."""
        return indices_in(RAS, grid, self.device) - to_tensor(self.center_ras).to(self.device).view(3, 1, 1, 1)

    def box_for(self, field: np.ndarray, within: np.ndarray, cube: Grid, radius_mm: float) -> Grid:
        """A box of the lattice with room for the region that a field on the cube sketches."""
        roomy = top_connected(field, round(_SPARE_VOLUME * voxel_count(radius_mm, cube)), within)
        part = cube.part(bounding_box(roomy))
        corners = self.lattice.to_index(part.to_ras(np.outer([0, 1], np.subtract(part.shape, 1))))
        first, last = np.floor(corners[0]) - 1, np.ceil(corners[1]) + 1
        return self.lattice.lattice(first, last - first + 1)
