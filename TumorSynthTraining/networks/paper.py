"""Kim et al.'s four networks (Table 2, Figure 3). A width of 64 is the published size."""

import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.domain.contrasts import CONTRASTS


def cir(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """CIR(3, stride)."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1), nn.InstanceNorm2d(outputs, affine=True), nn.ReLU(inplace=True)
    )


def _thresholds(outputs: int) -> nn.Sequential:
    """CIR(3, 2) without the normalization, which cancels the bias: no ReLU could then tell the three grades apart.

    Its filters start as ramps, from thresholds among the grades.
    """
    layer = nn.Conv2d(1, outputs, 3, 2, 1)
    assert layer.bias is not None
    slopes = torch.tensor([2.0, 4.0, 8.0, -4.0]).repeat(outputs)[:outputs]
    layer.weight.data.mul_(0.1)[:, 0, 1, 1] = slopes
    layer.bias.data = -slopes * torch.tensor([0.0, 0.5, 0.75, 0.75]).repeat(outputs)[:outputs]
    return nn.Sequential(layer, nn.ReLU(inplace=True))


class Residual(nn.Module):
    """RES(3)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            cir(width, width), nn.Conv2d(width, width, 3, 1, 1), nn.InstanceNorm2d(width, affine=True)
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + self.body(features)


class MaskNetwork(nn.Module):
    """G_binary or G_grade: Ronneberger's U-Net, from two channels to one."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()

        def twice(inputs: int, outputs: int) -> nn.Sequential:
            layers = (
                (nn.Conv2d(size, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
                for size in (inputs, outputs)
            )
            return nn.Sequential(*(layer for three in layers for layer in three))

        widths = [width * 2**level for level in range(4)]
        self.first = twice(2, width)
        self.down = nn.ModuleList(twice(size, 2 * size) for size in widths)
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * size, size, 2, 2) for size in widths[::-1])
        self.join = nn.ModuleList(twice(2 * size, size) for size in widths[::-1])
        self.out = nn.Conv2d(width, 1, 1)

    def forward(self, masks: torch.Tensor) -> torch.Tensor:
        features, skipped = self.first(masks), []
        for down in self.down:
            skipped.append(features)
            features = down(F.max_pool2d(features, 2))
        for up, join in zip(self.up, self.join, strict=True):
            features = join(torch.cat([skipped.pop(), up(features)], 1))
        return self.out(features)


class InpaintNetwork(nn.Module):
    """G_inpaint. Its parts (1), (2) and (3) in Figure 3 are `image`, `mask` and `branches`."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        narrow = max(width // 16, 4)
        self.image = nn.Sequential(
            cir(5, width // 2, 2), cir(width // 2, 2 * width, 2), *(Residual(2 * width) for _ in range(3))
        )
        self.mask = nn.Sequential(_thresholds(narrow), cir(narrow, 4 * narrow, 2))
        self.branches = nn.ModuleList(
            nn.Sequential(
                cir(2 * width + 4 * narrow, 4 * width),
                *(Residual(4 * width) for _ in range(3)),
                nn.Upsample(scale_factor=2),
                cir(4 * width, 2 * width),
                nn.Upsample(scale_factor=2),
                cir(2 * width, width),
                nn.Conv2d(width, 1, 7, 1, 3),
            )
            for _ in CONTRASTS
        )

    def forward(self, masked: torch.Tensor, grades: torch.Tensor) -> torch.Tensor:
        features = torch.cat([self.image(torch.cat([masked, grades], 1)), self.mask(grades)], 1)
        return torch.cat([branch(features) for branch in self.branches], 1)


class InpaintDiscriminator(nn.Sequential):
    """D_inpaint: one logit for four contrasts and their grade mask."""

    def __init__(self, width: int = 64) -> None:
        super().__init__(
            cir(5, width // 2, 2),
            cir(width // 2, width, 2),
            cir(width, 4 * width),
            *(Residual(4 * width) for _ in range(3)),
            cir(4 * width, width),
            nn.Conv2d(width, 1, 3, 1, 1),
            nn.AdaptiveAvgPool2d(1),
        )
