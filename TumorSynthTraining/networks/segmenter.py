"""The 3D U-Net that the segmentation experiment trains."""

from collections.abc import Sequence

import torch
from torch import nn

from TumorSynthLib.domain.contrasts import CONTRASTS

from .blocks import conv, upsample

SIDE_MULTIPLE = 8


class SegmenterNetwork(nn.Module):
    """From four contrasts to the logits of whole tumor, core and enhancing tumor, with the channels last.

    The finer levels cost the most, so each has a single 3 x 3 x 3 convolution.
    """

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.fine = conv(len(CONTRASTS), width)
        self.coarse = _Level([width, 2 * width, 4 * width, 4 * width], finest=True)
        self.out = nn.Sequential(nn.ReLU(), nn.Linear(width, 3))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        features = self.coarse(self.fine(image).relu_())
        # It starts out finding little tumor, which is nearly right.
        return self.out(features.movedim(1, -1)) - 3


class _Level(nn.Module):
    """Adds to its input what half the resolution shows. widths: the input's, and then each coarser level's."""

    def __init__(self, widths: Sequence[int], finest: bool = False) -> None:
        super().__init__()
        outer, width, *coarser = widths
        before = [] if finest else [_layer(width, width)]
        inner = [_Level(widths[1:])] if coarser else []
        self.body = nn.Sequential(_layer(outer, width, 2, 2), *before, *inner, _layer(width, width))
        self.up = conv(width, outer, 1, gain=0.7)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return upsample(self.up(self.body(features))) + features


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(conv(inputs, outputs, kernel, stride), nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))
