"""The network that estimates missing contrasts."""

import torch
from torch import nn

from .blocks import UNet, activate, conv, upsample


class FillNetwork(nn.Module):
    """Takes the engine's `fill_input` and which contrasts are given. Returns all four, normalized."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.fine = conv(13, width)
        self.down = conv(width, 2 * width, 2, stride=2)
        self.body = UNet([2 * width, 4 * width], context=4, noise=0)
        self.up = conv(2 * width, width, 1, gain=0.7)
        self.mix = conv(width, 2 * width, 1)
        self.out = conv(2 * width, 4, 1, gain=0.1)

    def forward(self, image: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
        fine = activate(self.fine(image))
        coarse = upsample(self.up(self.body(self.down(fine), present, None)))
        return self.out(activate(self.mix(activate(coarse + fine))))
