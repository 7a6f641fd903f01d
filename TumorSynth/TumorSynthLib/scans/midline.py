"""The plane between the hemispheres, found from the brain's own symmetry."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage, optimize

from ..compute.filters import blur
from ..compute.tensors import to_array, to_tensor
from ..domain.volume import Grid


@dataclass(frozen=True, eq=False)
class Midline:
    """The plane through `origin_ras`, near the brain's centroid, whose unit `normal` points right."""

    origin_ras: np.ndarray
    normal: np.ndarray

    @classmethod
    def fit(cls, image: torch.Tensor, grid: Grid) -> "Midline":
        """The plane that best mirrors `image`, which is positive in the brain and 0 outside."""
        coarse = to_array(blur(image, 1.5)[::2, ::2, ::2])
        coarse_grid = grid.lattice(0, coarse.shape, 2)
        index = np.argwhere(coarse[::4, ::4, ::4] > 0.05 * coarse.max()) * 4
        points, values = coarse_grid.to_ras(index), coarse[tuple(index.T)]
        centroid = points.mean(0)

        def plane(shift_yaw_roll: np.ndarray) -> Midline:
            # Slopes are in hundredths, so that a unit of each parameter moves the brain about as far.
            normal = np.array([100, *shift_yaw_roll[1:]])
            normal = normal / np.linalg.norm(normal)
            return cls(centroid + shift_yaw_roll[0] * normal, normal)

        def mismatch(parameters: np.ndarray) -> np.ndarray:
            mirrored = coarse_grid.to_index(plane(parameters).mirror(points))
            return ndimage.map_coordinates(coarse, mirrored.T, order=1, output=np.float64) - values

        slopes = np.arange(-48, 49, 12.0)
        starts = [np.array([0, yaw, roll]) for yaw in slopes for roll in slopes]
        start = min(starts, key=lambda parameters: float(np.square(mismatch(parameters)).sum()))
        return plane(optimize.least_squares(mismatch, start, xtol=1e-3, ftol=1e-4).x)

    def offset_mm(self, points_ras: np.ndarray) -> np.ndarray:
        """Signed distance from the plane, positive on the right."""
        return (points_ras - self.origin_ras) @ self.normal

    def offsets_on(self, grid: Grid) -> torch.Tensor:
        """`offset_mm` of every voxel."""
        slopes, start = self.normal @ grid.affine[:3, :3], self.offset_mm(grid.affine[:3, 3])
        first, second, third = (slope * np.arange(size) for slope, size in zip(slopes, grid.shape, strict=True))
        return to_tensor(start + first[:, None] + second)[..., None] + to_tensor(third)

    def mirror(self, points_ras: np.ndarray) -> np.ndarray:
        return points_ras - 2 * self.offset_mm(points_ras)[..., None] * self.normal
