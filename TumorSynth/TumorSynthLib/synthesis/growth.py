"""Earlier stages of a tumor."""

import numpy as np

from ..compute.filters import blur
from ..compute.ranking import top
from ..compute.resampling import indices_in
from ..compute.tensors import to_array, to_tensor
from ..domain.labels import labels_of, nested_regions
from ..domain.tumor import ball_radius_mm
from ..domain.volume import Volume


def earlier_stages(labels: Volume, steps: int) -> list[Volume]:
    """Label maps at 1/steps, 2/steps ... of the final radii, without the last. Each region lies within its next."""
    grid, later = labels.grid, nested_regions(labels.array)
    final_counts = later.sum((1, 2, 3))
    # The tumor began at the deepest point of its innermost region.
    depth = to_array(blur(to_tensor(later.sum(0)), 4 / grid.spacing_mm))
    origin = np.array(np.unravel_index(depth.argmax(), grid.shape))
    offsets_mm = (to_array(indices_in(grid, grid)).T - origin) * grid.spacing_mm
    distance = np.linalg.norm(offsets_mm, axis=-1).T / ball_radius_mm(final_counts[0] * grid.voxel_mm3)
    stages: list[Volume] = []
    for step in range(steps - 1, 0, -1):
        inner = np.zeros(grid.shape, bool)
        regions: list[np.ndarray] = []
        # From the inside out, each region wrapped around the one within it.
        for within, final_count in zip(later[::-1], final_counts[::-1], strict=True):
            closeness = to_array(blur(to_tensor(within) + 2 * to_tensor(inner), 2 / grid.spacing_mm))
            count = max(round(final_count * (step / steps) ** 3), min(final_count, 1))
            inner = top(closeness - distance + 100 * inner, count, within)
            regions.insert(0, inner)
        later = np.stack(regions)
        stages.insert(0, Volume(labels_of(later), labels.affine))
    return stages
