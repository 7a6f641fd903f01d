"""The scanner's own fine texture, free of anatomy.

Painting with it gives a tumor its host's noise, sharpness and slice thickness.
"""

import numpy as np
import torch

from ..compute.filters import blur, high_pass, soft_clip
from ..compute.noise import drawn_noise

TILE = 72
MIN_NOISE = 1e-3


def grain_tile(images: torch.Tensor, white: torch.Tensor) -> torch.Tensor:
    """A seamless tile with the spectrum that the high-passed `images` have deep in `white` matter.

    Scrambling the phases spreads that texture evenly and removes every edge. All contrasts get the
    same phases, which keeps their correlation.
    """
    weight = ((blur(white.float(), 1.5) - 0.75) * 5).clamp(0, 1)
    energy = weight.square().sum().clamp_min(1)
    texture = high_pass(images)
    typical = (texture.abs() * weight.square()).sum((1, 2, 3), keepdim=True) / energy
    texture = soft_clip(texture, 6 * typical + MIN_NOISE) * weight * (weight.numel() / energy).sqrt()
    phases = torch.fft.rfftn(drawn_noise(np.random.default_rng(0))(*weight.shape)).sgn()
    return torch.fft.irfftn(torch.fft.rfftn(texture, dim=(1, 2, 3)) * phases, weight.shape, dim=(1, 2, 3))


def grain_from(tile: torch.Tensor, shape: tuple[int, ...], rng: np.random.Generator) -> torch.Tensor:
    """A box of the repeated tile, from a random corner."""
    starts = [int(rng.integers(TILE)) for _ in shape]
    for axis in (2, 1, 0):  # The last axis is the slowest to index, so it goes while the tile is small.
        tile = tile.index_select(axis + 1, (torch.arange(shape[axis], device=tile.device) + starts[axis]) % TILE)
    return tile
