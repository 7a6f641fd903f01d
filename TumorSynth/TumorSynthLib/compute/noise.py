"""Gaussian noise that comes from NumPy, so that a seed means the same on every device and torch version."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch

from .tensors import CPU, kept_on, to_tensor

Noise = Callable[..., torch.Tensor]  # Takes the sides of a tensor, and fills it with white noise.

_TABLE_SIZE = 2_000_003  # A prime, so that no box's rows line up with its period.


def drawn_noise(rng: np.random.Generator) -> Noise:
    """Every value is drawn anew."""
    return lambda *shape: to_tensor(rng.standard_normal(shape, dtype=np.float32))


def tabled_noise(rng: np.random.Generator, device: torch.device = CPU) -> Noise:
    """Only a place in a fixed table is drawn, which costs next to nothing on any device."""

    def noise(*shape: int) -> torch.Tensor:
        table, start, count = kept_on(_table(), device), int(rng.integers(_TABLE_SIZE)), math.prod(shape)
        laps, stop = divmod(start + count, _TABLE_SIZE)
        parts = [*[table] * laps, table[:stop]]
        return torch.cat([parts[0][start:], *parts[1:]]).view(shape)

    return noise


@cache
def _table() -> torch.Tensor:
    return drawn_noise(np.random.default_rng(0))(_TABLE_SIZE)
