"""The networks that TumorSynth is timed against, with random weights."""

import torch
from monai.networks.nets import SwinUNETR
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from TumorSynthLib.methods.paper.slices import SIZE
from TumorSynthTraining.methods import TASKS
from TumorSynthTraining.presets import PRESETS

KIM_GFLOP_PER_SLICE = 236  # Of the authors' own three networks.
SLICES = 60  # Through a tumor of 30 mm radius.
CONTRASTS = 4


class PaperSlice(nn.Module):
    """One slice's work by the full-size `paper` preset."""

    def __init__(self):
        super().__init__()
        self.binary, self.grade, self.inpaint = (task.network(PRESETS[task.name]) for task in TASKS["paper"])

    def forward(self, image):
        return self.inpaint(image, self.grade(torch.cat([image[:, :1], self.binary(image[:, :2])], 1)))


def peers():
    """By name: a network, its input, and how many such passes make one tumor."""
    paper, image = PaperSlice().eval(), torch.randn(1, CONTRASTS, SIZE, SIZE)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        paper(image)
    gflop = counter.get_total_flops() / 1e9
    gligan = SwinUNETR(in_channels=4, out_channels=1, feature_size=48).eval()
    return {
        f"Kim et al., scaled from {gflop:.0f} GFLOP a slice": (paper, image, SLICES * KIM_GFLOP_PER_SLICE / gflop),
        "GliGAN": (gligan, torch.randn(1, 4, 96, 96, 96), CONTRASTS),
    }
