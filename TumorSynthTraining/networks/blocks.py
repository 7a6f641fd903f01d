"""Layers that the 3D networks share.

No layer normalizes over space and none is a transposed convolution: the first would make a voxel
depend on the size of its box, and the second leaves a lattice.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import nn

SLOPE = 0.2


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, gain: float = 1.0) -> nn.Conv3d:
    layer = nn.Conv3d(inputs, outputs, kernel, stride, padding=(kernel - stride) // 2)
    nn.init.kaiming_normal_(layer.weight, a=SLOPE)
    layer.weight.data *= gain
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def activate(features: torch.Tensor) -> torch.Tensor:
    return F.leaky_relu(features, SLOPE, inplace=True)


def upsample(features: torch.Tensor) -> torch.Tensor:
    # Autocast would widen this to float32, which doubles the memory traffic of the largest layers.
    with torch.autocast(features.device.type, enabled=False):
        if features.requires_grad:
            return _upsample_by_products(features)
        return F.interpolate(features, scale_factor=2.0, mode="trilinear")


def _upsample_by_products(features: torch.Tensor) -> torch.Tensor:
    """The same, with a far quicker gradient. A trace of it would hold for one size only."""
    values = features.movedim(1, -1)
    for axis in (3, 2, 1):
        size, lines = values.shape[axis], values.flatten(axis + 1).flatten(0, axis - 1)
        matrix = F.interpolate(torch.eye(size, device=lines.device)[None], scale_factor=2.0, mode="linear").mT.to(lines)
        values = torch.bmm(matrix.expand(len(lines), -1, -1), lines).view(
            *values.shape[:axis], -1, *values.shape[axis + 1 :]
        )
    return values.movedim(-1, 1)


class UNet(nn.Module):
    """Features in, features out, at the same size and `widths[0]` wide.

    Every level is shifted by the context vector, and by the noise averaged down to its own scale.
    """

    def __init__(self, widths: Sequence[int], context: int, noise: int) -> None:
        super().__init__()
        width = widths[0]
        self.context = nn.Linear(context, width)
        self.noise = conv(noise, width, 1, gain=0.2) if noise else None
        self.encode = conv(width, width)
        self.decode = conv(width, width)
        self.inner = UNet(widths[1:], context, noise) if len(widths) > 1 else None
        if self.inner is not None:
            self.down = conv(width, widths[1], 2, stride=2)
            self.up = conv(widths[1], width, 1, gain=0.7)

    def forward(self, features: torch.Tensor, context: torch.Tensor, noise: torch.Tensor | None) -> torch.Tensor:
        features = features + self.context(context)[:, :, None, None, None]
        if self.noise is not None:
            features = features + self.noise(noise)
        features = self.encode(activate(features))
        if self.inner is not None:
            # Halving averages eight voxels; the factor restores unit variance.
            coarser = None if noise is None else F.interpolate(noise, scale_factor=0.5, mode="trilinear") * 8**0.5
            features = activate(features)
            features = features + upsample(self.up(self.inner(self.down(features), context, coarser)))
        return activate(self.decode(activate(features)))
