"""The discriminator that judges slices, for the shape and the paint network."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm

from .blocks import SLOPE


class Critic(nn.Module):
    """Scores each place of a slice, once for each width after the first, each time at half the resolution."""

    def __init__(self, channels: int, context: int, widths: Sequence[int], kernel: int = 3) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
            return spectral_norm(nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - stride) // 2))

        self.first = layer(channels, widths[0], kernel)
        self.halve = nn.ModuleList(layer(inputs, outputs, 4, 2) for inputs, outputs in pairwise(widths))
        self.mix = nn.ModuleList(layer(width, width, 3) for width in widths[1:])
        self.score = nn.ModuleList(nn.Conv2d(width, 1, 1) for width in widths[1:])
        self.context = nn.Linear(context, widths[1])

    def forward(self, slices: torch.Tensor, context: torch.Tensor) -> list[torch.Tensor]:
        features = _activate(self.first(slices))
        scores: list[torch.Tensor] = []
        for halve, mix, score in zip(self.halve, self.mix, self.score, strict=True):
            features = halve(features)
            if not scores:
                features = features + 0.3 * self.context(context)[:, :, None, None]
            features = _activate(mix(_activate(features)))
            scores.append(score(features).float())
        return scores


class Critics(nn.ModuleList):
    """Each judges its own view of the same slices."""

    def forward(self, views: Sequence[torch.Tensor], context: torch.Tensor) -> list[torch.Tensor]:
        return [score for critic, view in zip(self, views, strict=True) for score in critic(view, context)]


def _activate(features: torch.Tensor) -> torch.Tensor:
    """Spectral normalization shrinks activations at each layer; the gain undoes that."""
    return F.leaky_relu(features, SLOPE) * 2
