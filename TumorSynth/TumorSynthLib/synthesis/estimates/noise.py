"""A scanner's noise, for the voxels of a brain."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F

from ...compute.filters import high_pass
from ...compute.noise import tabled_noise

MOST_SMOOTHING = 0.5  # More would be the streaks of thick slices, over anatomy that is sharp.
_RING = 1_000_003  # A prime, so that the noise repeats along no axis.


def noise_kernel(smoothing: Sequence[float]) -> torch.Tensor:
    """What `smoothing` makes of one voxel, with room around it for filters."""
    first, second, third = (F.pad(torch.tensor([share, 1.0, share]), (8, 8)) for share in smoothing)
    return first[:, None, None] * second[:, None] * third


def noise_at(
    voxels: torch.Tensor, shape: Sequence[int], smoothing: Sequence[float], rng: np.random.Generator
) -> torch.Tensor:
    """At flat indices into `shape`. Its SD after `high_pass` is 1.

    The volume is wound around a ring of noise, which is several times shorter and so much quicker to filter.
    """
    ring = tabled_noise(rng)(_RING)
    for stride, share in zip((shape[1] * shape[2], shape[2], 1), smoothing, strict=True):
        ring = ring.add(ring.roll(stride).add_(ring.roll(-stride)), alpha=share)
    ring /= high_pass(noise_kernel(smoothing)).norm()
    return ring.index_select(0, voxels % _RING)
