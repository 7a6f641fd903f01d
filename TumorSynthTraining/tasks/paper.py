"""Teaches Kim et al.'s three generators (section 3.3), each from real masks."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.domain.volume import RAS
from TumorSynthLib.methods.paper.method import balls, grades
from TumorSynthLib.methods.paper.slices import SIZE

from ..data.axial import images_at, masks_at, random_slice
from ..data.cache import Case
from ..networks.content import ContentFeatures
from ..networks.paper import InpaintDiscriminator, InpaintNetwork, MaskNetwork
from ..presets import Setup
from .task import AdversarialTask, Batch, PublishedTask

_ADVERSARIAL_WEIGHT = 0.02
_WINDOW = 128


def circles_of(regions: np.ndarray) -> torch.Tensor:
    """Section 3.1: a slice's nested regions, (3, i, j, 1), as circles of the same areas about its centroid."""
    radii = tuple(math.sqrt(np.count_nonzero(region) / math.pi) for region in regions)
    return balls(np.argwhere(regions[0]).mean(0), radii, RAS.lattice(0, regions.shape[1:]))


class _MaskTask(PublishedTask):
    network_class = MaskNetwork
    learning_rate = 1e-3

    @staticmethod
    def trace_inputs(size: int) -> tuple[torch.Tensor, ...]:
        return (torch.rand(size // 16, 2, SIZE, SIZE),)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """Equations 4 and 5, in hundredths of the slice."""
        result = self.mixed(network)(channels_last(batch["masks"])).float()
        return {"pixel": 100 * F.l1_loss(result, batch["target"])}, result


class BinaryTask(_MaskTask):
    name = "binary"

    @classmethod
    def example(cls, cases: list[Case], rng: np.random.Generator) -> Batch:
        labels, brain = masks_at(*random_slice(cases, rng, tumor_only=True))
        regions = nested_regions(labels.numpy())
        circles, whole = circles_of(regions), torch.from_numpy(regions[:1])
        return {"masks": torch.stack([circles[0], brain])[..., 0].float(), "target": whole[..., 0].float()}


class GradeTask(_MaskTask):
    name = "grade"

    @classmethod
    def example(cls, cases: list[Case], rng: np.random.Generator) -> Batch:
        array = nested_regions(masks_at(*random_slice(cases, rng, tumor_only=True))[0].numpy())
        regions = torch.from_numpy(array)
        return {"masks": torch.cat([grades(circles_of(array)), regions[:1]])[..., 0], "target": grades(regions)[..., 0]}


class InpaintTask(PublishedTask, AdversarialTask):
    name = "inpaint"
    network_class = InpaintNetwork
    learning_rate = 1e-3

    def __init__(self, device: torch.device, setup: Setup) -> None:
        super().__init__(device, setup)
        self.content = None if "content" in setup.without else ContentFeatures(setup.content_weights).to(device)
        if "adversarial" not in setup.without:
            self.add_discriminator(InpaintDiscriminator(setup.width), self.learning_rate)

    @classmethod
    def example(cls, cases: list[Case], rng: np.random.Generator) -> Batch:
        case, index = random_slice(cases, rng, tumor_only=True)
        labels, brain = masks_at(case, index)
        corner = np.clip(np.argwhere(labels.numpy()).mean(0)[:2].astype(int) - _WINDOW // 2, 0, SIZE - _WINDOW)
        return {
            "window": torch.from_numpy(corner[:, None] + np.arange(_WINDOW)),
            "target": images_at(case, index, brain),
            "grades": grades(torch.from_numpy(nested_regions(labels.numpy())))[..., 0],
        }

    @staticmethod
    def trace_inputs(size: int) -> tuple[torch.Tensor, ...]:
        return torch.randn(size // 16, 4, SIZE, SIZE), torch.rand(size // 16, 1, SIZE, SIZE)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        target, tumor = batch["target"], batch["grades"] > 0
        inpainted = self.mixed(network)(channels_last(target * ~tumor), batch["grades"]).float()
        result, share, losses = torch.where(tumor, inpainted, target), tumor.float().mean().clamp_min(1e-4), {}
        # With neither loss, equation 6 still serves to choose a checkpoint.
        if "pixel" not in self.setup.without or (self.content is None and not network.training):
            losses["pixel"] = F.l1_loss(result, target) / share  # Equation 6.
        if self.content is not None:
            # Equation 7. The two images differ only in the tumor, so a window around that is enough.
            fake, real = (self.mixed(self.content)(_within(images, batch["window"])) for images in (result, target))
            losses["content"] = (fake - real).abs().mean(dtype=torch.float32) * (_WINDOW / SIZE) ** 2 / share
        return losses, result

    def picture(self, batch: Batch, result: torch.Tensor) -> torch.Tensor:
        return super().picture({"target": batch["target"] / 2 - 0.75}, result / 2 - 0.75)

    def evidence(self, batch: Batch, result: torch.Tensor) -> Batch:
        pairs = {"real": batch["target"], "fake": result}
        return {name: channels_last(torch.cat([images, batch["grades"]], 1)) for name, images in pairs.items()}

    def discriminator_loss(self, discriminator: nn.Module, evidence: Batch) -> torch.Tensor:
        """Equation 8."""
        real, fake = self.mixed(discriminator)(torch.cat([evidence["real"], evidence["fake"]])).float().chunk(2)
        return (F.softplus(-real) + F.softplus(fake)).mean()

    def adversarial_losses(self, discriminator: nn.Module, evidence: Batch) -> dict[str, torch.Tensor]:
        return {
            "adversarial": _ADVERSARIAL_WEIGHT * F.softplus(-self.mixed(discriminator)(evidence["fake"]).float()).mean()
        }


def _within(images: torch.Tensor, window: torch.Tensor) -> torch.Tensor:
    """window: (batch, 2, size), the rows and the columns of each image."""
    return images.take_along_dim(window[:, None, 0, :, None], 2).take_along_dim(window[:, None, 1, None], 3)
