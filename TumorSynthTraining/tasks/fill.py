"""Teaches the fill network on patients' normal tissue."""

import numpy as np
import torch
from torch import nn

from TumorSynthLib.fill import estimated

from ..data.cache import Case
from ..networks.fill import FillNetwork
from .task import Batch, Task, some_contrasts, with_images

PATCH = 40


class FillTask(Task):
    name = "fill"
    network_class = FillNetwork
    batch_size = 2
    validation_batches = 24
    learning_rate = 1.5e-3

    @staticmethod
    def example(cases: list[Case], rng: np.random.Generator) -> Batch:
        case = with_images(cases, rng)
        center = 8 * rng.choice(np.argwhere(case.array("healthy")[::8, ::8, ::8])) + rng.integers(-4, 4, size=3)
        grid = case.grid("images").lattice(center - PATCH // 2, PATCH)
        flips = [-3] if rng.random() < 0.5 else []
        target, brain, healthy = (case.on(name, grid).flip(flips) for name in ("images", "brain", "healthy"))
        known = torch.tensor(case.facts["present"])
        given = some_contrasts(case.facts["present"], rng, keep_all=0)
        # A T1 alone is what most users have, and volunteers never have a T1c.
        if known[1] and (rng.random() < 0.5 or given.sum() == known.sum()):
            given = torch.tensor([0.0, 1, 0, 0])
        gain = float(np.exp(0.1 * rng.standard_normal()))
        return {
            "images": target * given.view(-1, 1, 1, 1) * gain,
            "brain": brain,
            "given": given,
            "target": target,
            "weight": healthy * (known - given).view(-1, 1, 1, 1),
        }

    @staticmethod
    def trace_inputs(size: int) -> tuple[torch.Tensor, ...]:
        return torch.randn(1, 5, size, size + 8, size + 16), torch.rand(1, 4)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        result = estimated(self.mixed(network), batch["images"], batch["brain"], batch["given"])
        error = (result - batch["target"]).abs() * batch["weight"]
        return {"voxels": 5 * error.sum() / batch["weight"].sum().clamp_min(1)}, result
