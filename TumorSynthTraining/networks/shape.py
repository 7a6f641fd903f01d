"""The shape network."""

import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.methods.volumetric.core import CONTEXT_SIZE, INPUT_CHANNELS, NOISE_CHANNELS

from .blocks import UNet, conv

# Where training starts. The core's gains: elongation, form, lobes, tissue, bumps and grit. The necrosis's: the rim's
# unevenness, its thin side, the two depths, fronds, patches and septa.
_START = (0.22, 0.10, 0.14, 0.03, 0.035, 0.008, 0.1, 0.1, 1.2, 1.6, 0.05, 0.06, 0.1)


class ShapeNetwork(nn.Module):
    """Bends a cone that falls from the center, and sets locally how much each kind of noise shapes it.

    Takes the engine's `shape_inputs` and noise. Returns the output of its `Sketch`.
    """

    start: torch.Tensor

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.first = conv(INPUT_CHANNELS, 3 * width // 2, 1, gain=0.7)
        self.body = UNet([3 * width // 2, 3 * width, 4 * width], context=CONTEXT_SIZE, noise=NOISE_CHANNELS)
        self.out = conv(3 * width // 2, 2 + len(_START), 1, gain=0.02)
        last = nn.Linear(4 * width, len(_START))
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.overall = nn.Sequential(nn.Linear(CONTEXT_SIZE, 4 * width), nn.Tanh(), last)
        self.register_buffer("start", torch.tensor(_START).view(1, -1, 1, 1, 1))

    def forward(self, image: torch.Tensor, noise: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
        local = torch.tanh(self.out(self.body(self.first(image), context, noise)).to(image.dtype))
        overall = torch.tanh(self.overall(context).to(image.dtype))[:, :, None, None, None]
        gains = (self.start * torch.exp(overall + 1.2 * local[:, 2:])).unbind(1)
        distance, tissue, _, elongation, form, lobes, rim, side = image.unbind(1)
        # The size of a cloud rises to round lobes, with creases between them.
        bent = gains[0] * elongation + gains[1] * form + gains[2] * (F.softplus(8 * lobes) / 4 - lobes - 0.8)
        core = 0.3 * local[:, 0] + bent + gains[3] * tissue - distance - (distance - 1.5).relu()
        necrosis = 0.7 * local[:, 1] + gains[6] * rim + gains[7] * side
        return torch.stack([core, *gains[4:6], necrosis, *gains[8:]], 1)
