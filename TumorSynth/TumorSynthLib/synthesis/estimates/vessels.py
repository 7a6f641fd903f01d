"""Blood vessels that a scan without contrast agent does not show, traced along its sulci, fissures and surface."""

import numpy as np
import torch
import torch.nn.functional as F

from ...compute.filters import blur
from ...compute.randomness import stream
from ...compute.resampling import sample
from ...compute.tensors import to_tensor
from ...scans.anatomy import Anatomy

_TRIALS_PER_ML = 6
_STEPS, _STEP_VOXELS = 80, 0.7
_SETTLING_STEPS, _SHORTEST_STEPS = 5, 16  # The first steps only find the valley.
_VESSELS = 380
_NEIGHBORS = torch.cartesian_prod(*[torch.arange(-1, 2)] * 3)


class Vessels:
    """More paths than a brain has vessels, of which each case shows some. For `solid`, see `deep_fluid`."""

    def __init__(self, anatomy: Anatomy, solid: torch.Tensor, ventricles: torch.Tensor) -> None:
        self._shape = anatomy.grid.shape
        # Outside the mask the ground rises, so that surface vessels run just within it.
        height = blur(torch.where(anatomy.brain, anatomy.tissue, 0.4), 0.9)
        allowed = anatomy.free & ~ventricles & (height < 0.53)
        self._trials = round(_TRIALS_PER_ML * height.numel() * anatomy.grid.voxel_mm3 / 1000)
        self._found, self._points, self._alive = _traced(height, allowed, self._trials)
        fluid = 1 - solid[::2, ::2, ::2].maximum(2 * anatomy.tissue[::2, ::2, ::2]).clamp_max(1)
        around = blur(torch.stack([fluid, torch.ones_like(fluid)]) * anatomy.brain[::2, ::2, ::2], 1.3)
        along = sample(around, self._points.permute(2, 0, 1) / 2)
        self._room, inside = (along * self._alive).sum(2) / self._alive.sum(1)
        # Paths gather where there is fluid, and most of the surface's vessels lie outside a brain mask.
        weight = (inside**3).clamp_min(0.25) * self._alive.sum(1) / (1 + 3 * self._room)
        self._chance = (_VESSELS * weight / weight.sum()).clamp_max(0.7)

    def draw(self, rng: np.random.Generator) -> torch.Tensor:
        """The share of blood in each voxel, flat."""
        chance, size = to_tensor(rng.random((self._trials, 2)))[self._found].T
        shown = chance < self._chance
        # Vessels are widest in cisterns and fissures, and thin in tight sulci.
        radius = (0.22 + 0.25 * size**4 + (1.8 * self._room).clamp_max(0.45) * size**1.5)[shown, None]
        alive = self._alive[shown]
        to_end = torch.minimum(alive.cumsum(1), alive.flip(1).cumsum(1).flip(1))
        points, radius = self._points[shown][alive], (radius * (0.5 + to_end / 12).clamp_max(1))[alive][:, None]
        voxels = points.round().long()[:, None] + _NEIGHBORS
        # A tube's cross section, seen through voxels that are wider than it.
        spread = 0.5 * radius**2 + 0.16
        blood = torch.exp(-(voxels - points[:, None]).square().sum(2) / (2 * spread)) * radius**2 / spread
        flat = (voxels[..., 0] * self._shape[1] + voxels[..., 1]) * self._shape[2] + voxels[..., 2]
        shares = torch.zeros(int(np.prod(self._shape)))
        return shares.scatter_reduce_(0, flat.flatten(), blood.flatten().clamp_max(1), "amax")


def _traced(height: torch.Tensor, allowed: torch.Tensor, trials: int) -> tuple[torch.Tensor, ...]:
    """Which trials gave a path, its (path, step, 3) voxel indices, and which of those count.

    Each path winds on, slides down into the valleys of `height`, and ends where it is not `allowed`.
    A trial has its own random numbers, so that rounding which ends one path leaves the others as they were.
    """
    last, slopes = torch.tensor(height.shape) - 2, torch.stack(torch.gradient(height))
    start, heading, pace, phase = to_tensor(stream(0, "vessel paths").random((4, trials, 3)))
    points, heading, going = 1 + start * (last - 1), F.normalize(heading - 0.5, dim=1), torch.arange(trials)
    path = []
    for step in range(_SETTLING_STEPS + _STEPS):
        inside = allowed[*points.round().long().T]
        points, heading, going = points[inside], heading[inside], going[inside]
        path.append((going, points))
        ahead = points + _STEP_VOXELS * heading
        ahead = (ahead - 1.5 * sample(slopes, ahead.T).T).clamp_min(1).minimum(last)
        turn = torch.sin((0.15 + 0.4 * pace[going]) * step + 2 * torch.pi * phase[going])
        # Most of the heading carries on, or a path would curl up in the first hollow.
        points, heading = ahead, F.normalize(heading + 0.6 * (ahead - points) + 0.18 * turn, dim=1)
    long = path[_SETTLING_STEPS + _SHORTEST_STEPS][0]
    paths = torch.zeros(len(long), _STEPS, 3)
    for step, (going, points) in enumerate(path[_SETTLING_STEPS:]):
        kept = torch.isin(going, long)
        paths[torch.searchsorted(long, going[kept]), step] = points[kept]
    return long, paths, paths[..., 0] > 0
