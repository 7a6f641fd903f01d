"""The paint network and the discriminators that train it."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm

from TumorSynthLib.methods.volumetric.paint import NOISE_CHANNELS

from .blocks import SLOPE, UNet, activate, conv, upsample


class PaintNetwork(nn.Module):
    """Predicts the departure from the flat fill, and how much of the host's grain to lay over it.

    Takes the engine's `paint_inputs`. Returns the eight channels that its `painted` reads.
    All but three layers run at 2 mm or coarser.
    """

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.fine = conv(16, width)
        self.down = conv(width, 3 * width, 2, stride=2)
        self.body = UNet([3 * width, 4 * width, 6 * width], context=8, noise=NOISE_CHANNELS)
        self.up = conv(3 * width, width, 1, gain=0.7)
        self.mix = conv(width, 2 * width)
        self.out = conv(2 * width, 8, 1, gain=0.05)

    def forward(self, image: torch.Tensor, noise: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
        fine = activate(self.fine(image))
        coarse = upsample(self.up(self.body(self.down(fine), context, noise)))
        return self.out(activate(self.mix(activate(coarse + fine))))


class SliceDiscriminator(nn.Module):
    """Scores 2D slices locally, once over about 8 pixels and once over about 30."""

    def __init__(self, channels: int, context: int, width: int = 16) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
            return spectral_norm(nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - stride) // 2))

        self.context = nn.Linear(context, 4 * width)
        self.first = layer(channels, 2 * width, 3, 1)
        self.second = layer(2 * width, 4 * width, 4, 2)
        self.third = layer(4 * width, 4 * width, 1, 1)
        self.fourth = layer(4 * width, 6 * width, 4, 2)
        self.fifth = layer(6 * width, 6 * width, 3, 1)
        self.texture = nn.Conv2d(4 * width, 1, 1)
        self.structure = nn.Conv2d(6 * width, 1, 3, padding=1)

    def forward(self, slices: torch.Tensor, context: torch.Tensor) -> list[torch.Tensor]:
        def step(features: torch.Tensor) -> torch.Tensor:
            # Spectral normalization shrinks activations at each layer; this gain undoes that.
            return F.leaky_relu(features, SLOPE) * 2

        fine = step(self.second(step(self.first(slices))) + 0.2 * self.context(context)[:, :, None, None])
        fine = step(self.third(fine))
        coarse = step(self.fifth(step(self.fourth(fine))))
        return [self.texture(fine).float(), self.structure(coarse).float()]


class TwoScales(nn.Module):
    """One discriminator for slices at 1 mm, and one for slices at 2 mm. Each takes slices and their context.

    Alone, the first wins on the finest texture and never learns to judge what is built of it.
    """

    def __init__(self, channels: int, context: int, width: int) -> None:
        super().__init__()
        self.fine, self.coarse = (SliceDiscriminator(channels, context, width) for _ in range(2))

    def forward(self, fine: tuple[torch.Tensor, ...], coarse: tuple[torch.Tensor, ...]) -> list[torch.Tensor]:
        return [*self.fine(*fine), *self.coarse(*coarse)]
