"""Teaches the two generators that make a whole slice from its semantic label map."""

from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.methods.paper.slices import SIZE, window_at
from TumorSynthLib.models.manifest import Setup

from ..data.axial import images_at, masks_at, random_slice, tissue_at
from ..data.cache import Case
from ..data.semantic import class_count, deformed, one_hot_classes, semantic_map, to_unit_range
from ..networks.cbgan import CoarseToFineGenerator, FourDiscriminators, PatchDiscriminator
from ..networks.pix2pix import Pix2PixGenerator
from ..presets import TaskSetup
from .task import AdversarialTask, Batch, PublishedTask

# Lambda 1 and 2 of Mok and Chung's equation 4. The boundary is a few pixels in a hundred, and needs the larger.
_BOUNDARY_WEIGHT, _PERCEPTUAL_WEIGHT = 5000, 10
_PIXEL_WEIGHT = 100  # pix2pix's.
_DEPARTING_PIXEL_WEIGHT = 500  # Its gradient is then a little larger than those of the published losses together.


class _WholeScanTask(PublishedTask, AdversarialTask):
    learning_rate = 2e-4
    average_decay = 0.995
    deformation_voxels: ClassVar[float]

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        case, index = random_slice(cases, rng, tumor_only=rng.random() < 0.5, most=setup.slices)
        labels, brain = masks_at(case, index)
        given = deformed(labels, cls.deformation_voxels, rng) if cls.deformation_voxels else labels
        tissue = tissue_at(case, index) if "tissues" in setup.departures else None
        # Halfway from the middle to a pixel of the brain, so that a crop holds little background.
        i, j = window_at((rng.choice(np.argwhere(brain.numpy())) + SIZE // 2) / 2, setup.crop)
        return {
            "target": to_unit_range(images_at(case, index, brain)[:, i, j]),
            "true": semantic_map(labels, brain, tissue)[i, j, 0],
            "given": semantic_map(given, brain, tissue)[i, j, 0],
        }

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        return (torch.rand(size // 16, class_count(setup.departures), SIZE, SIZE),)

    def prepared(self, batch: Batch) -> Batch:
        return batch | {
            name: one_hot_classes(batch[name], class_count(self.setup.departures)) for name in ("true", "given")
        }

    def picture(self, batch: Batch, result: torch.Tensor) -> torch.Tensor:
        return super().picture({"target": 1.5 * batch["target"] + 0.5}, 1.5 * result[:, :4] + 0.5)

    def evidence(self, batch: Batch, result: torch.Tensor) -> Batch:
        parts = {"real": (batch["target"], batch["true"]), "fake": (result[:, :4], batch["given"])}
        return {name: channels_last(torch.cat(each, 1)) for name, each in parts.items()}


class Pix2PixTask(_WholeScanTask):
    name = "pix2pix"
    deformation_voxels = 0

    def __init__(self, device: torch.device, setup: TaskSetup) -> None:
        super().__init__(device, setup)
        self.add_discriminator(
            PatchDiscriminator(setup.width, class_count(setup.departures), (2, 2, 2, 1)), self.learning_rate
        )

    @classmethod
    def network(cls, setup: Setup) -> nn.Module:
        return Pix2PixGenerator(setup.width, class_count(setup.departures))

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        result = self.mixed(network)(batch["given"]).float()
        return {"pixel": _PIXEL_WEIGHT * F.l1_loss(result, batch["target"])}, result

    def discriminator_loss(self, discriminator: nn.Module, evidence: Batch) -> torch.Tensor:
        real, fake = (self.mixed(discriminator)(evidence[name]) for name in ("real", "fake"))
        return (_surprise(real, True) + _surprise(fake, False)) / 2

    def adversarial_losses(self, discriminator: nn.Module, evidence: Batch) -> dict[str, torch.Tensor]:
        return {"adversarial": _surprise(self.mixed(discriminator)(evidence["fake"]), True)}


class CBGANTask(_WholeScanTask):
    name = "cbgan"
    deformation_voxels = 1.5

    def __init__(self, device: torch.device, setup: TaskSetup) -> None:
        super().__init__(device, setup)
        self.add_discriminator(FourDiscriminators(setup.width, class_count(setup.departures)), self.learning_rate)

    @classmethod
    def network(cls, setup: Setup) -> nn.Module:
        boundary, coarse_to_fine = (part not in setup.without for part in ("boundary", "coarse-to-fine"))
        return CoarseToFineGenerator(
            setup.width, class_count(setup.departures), coarse_to_fine=coarse_to_fine, boundary=boundary
        )

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        result, losses = self.mixed(network)(batch["given"]).float(), {}
        if "boundary" not in self.setup.without:
            tumor = batch["given"][:, 1:5].sum(1, keepdim=True)
            boundary = F.max_pool2d(tumor, 3, 1, 1) + F.max_pool2d(-tumor, 3, 1, 1)
            losses["boundary"] = _BOUNDARY_WEIGHT * F.mse_loss(result[:, 4:5], boundary)  # Equation 2.
        if "pixel" in self.setup.departures or not network.training:
            losses["pixel"] = _DEPARTING_PIXEL_WEIGHT * F.l1_loss(result[:, :4], batch["target"])
        return losses, result

    def evidence(self, batch: Batch, result: torch.Tensor) -> Batch:
        sketch = {"sketch": channels_last(torch.cat([result[:, 5:], batch["given"]], 1))}
        return super().evidence(batch, result) | ({} if "coarse-to-fine" in self.setup.without else sketch)

    def discriminator_loss(self, discriminator: nn.Module, evidence: Batch) -> torch.Tensor:
        real, fake = (self.mixed(discriminator)(evidence[name]) for name in ("real", "fake"))
        return torch.stack([_surprise(x, True) + _surprise(g, False) for x, g in zip(real, fake, strict=True)]).sum()

    def adversarial_losses(self, discriminator: nn.Module, evidence: Batch) -> dict[str, torch.Tensor]:
        """Equations 3 and 4. G_c's sketch answers to D_2, whose size it has."""
        real = self.mixed(discriminator)(evidence["real"])
        fake = self.mixed(discriminator)(evidence["fake"], evidence.get("sketch"))
        pairs = [
            pair for x, g in zip([*real, real[1]], fake, strict=False) for pair in zip(x[:-1], g[:-1], strict=True)
        ]
        return {
            "adversarial": torch.stack([_surprise(each, True) for each in fake]).sum(),
            "perceptual": _PERCEPTUAL_WEIGHT * torch.stack([F.mse_loss(g.float(), x.float()) for x, g in pairs]).sum(),
        }


def _surprise(layers: list[torch.Tensor], real: bool) -> torch.Tensor:
    """-log D or -log(1 - D) of equation 1, where D is the sigmoid of the last layer."""
    return F.softplus(layers[-1].float() * (-1 if real else 1)).mean()
