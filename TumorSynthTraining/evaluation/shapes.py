"""Measures of a label map, and the baseline that they must expose."""

import numpy as np
from scipy import ndimage

from TumorSynthLib import Scan, Tumor, Volume
from TumorSynthLib.compute.filters import smooth_noise
from TumorSynthLib.compute.noise import drawn_noise
from TumorSynthLib.compute.randomness import stream
from TumorSynthLib.compute.ranking import largest_piece, top, trimmed
from TumorSynthLib.compute.resampling import resample
from TumorSynthLib.domain.labels import labels_of, nested_regions
from TumorSynthLib.domain.tumor import ball_radius_mm, ball_volume_mm3

# The 25th and 75th percentiles among 134 BraTS label maps.
REAL_QUARTILES = {
    "whole-tumor sphericity": (0.48, 0.70),
    "core sphericity": (0.64, 0.82),
    "necrosis sphericity": (0.30, 0.54),
    "necrosis wrapped": (0.75, 0.97),
    "core offset": (0.19, 0.46),
}


def shape_measures(labels: Volume) -> dict[str, float]:
    """For voxels of 1 mm. A measure is NaN where its region is absent."""
    regions = nested_regions(np.pad(trimmed(labels).array, 1))
    whole, core, necrosis = regions
    radii = [ball_radius_mm(region.sum()) for region in regions]
    values = [np.nan] * 5
    for index, (region, radius) in enumerate(zip(regions, radii, strict=True)):
        if region.any():
            # Voxel faces overstate a smooth surface by half.
            area = sum(np.diff(region, axis=axis).sum() for axis in range(3)) / 1.5
            values[index] = 4 * np.pi * radius**2 / area
    if necrosis.any():
        values[3] = core[ndimage.binary_dilation(necrosis) & ~necrosis].mean()
    if core.any():
        values[4] = np.linalg.norm(np.argwhere(core).mean(0) - np.argwhere(whole).mean(0)) / radii[0]
    return dict(zip(REAL_QUARTILES, map(float, values), strict=True))


def connected_share(labels: Volume) -> float:
    tumor = trimmed(labels).array > 0
    return float(largest_piece(tumor).sum() / tumor.sum())


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second)))


def smooth_noise_labels(scan: Scan, tumor: Tumor) -> Volume:
    """The baseline: balls bent by smooth noise, which know the brain's outline and nothing else of it."""
    anatomy, outer = scan.anatomy, tumor.radii[0]
    half = round(1.7 * outer)
    grid = anatomy.grid.lattice(anatomy.grid.to_index(tumor.center).round() - half, 2 * half + 1)
    distance = np.linalg.norm(np.indices(grid.shape) - half, axis=0) / outer
    noise = smooth_noise(drawn_noise(stream(tumor.seed, "baseline")), (3, *grid.shape), outer / 4).numpy()
    within, regions = resample(anatomy.brain, anatomy.grid, grid).numpy(), []
    for field, radius in zip(0.15 * noise - distance, tumor.radii, strict=True):
        within = top(field, round(ball_volume_mm3(radius) / grid.voxel_mm3), within)
        regions.append(within)
    return Volume(labels_of(np.stack(regions)), grid.affine)
