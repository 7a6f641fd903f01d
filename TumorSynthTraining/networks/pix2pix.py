"""The generator of Isola et al.'s pix2pix. A width of 64 is the published size."""

import torch
import torch.nn.functional as F
from torch import nn


class Pix2PixGenerator(nn.Module):
    """From one-hot semantic labels of 256 x 256 to four contrasts, through a U-Net that narrows to one pixel."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        sizes = [classes, *(width * factor for factor in (1, 2, 4, 8, 8, 8, 8, 8))]
        self.down = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(sizes[level], sizes[level + 1], 4, 2, 1),
                nn.BatchNorm2d(sizes[level + 1]) if 0 < level < 7 else nn.Identity(),
            )
            for level in range(8)
        )
        self.up = nn.ModuleList(
            nn.Sequential(
                nn.ConvTranspose2d(sizes[level + 1] * (1 if level == 7 else 2), sizes[level], 4, 2, 1),
                nn.BatchNorm2d(sizes[level]),
                nn.Dropout(0.5) if level > 4 else nn.Identity(),
            )
            for level in range(7, 0, -1)
        )
        self.out = nn.ConvTranspose2d(2 * width, 4, 4, 2, 1)

    def forward(self, labels: torch.Tensor) -> torch.Tensor:
        skipped: list[torch.Tensor] = []
        for down in self.down:
            skipped.append(down(F.leaky_relu(skipped[-1], 0.2) if skipped else labels))
        features = skipped.pop()
        for up in self.up:
            features = torch.cat([up(F.relu(features)), skipped.pop()], 1)
        return torch.tanh(self.out(F.relu(features)))
