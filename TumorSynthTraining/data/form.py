"""A core's form in a few numbers, measured alike on a patient's labels and, with gradients, on the network's."""

import math

import torch

from TumorSynthLib.compute.filters import blur
from TumorSynthLib.compute.tensors import kept_on

# Of each measure among patients. The network takes a form in these units.
_TYPICAL = torch.tensor([0.1, 0.07, 0.11, 0.39, 0.11, 0.2, 0.2])
_SPREAD = torch.tensor([0.04, 0.07, 0.13, 0.16, 0.09, 0.25, 0.13])
_OF_THE_RIM = torch.tensor([0.0, 0, 0, 1, 1, 1, 1])
_SPACE = (-3, -2, -1)
_LEAST_SHARE = 0.01


def form_of(core: torch.Tensor, necrosis: torch.Tensor) -> torch.Tensor:
    """(..., 7), for masks on the shape network's fine cube. The rim's measures are 0 for a core without one.

    The core: its area in detail and in lobes, and its spread, each over a ball's. The rim: its inner area in detail and
    in lobes, how much of the core's surface it leaves bare, and how far off center it lies.
    """
    outer, both = core.detach(), torch.stack([core, necrosis])
    radius, share = _radius(outer), necrosis.detach().sum(_SPACE) / outer.sum(_SPACE).clamp_min(1)
    detail, lobes = roughness(both, 0.8), roughness(both, 2.0)
    centroids, spreads = _moments(torch.cat([both, (outer - necrosis)[None]]))
    surface = outer * (0.85 - blur(outer, 0.8)).relu()
    bare = ((necrosis * surface).sum(_SPACE) / surface.sum(_SPACE).clamp_min(1) + 0.01).sqrt()
    offset = ((centroids[1] - centroids[2]).square().sum(-1) + 1e-3).sqrt() / radius
    spread = torch.log(spreads[0].clamp_min(1) / (0.6 * radius**2))
    measures = torch.stack([detail[0] - lobes[0], lobes[0], spread, detail[1] - lobes[1], lobes[1], bare, offset], -1)
    typical, usual_spread, of_the_rim = (kept_on(each, core.device) for each in (_TYPICAL, _SPREAD, _OF_THE_RIM))
    no_rim = (share < _LEAST_SHARE) | (share > 1 - _LEAST_SHARE)
    return (measures - typical) / usual_spread * (1 - of_the_rim * no_rim[..., None])


def roughness(mask: torch.Tensor, sigma_voxels: float) -> torch.Tensor:
    """The log of a mask's area over a ball's. The gradient of a blurred mask sums to its area, at any angle."""
    smooth = blur(mask, sigma_voxels)
    corner = smooth[..., :-1, :-1, :-1]
    steps = (smooth[..., 1:, :-1, :-1], smooth[..., :-1, 1:, :-1], smooth[..., :-1, :-1, 1:])
    squares = torch.stack([step - corner for step in steps]).square().sum(0)
    area = ((squares + 1e-8).sqrt() - 1e-4).sum(_SPACE)
    return torch.log(area.clamp_min(1) / (4 * math.pi * _radius(mask) ** 2))


def _radius(mask: torch.Tensor) -> torch.Tensor:
    return (3 * mask.sum(_SPACE).clamp_min(1) / (4 * math.pi)) ** (1 / 3)


def _moments(mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """In a cube: the centroid, and the mean square distance from it."""
    lines = torch.stack([mask.sum([other for other in _SPACE if other != axis]) for axis in _SPACE], -2)
    lines = lines / lines.sum(-1, keepdim=True).clamp_min(1)
    places = torch.arange(lines.shape[-1], device=mask.device) - lines.shape[-1] / 2
    centroid = lines @ places
    return centroid, (lines @ places**2 - centroid**2).sum(-1)
