"""Smooth random fields that are defined at every point, so that a seed's tumor is the same on any grid."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage

from .randomness import stream
from .resampling import sample
from .tensors import kept_on, to_tensor

_PERIOD, _SIGMA = 96, 2.2  # In cells of the one table that all fields are cut from.


@dataclass(frozen=True)
class Clouds:
    """Gaussian fields of unit variance. Each purpose has its own, turned at random so that no axis shows."""

    seed: int

    def at(self, purpose: str, points: torch.Tensor, size: float, stretch: float = 1.0) -> torch.Tensor:
        """At (3, ...) points, as smooth as noise after a blur of `size`, or `stretch` times that along one axis."""
        rng = stream(self.seed, purpose)
        turn = np.linalg.qr(rng.standard_normal((3, 3)))[0] * [
            [_SIGMA / size / stretch],
            [_SIGMA / size],
            [_SIGMA / size],
        ]
        turned, start = (to_tensor(each).to(points.device) for each in (turn, rng.uniform(0, _PERIOD, (3, 1))))
        indices = torch.addmm(start, turned, points.flatten(1)).remainder_(_PERIOD)
        return sample(kept_on(_table(), points.device), indices).view(points.shape[1:])

    def direction(self, purpose: str, points: torch.Tensor) -> torch.Tensor:
        """How far the points lie along a random direction."""
        along = stream(self.seed, purpose).standard_normal(3)
        return torch.tensordot(to_tensor(along / np.linalg.norm(along)).to(points.device), points, 1)


@cache
def _table() -> torch.Tensor:
    white = np.random.default_rng(0).standard_normal((_PERIOD,) * 3, dtype=np.float32)
    smooth = ndimage.gaussian_filter(white, _SIGMA, mode="wrap")
    return F.pad(to_tensor(smooth / smooth.std())[None, None], (0, 1) * 3, "circular")[0]
