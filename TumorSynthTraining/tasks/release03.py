"""What `export` needs of the volumetric-0.3 method's shape and paint networks. They have no examples or losses."""

import numpy as np
import torch

from TumorSynthLib.methods.volumetric03.paint import NOISE_CHANNELS
from TumorSynthLib.models.manifest import Setup

from ..networks.release03 import PaintNetwork, ShapeNetwork
from .task import Task


class Shape03(Task):
    name = "shape"
    network_class = ShapeNetwork

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        return torch.randn(1, 12, size, size + 8, size + 16), torch.rand(1, 3)


class Paint03(Task):
    name = "paint"
    network_class = PaintNetwork

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        shape = np.array([size, size + 8, size + 16])
        return torch.randn(1, 16, *shape), torch.randn(1, NOISE_CHANNELS, *shape // 2), torch.randn(1, 8)
