"""What the training loop needs from each network's task."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from TumorSynthLib.compute.devices import fast_dtype
from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.models.manifest import Setup

from ..checkpoints import BEST, LAST
from ..data.cache import Case
from ..distributed import shared
from ..presets import TaskSetup
from .muon import Muon

Batch = dict[str, torch.Tensor]

_PUBLISHED_WIDTH = 64


class Learner:
    """A network with its optimizer, in mixed precision, and shared among processes under torchrun."""

    def __init__(
        self, network: nn.Module, device: torch.device, rate: float, betas: tuple[float, float], muon: bool = False
    ) -> None:
        self.network, self.rate = network.to(device), rate
        for parameter in network.parameters():
            if parameter.ndim in (4, 5):
                parameter.data = channels_last(parameter.data)
        self.shared = shared(network)
        self.optimizer = (Muon if muon else torch.optim.Adam)(network.parameters(), rate, betas, fused=not muon)
        self.scaler = torch.amp.GradScaler(device.type, enabled=device.type == "cuda")

    def set_rate(self, share: float) -> None:
        self.optimizer.param_groups[0]["lr"] = share * self.rate

    def descend(self, loss: torch.Tensor) -> None:
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.network.parameters(), 5.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).state_dict() for name in ("network", "optimizer", "scaler")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:  # Empty when it was saved on a CPU.
            self.scaler.load_state_dict(state["scaler"])


class Task(ABC):
    """One network's examples, losses and validation. `average` is the network that gets exported."""

    name: ClassVar[str]
    network_class: ClassVar[type[nn.Module]]
    batch_size: ClassVar[int]
    validation_batches: ClassVar[int]
    learning_rate: ClassVar[float]
    betas: ClassVar[tuple[float, float]] = (0.9, 0.99)
    uses_muon: ClassVar[bool] = False
    average_decay: ClassVar[float] = 0.998
    anneals: ClassVar[bool] = True
    exported: ClassVar[str] = BEST

    def __init__(self, device: torch.device, setup: TaskSetup) -> None:
        self.device, self.setup, self.dtype = device, setup, fast_dtype(device)
        self.learner = Learner(self.network(setup), device, self.rate(), self.betas, self.uses_muon)
        self.learners = {self.name: self.learner}
        self.average = copy.deepcopy(self.learner.network).requires_grad_(False).eval()

    @classmethod
    def network(cls, setup: Setup) -> nn.Module:
        return cls.network_class(setup.width)

    @classmethod
    @abstractmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        """One random example, on the CPU."""

    @staticmethod
    @abstractmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        """Random network inputs for a box of about `size` voxels a side, with unequal sides."""

    def rate(self) -> float:
        return self.learning_rate

    def prepared(self, batch: Batch) -> Batch:
        """The part of making a batch that is better done on the device."""
        return batch

    @abstractmethod
    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """The weighted losses that also serve for validation, and the network's result."""

    def picture(self, batch: Batch, result: torch.Tensor) -> torch.Tensor:
        """A gray image in 0..1: a row per example, with the target's channels and then the result's."""
        both = torch.cat([batch["target"], result], 1)
        both = both[..., both.shape[-1] // 2] if both.ndim == 5 else both
        return (both.permute(0, 2, 1, 3).flatten(2).flatten(0, 1) + 1) / 3

    def train_step(self, batch: Batch) -> dict[str, torch.Tensor]:
        losses, _ = self.losses(self.learner.shared, batch)
        self.learner.descend(torch.stack(list(losses.values())).sum())
        return losses

    def mixed(self, network: nn.Module) -> Callable[..., Any]:
        """`network`, and nothing around it, in reduced precision."""
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)(network.__call__)

    def update_average(self, step: int) -> None:
        network, decay = self.learner.network, min(self.average_decay, step / (step + 12))
        update = get_ema_multi_avg_fn(decay)
        update(list(self.average.parameters()), list(network.parameters()), step)
        for average, current in zip(self.average.buffers(), network.buffers(), strict=True):
            average.copy_(current)


class AdversarialTask(Task):
    """A task whose network also answers to a discriminator, if `learners` holds one."""

    rival: ClassVar[str] = "discriminator"

    def add_discriminator(self, network: nn.Module, rate: float) -> None:
        self.learners[self.rival] = Learner(network, self.device, rate, self.betas)

    @abstractmethod
    def evidence(self, batch: Batch, result: torch.Tensor) -> Batch:
        """All that the next two methods need."""

    @abstractmethod
    def discriminator_loss(self, discriminator: nn.Module, evidence: Batch) -> torch.Tensor: ...

    @abstractmethod
    def adversarial_losses(self, discriminator: nn.Module, evidence: Batch) -> dict[str, torch.Tensor]: ...

    def train_step(self, batch: Batch) -> dict[str, torch.Tensor]:
        if (rival := self.learners.get(self.rival)) is None:
            return super().train_step(batch)
        losses, result = self.losses(self.learner.shared, batch)
        evidence = self.evidence(batch, result)
        rival_loss = self.discriminator_loss(rival.shared, {name: each.detach() for name, each in evidence.items()})
        rival.descend(rival_loss)
        rival.network.requires_grad_(False)
        losses |= self.adversarial_losses(rival.network, evidence)
        self.learner.descend(torch.stack(list(losses.values())).sum())
        rival.network.requires_grad_(True)
        return losses | {"discriminator": rival_loss}


class PublishedTask(Task):
    """As both papers' authors train: Adam at a constant rate, and the last weights.

    No validation loss tells how real a picture looks. The lowest belongs to the smoothest.
    """

    batch_size = 4
    validation_batches = 16
    betas: ClassVar[tuple[float, float]] = (0.5, 0.999)
    average_decay = 0.0
    anneals = False
    exported = LAST

    def rate(self) -> float:
        """A narrower network needs larger steps to move its output as far."""
        return self.learning_rate * _PUBLISHED_WIDTH / max(self.setup.width, 8)


def some_contrasts(present: list[float], rng: np.random.Generator, keep_all: float) -> torch.Tensor:
    """All of a case's contrasts with probability `keep_all`, else a random non-empty subset."""
    kept = np.array(present) * (rng.random(len(present)) < (1 if rng.random() < keep_all else 0.5))
    if not kept.any():
        kept[rng.choice(np.flatnonzero(present))] = 1
    return torch.tensor(kept, dtype=torch.float32)


def with_images(cases: list[Case], rng: np.random.Generator) -> Case:
    imaged = [case for case in cases if case.has_images]
    return imaged[rng.integers(len(imaged))]
