"""Teaches Kim et al.'s three generators (section 3.3), each from real masks."""

import math
from abc import abstractmethod

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.domain.volume import RAS
from TumorSynthLib.methods.paper.method import balls, grades
from TumorSynthLib.methods.paper.slices import HIGHEST, LOWEST, window_at, windows_over
from TumorSynthLib.models.manifest import Setup

from ..data.axial import images_at, masks_at, random_slice
from ..data.cache import Case
from ..networks.content import ContentFeatures
from ..networks.paper import BLOCKS, PRINTED_BLOCKS, InpaintDiscriminator, InpaintNetwork, MaskNetwork, MaskUNet
from ..presets import TaskSetup
from .task import AdversarialTask, Batch, PublishedTask

_CONTENT_WEIGHT = 0.1  # The authors divide this loss by the brain's area, and the pixel loss by the tumor's.
_ADVERSARIAL_WEIGHT = 0.1


def circles_of(regions: np.ndarray) -> torch.Tensor:
    """Section 3.1: a slice's nested regions, (3, i, j, 1), as circles of the same areas about its centroid."""
    radii = tuple(math.sqrt(np.count_nonzero(region) / math.pi) for region in regions)
    return balls(np.argwhere(regions[0]).mean(0), radii, RAS.lattice(0, regions.shape[1:]))


class _PaperTask(PublishedTask):
    batch_size = 1
    validation_batches = 48
    learning_rate = 1e-4


class _MaskTask(_PaperTask):
    @classmethod
    def network(cls, setup: Setup) -> nn.Module:
        return (MaskUNet if setup.printed else MaskNetwork)(setup.width)

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        labels, brain = masks_at(*random_slice(cases, rng, tumor_only=True, most=setup.slices))
        regions = nested_regions(labels.numpy())
        i, j = window_at(np.argwhere(regions[0]).mean(0), setup.crop)
        masks, target = cls.pair(circles_of(regions), torch.from_numpy(regions), brain)
        return {"masks": masks[:, i, j, 0].float(), "target": target[:, i, j, 0].float()}

    @staticmethod
    @abstractmethod
    def pair(circles: torch.Tensor, regions: torch.Tensor, brain: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The network's input and its target."""

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        return (torch.rand(size // 16, 2, setup.crop, setup.crop),)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """Equations 4 and 5."""
        result = self.mixed(network)(channels_last(batch["masks"])).float()
        return {"pixel": F.l1_loss(result, batch["target"])}, result


class BinaryTask(_MaskTask):
    name = "binary"

    @staticmethod
    def pair(circles: torch.Tensor, regions: torch.Tensor, brain: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.stack([circles[0], brain]), regions[:1]


class GradeTask(_MaskTask):
    name = "grade"

    @staticmethod
    def pair(circles: torch.Tensor, regions: torch.Tensor, brain: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.cat([grades(circles), regions[:1]]), grades(regions)


class InpaintTask(_PaperTask, AdversarialTask):
    name = "inpaint"

    def __init__(self, device: torch.device, setup: TaskSetup) -> None:
        super().__init__(device, setup)
        self.content = None if "content" in setup.without else ContentFeatures(setup.content_weights).to(device)
        if "adversarial" not in setup.without:
            self.add_discriminator(InpaintDiscriminator(setup.width), self.rate())

    @classmethod
    def network(cls, setup: Setup) -> nn.Module:
        return InpaintNetwork(setup.width, PRINTED_BLOCKS if setup.printed else BLOCKS)

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        case, index = random_slice(cases, rng, tumor_only=True, most=setup.slices)
        labels, brain = masks_at(case, index)
        regions = torch.from_numpy(nested_regions(labels.numpy()))
        windows = windows_over(regions[0, ..., 0], setup.crop)
        i, j = windows[rng.integers(len(windows))]
        example = {"target": images_at(case, index, brain)[:, i, j], "grades": grades(regions)[:, i, j, 0]}
        # VGG costs more than the network that it teaches, so it looks at a quarter of the crop, on the tumor.
        side = setup.crop // 2
        corner = np.clip(rng.choice(np.argwhere(example["grades"][0].numpy())) - side // 2, 0, setup.crop - side)
        example["window"] = torch.from_numpy(corner[:, None] + np.arange(side))
        return example

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        return tuple(torch.rand(size // 16, each, setup.crop, setup.crop) for each in (4, 1))

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        """Each is summed over channels, on images from 0 to 1, and taken per pixel of tumor."""
        target, tumor, losses = batch["target"], batch["grades"] > 0, {}
        inputs = [target * ~tumor, batch["grades"]]
        result = torch.where(tumor, self.mixed(network)(*map(channels_last, inputs)).float(), target)
        fake, real = ((images - LOWEST) / (HIGHEST - LOWEST) * tumor for images in (result, target))
        # With neither loss, equation 6 still shows how training goes.
        if "pixel" not in self.setup.without or (self.content is None and not network.training):
            losses["pixel"] = (fake - real).abs().sum() / tumor.sum()  # Equation 6.
        if self.content is not None:
            fakes, reals = (self.mixed(self.content)(_within(images, batch["window"])) for images in (fake, real))
            seen = _within(tumor, batch["window"])
            # Equation 7.
            losses["content"] = _CONTENT_WEIGHT * (fakes[1] - reals[1]).abs().sum(dtype=torch.float32) / seen.sum()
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
        score = self.mixed(discriminator)(evidence["fake"]).float()
        return {"adversarial": _ADVERSARIAL_WEIGHT * F.softplus(-score).mean()}


def _within(images: torch.Tensor, window: torch.Tensor) -> torch.Tensor:
    """window: (batch, 2, size), the rows and the columns of each image."""
    return images.take_along_dim(window[:, None, 0, :, None], 2).take_along_dim(window[:, None, 1, None], 3)
