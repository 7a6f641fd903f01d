"""A 3D network that learns from critics of its slices."""

import torch
import torch.nn.functional as F
from torch import nn

from ..checkpoints import LAST
from .task import AdversarialTask, Batch


class CriticizedTask(AdversarialTask):
    """Its `evidence` has a "real N" and a "fake N" for each of its `Critics`, a "context", and pixels' "weight"."""

    betas = (0.0, 0.99)
    rival = "critics"
    exported = LAST  # No validation loss tells how real a result looks.

    def discriminator_loss(self, discriminator: nn.Module, evidence: Batch) -> torch.Tensor:
        views = [torch.cat(pair) for pair in zip(_views(evidence, "real"), _views(evidence, "fake"), strict=True)]
        scores = (score.chunk(2) for score in self.mixed(discriminator)(views, evidence["context"].repeat(2, 1)))
        return _mean([(1 - real).relu() + (1 + fake).relu() for real, fake in scores], evidence["weight"])

    def adversarial_losses(self, discriminator: nn.Module, evidence: Batch) -> dict[str, torch.Tensor]:
        scores = self.mixed(discriminator)(_views(evidence, "fake"), evidence["context"])
        return {"adversarial": _mean([F.softplus(-score) for score in scores], evidence["weight"])}


def random_planes(through: torch.Tensor, side: int, pixels: int, oblique_share: float) -> torch.Tensor:
    """Points for `slices_of`, in a cube of `side` voxels. through: (batch, slice, 3), a voxel for each plane to meet.

    Oblique planes, which are also zoomed, never show a critic the same picture twice. The others show the voxels
    themselves.
    """
    count, device = through.shape[:2], through.device
    first, second = torch.randn(2, *count, 3, device=device)
    first = F.normalize(first, dim=-1)
    second = F.normalize(second - first * (first * second).sum(-1, keepdim=True), dim=-1)
    turned = torch.stack([first, second, torch.linalg.cross(first, second)], -2)
    upright = F.one_hot(torch.rand(*count, 3, device=device).argsort(), 3) * turned[..., :1].sign()
    zoom = torch.exp(0.35 * torch.rand(*count, 1, 1, device=device) - 0.2)
    oblique = torch.rand(*count, 1, 1, device=device) < oblique_share
    axes = torch.where(oblique, turned, upright)
    normal, middle = axes[:, :, 2], (side - 1) / 2
    center = normal * ((through - middle) * normal).sum(-1, keepdim=True)
    rows, columns = (torch.where(oblique, zoom, 1) * axes)[:, :, :2, None, None].unbind(2)
    steps = torch.arange(pixels, device=device) - (pixels - 1) / 2
    return (center[:, :, None, None] + steps[:, None, None] * rows + steps[:, None] * columns).flip(-1) / middle


def slices_of(volumes: torch.Tensor, planes: torch.Tensor) -> torch.Tensor:
    """(batch x slice, channel, row, column), with 0 beyond the cube."""
    return F.grid_sample(volumes, planes, align_corners=True).transpose(1, 2).flatten(0, 1)


def random_voxels(weight: torch.Tensor, count: int) -> torch.Tensor:
    """(batch, count, 3), each as likely as its `weight`, which is (batch, side, side, side)."""
    side, total = weight.shape[-1], weight.flatten(1).cumsum(1)
    index = torch.searchsorted(total, torch.rand(len(total), count, device=total.device) * total[:, -1:])
    return torch.stack([index // side**2, index // side % side, index % side], -1).clamp_max(side - 1)


def _views(evidence: Batch, side: str) -> list[torch.Tensor]:
    return [view for name, view in evidence.items() if name.startswith(side)]


def _mean(maps: list[torch.Tensor], weight: torch.Tensor) -> torch.Tensor:
    weights = [F.adaptive_avg_pool2d(weight, values.shape[-1]) for values in maps]
    return torch.stack([(m * w).sum() / w.sum().clamp_min(1) for m, w in zip(maps, weights, strict=True)]).mean()
