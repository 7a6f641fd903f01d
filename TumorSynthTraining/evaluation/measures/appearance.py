"""Looks for the marks that networks and blending leave: a lattice inside the tumor, and a seam along its outline."""

import numpy as np
import torch
from scipy import ndimage, stats

from TumorSynthLib.compute.filters import high_pass

PERIODS = (2, 4, 8)


def periodicity(images: torch.Tensor, tumor: np.ndarray) -> np.ndarray:
    """For each of PERIODS, the strongest wave along any axis in any contrast's texture or its strength, in SDs."""
    texture = high_pass(images).numpy()[:, tumor]
    signals = stats.zscore(np.vstack([texture, np.abs(texture)]), axis=1)
    waves = [np.exp(2j * np.pi * np.argwhere(tumor) / period) for period in PERIODS]
    return np.array([np.abs(signals @ wave).max() / len(wave) for wave in waves])


def seam(images: torch.Tensor, tumor: np.ndarray, inner_brain: np.ndarray) -> np.ndarray:
    """For each contrast, the high-pass SD within 2 voxels of the outline, away from the brain's own edge."""
    outline = ndimage.binary_dilation(tumor, iterations=2) & ~ndimage.binary_erosion(tumor, iterations=2)
    return np.asarray(high_pass(images).numpy()[:, outline & inner_brain].std(1))
