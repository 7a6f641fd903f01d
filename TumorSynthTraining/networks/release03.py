"""The shape and paint networks of the volumetric-0.3 method, whose checkpoints can be exported."""

import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.methods.volumetric03.paint import NOISE_CHANNELS

from .blocks import UNet, activate, conv, upsample

# Where training starts: the gains of the three noise scales, then of tissue and of roughness, each
# for whole tumor, core and necrosis; last, the rim's.
_START = (0.03, 0.02, 0.05, 0.14, 0.07, 0.08, 0.26, 0.30, 0.08, 0.8, 0.15, 0.05, 0.03, 0.02, 0.08, 0.5)


class ShapeNetwork(nn.Module):
    """Bends a cone that falls from the center, and sets locally how much noise and tissue shape it.

    Takes the engine's `shape_inputs`. Returns the ten channels that its `detailed` reads.
    """

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.first = conv(12, width, 1, gain=0.7)
        self.body = UNet([width, 2 * width, 3 * width], context=3, noise=0)
        self.out = conv(width, 3 + len(_START), 1, gain=0.02)
        self.gains = nn.Parameter(torch.tensor(_START).view(1, -1, 1, 1, 1))

    def forward(self, image: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
        output = self.out(self.body(self.first(image), context, None)).float()
        gains = self.gains * F.softplus(output[:, 3:] + 0.5413)  # softplus(0.5413) is 1.
        noise = gains[:, :9] * image[:, 3:]
        own = 0.3 * output[:, :3] + noise[:, :3] + noise[:, 3:6] + noise[:, 6:]
        # Each inner field builds on the one around it, so necrosis tends to lie deep in the core.
        whole = own[:, :1] - image[:, :1]
        core = own[:, 1:2] + 0.4 * whole - 0.4 * image[:, :1]
        return torch.cat([whole, core, own[:, 2:] + core, gains[:, 9:]], 1)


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
