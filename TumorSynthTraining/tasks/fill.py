"""Teaches the fill network on patients' normal tissue."""

from functools import lru_cache

import numpy as np
import torch
from torch import nn

from TumorSynthLib.compute.resampling import resample
from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.models.manifest import Setup
from TumorSynthLib.synthesis.missing_contrasts import STRIDE, fill_input, surroundings

from ..data.cache import Case
from ..networks.fill import FillNetwork
from .task import Batch, Task, some_contrasts, with_images

PATCH = 24


class FillTask(Task):
    name = "fill"
    network_class = FillNetwork
    batch_size = 6
    validation_batches = 30
    learning_rate = 1e-3

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        case = with_images(cases, rng)
        coarse, places = _overview(case)
        whole = case.grid("images")
        grid = whole.lattice(places[rng.integers(len(places))] + rng.integers(-3, 3, size=3) - PATCH // 2, PATCH)
        around = resample(coarse, whole.lattice(0, coarse.shape[1:], STRIDE), grid)
        target, brain, healthy = (case.crop(name, grid).float().contiguous() for name in ("images", "brain", "healthy"))
        known = torch.tensor(case.measures.present)
        given = some_contrasts(case.measures.present, rng, keep_all=0)
        # A T1 alone is what most users have.
        if known[1] and (rng.random() < 0.5 or given.sum() == known.sum()):
            given = torch.tensor([0.0, 1, 0, 0])
        weight = healthy * (known - given).view(-1, 1, 1, 1)
        patches = {"image": fill_input(target, brain, around, given), "target": target, "weight": weight}
        flips = [-3] if rng.random() < 0.5 else []
        return {name: patch.flip(flips) for name, patch in patches.items()} | {"given": given}

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        return torch.randn(1, 13, size, size + 8, size + 16), torch.rand(1, 4)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        result, weight = self.mixed(network)(channels_last(batch["image"]), batch["given"]).float(), batch["weight"]
        error, total = (result - batch["target"]) * weight, weight.sum().clamp_min(1)
        # A patch's mean error is mostly the other contrast's own coil shading, which nothing predicts.
        shading = error.sum((2, 3, 4), keepdim=True) / weight.sum((2, 3, 4), keepdim=True).clamp_min(1)
        losses = {
            "voxels": 2 * error.abs().sum() / total,
            "anatomy": 3 * (error - shading * weight).abs().sum() / total,
        }
        return losses, result


@lru_cache(maxsize=256)
def _overview(case: Case) -> tuple[torch.Tensor, np.ndarray]:
    """The case's `surroundings`, and voxels of normal tissue on which to center patches."""
    images, healthy = (
        torch.from_numpy(np.array(case.array(name)[..., ::STRIDE, ::STRIDE, ::STRIDE]))
        for name in ("images", "healthy")
    )
    return surroundings(images.float(), healthy), STRIDE * np.argwhere(healthy.numpy())
