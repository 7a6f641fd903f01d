"""Measures of a label map."""

import numpy as np
from scipy import ndimage

from TumorSynthLib import Volume
from TumorSynthLib.compute.ranking import trimmed
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.domain.tumor import ball_radius_mm

# The 25th and 75th percentiles among 134 BraTS label maps.
REAL_QUARTILES = {
    "whole-tumor sphericity": (0.48, 0.70),
    "core sphericity": (0.64, 0.82),
    "necrosis wrapped": (0.75, 0.97),
    "core offset": (0.19, 0.46),
}


def shape_measures(labels: Volume) -> dict[str, float]:
    """For voxels of 1 mm. A measure is NaN where its region is absent."""
    whole, core, necrosis = nested_regions(np.pad(trimmed(labels).array, 1))
    radii = [ball_radius_mm(region.sum()) for region in (whole, core)]
    values = [np.nan] * 4
    for index, (region, radius) in enumerate(zip((whole, core), radii, strict=True)):
        if region.any():
            # Voxel faces overstate a smooth surface by half.
            area = sum(np.diff(region, axis=axis).sum() for axis in range(3)) / 1.5
            values[index] = 4 * np.pi * radius**2 / area
    if necrosis.any():
        values[2] = core[ndimage.binary_dilation(necrosis) & ~necrosis].mean()
    if core.any():
        values[3] = np.linalg.norm(np.argwhere(core).mean(0) - np.argwhere(whole).mean(0)) / radii[0]
    return dict(zip(REAL_QUARTILES, map(float, values), strict=True))


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second)))


def pieces(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """The number of each voxel's piece, from 1, and their count. Voxels that touch at a corner are of one piece."""
    parts, count = ndimage.label(mask, np.ones((3, 3, 3)))
    return parts, count
