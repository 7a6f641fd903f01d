"""Teaches a network to answer as a model's does. A narrow one gets there far sooner than by its own losses."""

import torch
from torch import nn

from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.models.model_file import Model

from ..presets import TaskSetup
from .fill import FillTask
from .paint import PaintTask, noise_for
from .task import Batch, Task

_EVERY_VOXELS = 7


class Imitation(Task):
    """Its examples are those of the network's own task."""

    learning_rate = 3e-3
    uses_muon = True
    average_decay = 0.99

    def __init__(self, device: torch.device, setup: TaskSetup, model: Model) -> None:
        super().__init__(device, setup)
        self.learners = {"imitator": self.learner}  # The network's own task has another optimizer.
        self.teacher = model.network(self.name, device, torch.float32)


class PaintImitation(Imitation):
    name, network_class, batch_size, validation_batches = "paint", PaintTask.network_class, 1, 12
    example, trace_inputs = PaintTask.example, staticmethod(PaintTask.trace_inputs)
    prepared = staticmethod(PaintTask.prepared)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        errors = []
        # The network takes chosen voxels for one box at a time.
        for *box, needed in zip(batch["image"], noise_for(batch), batch["context"], batch["needed"][:, 0], strict=True):
            inputs = *(each[None] for each in box), needed.nonzero()[::_EVERY_VOXELS]
            errors.append((self.mixed(network)(*inputs) - self.teacher(*inputs)).abs())
        departure, gain = torch.cat(errors).chunk(2, 1)
        count = max(departure.numel(), 1)
        return {"departure": departure.sum() / count, "gain": 0.1 * gain.sum() / count}, batch["draft"]


class FillImitation(Imitation):
    name, network_class, batch_size, validation_batches = "fill", FillTask.network_class, FillTask.batch_size, 30
    example, trace_inputs = FillTask.example, staticmethod(FillTask.trace_inputs)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        inputs, weight = (channels_last(batch["image"]), batch["given"]), batch["weight"]
        result = self.mixed(network)(*inputs).float()
        return {"voxels": ((result - self.teacher(*inputs)) * weight).abs().sum() / weight.sum().clamp_min(1)}, result


IMITATIONS: dict[str, type[Imitation]] = {each.name: each for each in (PaintImitation, FillImitation)}
