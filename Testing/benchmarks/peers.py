"""The networks that TumorSynth is timed against, with random weights."""

import torch
from monai.networks.nets import BasicUNet, SwinUNETR
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

KIM_GFLOP_PER_SLICE = 236  # Of the authors' own three networks.
SLICES = 60  # Through a tumor of 30 mm radius.
CONTRASTS = 4


def cir(inputs, outputs, kernel=3, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.InstanceNorm2d(outputs), nn.ReLU())


class Residual(nn.Sequential):
    def __init__(self, width):
        super().__init__(cir(width, width), cir(width, width))

    def forward(self, features):
        return features + super().forward(features)


class KimSlice(nn.Module):
    """One slice's work in Kim et al.: two U-Nets, then G_inpaint after their Table 2."""

    def __init__(self):
        super().__init__()
        self.masks = nn.ModuleList(BasicUNet(2, 2, 1) for _ in range(2))
        self.image = nn.Sequential(cir(5, 32, stride=2), cir(32, 128, stride=2), *(Residual(128) for _ in range(3)))
        self.mask = nn.Sequential(cir(1, 4, stride=2), cir(4, 16, stride=2))
        self.branches = nn.ModuleList(
            nn.Sequential(
                cir(144, 256),
                *(Residual(256) for _ in range(3)),
                nn.Upsample(scale_factor=2),
                cir(256, 128),
                nn.Upsample(scale_factor=2),
                cir(128, 64),
                nn.Conv2d(64, 1, 7, padding=3),
            )
            for _ in range(CONTRASTS)
        )

    def forward(self, image):
        grade = sum(network(image[:, :2]) for network in self.masks)
        features = torch.cat([self.image(image), self.mask(grade)], 1)
        return [branch(features) for branch in self.branches]


def peers():
    """By name: a network, its input, and how many such passes make one tumor."""
    kim, image = KimSlice().eval(), torch.randn(1, 5, 256, 256)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        kim(image)
    scale = KIM_GFLOP_PER_SLICE * 1e9 / counter.get_total_flops()
    gligan = SwinUNETR(in_channels=4, out_channels=1, feature_size=48).eval()
    return {
        "Kim et al.": (kim, image, SLICES * scale),
        "GliGAN": (gligan, torch.randn(1, 4, 96, 96, 96), CONTRASTS),
    }
