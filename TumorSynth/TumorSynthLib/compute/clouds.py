"""Smooth random fields that are defined at every point, so that a seed's tumor is the same on any grid."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage

from .randomness import stream
from .resampling import sample_inside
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
        indices = torch.addmm(start, turned, points.flatten(1))
        indices.sub_((indices / _PERIOD).floor_(), alpha=_PERIOD).clamp_min_(0)  # Several times faster than `%`.
        return sample_inside(kept_on(_table(), points.device), indices).view(points.shape[1:])

    def direction(self, purpose: str, points: torch.Tensor) -> torch.Tensor:
        """How far the points lie along a random direction."""
        along = stream(self.seed, purpose).standard_normal(3)
        return torch.tensordot(to_tensor(along / np.linalg.norm(along)).to(points.device), points, 1)

    def balls(self, purpose: str, points: torch.Tensor, count: int, spread: float) -> torch.Tensor:
        """(count, ...): how deep the points lie in each of some unequal balls, which about fill the unit ball.

        spread: the SD of their centers along each axis.
        """
        rng = stream(self.seed, purpose)
        centers = spread * rng.standard_normal((count, 3)).clip(-1.5, 1.5)
        radii = 1 - 0.45 * np.linalg.norm(centers, axis=1) + 0.3 * spread * rng.standard_normal(count)
        places, sizes = (to_tensor(each).to(points.device) for each in (centers - centers.mean(0), radii))
        flat = points.flatten(1)
        square = torch.addmm(flat.square().sum(0) + places.square().sum(1, keepdim=True), places, flat, alpha=-2)
        return (sizes[:, None] - square.clamp_min_(0).sqrt_()).view(count, *points.shape[1:])


def sheet(across_mm: torch.Tensor, half_width_mm: float) -> torch.Tensor:
    """1 where something changes its sign, and 0 well to either side."""
    return torch.exp(-(across_mm / half_width_mm).square().clamp_max(30))


def lead(depths: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Of `Clouds.balls`: the greatest depth, and by how much it exceeds the next. That is 0 where two balls meet."""
    first, second = depths[0], torch.full_like(depths[0], -torch.inf)
    for depth in depths[1:]:
        first, second = first.maximum(depth), second.maximum(first.minimum(depth))
    return first, first - second


@cache
def _table() -> torch.Tensor:
    white = np.random.default_rng(0).standard_normal((_PERIOD,) * 3, dtype=np.float32)
    smooth = ndimage.gaussian_filter(white, _SIGMA, mode="wrap")
    return F.pad(to_tensor(smooth / smooth.std())[None, None], (0, 1) * 3, "circular")[0]
