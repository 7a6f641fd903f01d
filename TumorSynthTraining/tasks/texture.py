"""Texture statistics that the paint network must reproduce.

Matching these directly gets the amount of texture right long before a discriminator would.
"""

import torch

from TumorSynthLib.compute.filters import blur

_FLOOR = 2e-3


def zones(regions: torch.Tensor, opacity: torch.Tensor) -> torch.Tensor:
    """(batch, 7, i, j, k): each region's interior, each region's edge, and the fade outside the tumor."""
    inside = regions > 0.5
    interior = blur(regions, 0.8) > 0.9
    outside = (opacity > 0.3) & ~inside.any(1, keepdim=True)
    return torch.cat([interior, inside & ~interior, outside], 1).float()


def texture_loss(result: torch.Tensor, target: torch.Tensor, zone: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
    """The mean absolute log ratio of the statistics, over the zones and contrasts that a patch has."""
    with torch.no_grad():
        wanted = _statistics(target, zone)
    weight = (zone.sum((2, 3, 4)) / 1500).clamp_max(1).sqrt()[:, None] * present[:, :, None]
    return ((_statistics(result, zone) - wanted).abs().mean(0) * weight).sum() / weight.sum().clamp_min(1)


def lattice_loss(result: torch.Tensor, opacity: torch.Tensor) -> torch.Tensor:
    """How much texture and its strength differ between odd and even voxels, which upsampling by two invites."""
    imbalances = []
    for axis in (2, 3, 4):
        size, others = result.shape[axis] - 2, [other for other in (2, 3, 4) if other != axis]
        weight = opacity.narrow(axis, 1, size)
        slope, curvature = (result.diff(order, axis).narrow(axis, 0, size) * weight for order in (1, 2))
        for values in (slope.abs(), curvature.abs(), curvature):
            profile = values.sum(others)
            imbalance = profile[..., 0::2].sum(2) - profile[..., 1::2].sum(2)
            imbalances.append(imbalance / (values.abs().sum((2, 3, 4)) + 1))
    return torch.stack(imbalances).square().mean()


def _statistics(images: torch.Tensor, zone: torch.Tensor) -> torch.Tensor:
    """(statistic, batch, contrast, zone): log sizes of three frequency bands, and of curvature along each axis."""
    fine, middle, coarse = blur(images, 1), blur(images, 2), blur(images, 4)
    inner = (..., slice(1, -1), slice(1, -1), slice(1, -1))
    bands = [(images - fine)[inner], (fine - middle)[inner], (middle - coarse)[inner]]
    weight = zone[inner].flatten(2).transpose(1, 2)
    weight = weight / weight.sum(1, keepdim=True).clamp_min(1)
    # The root mean square as well as the mean size: together they tell rare sharp detail from even noise.
    sizes = [(bands[0].square().flatten(2) @ weight + _FLOOR**2).sqrt()]
    for axis in range(3):
        line = [slice(1, -1) if other != axis else slice(None) for other in range(3)]
        bands.append(images[(..., *line)].diff(n=2, dim=axis - 3))
    sizes += [band.abs().flatten(2) @ weight + _FLOOR for band in bands]
    return torch.stack(sizes).log()
