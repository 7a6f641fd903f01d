"""The paint network."""

import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.methods.volumetric.paint import CONTEXT_SIZE, INPUT_CHANNELS, NOISE_CHANNELS

from .blocks import UNet, activate, conv, upsample


class PaintNetwork(nn.Module):
    """Predicts the departure from a draft, and how much of the host's grain to lay over it.

    Takes the engine's `paint_inputs` and noise. Returns the eight channels that its `painted` reads, last.
    At 1 mm it works on each voxel alone, which still turns smooth features into sharp edges. So it can be given the
    (count, 3) `voxels` of one box that are needed, about a quarter of all, and then answers for those only.
    """

    corners: torch.Tensor
    shares: torch.Tensor

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        first = 3 * width // 2
        self.down = conv(INPUT_CHANNELS, first, 2, stride=2)
        self.body = UNet([first, 3 * width, 4 * width], context=CONTEXT_SIZE, noise=NOISE_CHANNELS)
        self.up = conv(first, first, 1, gain=0.7)
        self.fine = _linear(INPUT_CHANNELS, first, gain=0.7)
        self.mix = _linear(first, 2 * width, gain=1)
        self.out = _linear(2 * width, 8, gain=0.05)
        # The eight coarse cells around a voxel, and their shares in it for each place that it can have in its own.
        self.register_buffer("corners", torch.cartesian_prod(*[torch.arange(2)] * 3))
        self.register_buffer("shares", torch.where(self.corners[:, None] == self.corners, 0.25, 0.75).prod(2))

    def forward(
        self, image: torch.Tensor, noise: torch.Tensor, context: torch.Tensor, voxels: torch.Tensor | None = None
    ) -> torch.Tensor:
        coarse, own = self.up(self.body(self.down(image), context, noise)), image.permute(0, 2, 3, 4, 1)
        if voxels is None:
            features = upsample(coarse).permute(0, 2, 3, 4, 1)
        else:
            features, own = self._upsampled_at(coarse, voxels), own.flatten(0, 3).index_select(0, _rows(voxels, own))
        return self.out(activate(self.mix(activate(self.fine(own).add_(features)))))

    def _upsampled_at(self, coarse: torch.Tensor, voxels: torch.Tensor) -> torch.Tensor:
        cells = F.pad(coarse, [1] * 6, "replicate").permute(0, 2, 3, 4, 1)
        rows = _rows((voxels + 1) >> 1, cells)[:, None] + _rows(self.corners, cells)
        first, second, third = (voxels & 1).unbind(1)
        shares = self.shares.index_select(0, 4 * first + 2 * second + third)
        starts = (0 * first + 8).cumsum(0) - 8  # A trace of `arange` would name its device.
        table = cells.flatten(0, 3).contiguous()
        return F.embedding_bag(rows.flatten(), table, starts, per_sample_weights=shares.flatten(), mode="sum")


def _rows(places: torch.Tensor, box: torch.Tensor) -> torch.Tensor:
    """Of (count, 3) places, in a (1, i, j, k, channel) box that is flattened."""
    return (places[:, 0] * box.shape[2] + places[:, 1]) * box.shape[3] + places[:, 2]


def _linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer, like = nn.Linear(inputs, outputs), conv(inputs, outputs, 1, gain=gain)
    layer.load_state_dict({name: weight.squeeze() for name, weight in like.state_dict().items()})
    return layer
