"""The segmenter: it learns from patches at 2 mm, and is scored on each patient's own voxels."""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import nn

from TumorSynthLib.compute.resampling import resample
from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.labels import scored_regions
from TumorSynthLib.models.manifest import Setup

from ...data.cache import Case
from ...networks.segmenter import SIDE_MULTIPLE, SegmenterNetwork
from ...tasks.task import Batch, Task
from .augmentation import moved_patch, rescanned
from .stored import IMAGES, SPACING_MM, TARGETS, Places

PATCH = 32
SMALLEST_ML = 0.5  # Smaller pieces of a prediction are dropped.
_ON_TUMOR_SHARE = 0.5


class SegmenterTask(Task):
    name = "segmenter"
    network_class = SegmenterNetwork
    batch_size = 3
    validation_batches = 8
    learning_rate = 5e-3
    uses_muon = True
    average_decay = 0.99

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        case = cases[rng.integers(len(cases))]
        brain, *regions = _places(case)
        places = regions[rng.integers(len(regions))] if regions and rng.random() < _ON_TUMOR_SHARE else brain
        center = rng.choice(places) + rng.integers(-PATCH // 4, PATCH // 4 + 1, 3)
        patch = moved_patch(case, center, PATCH, rng)
        return {"image": rescanned(patch[IMAGES], rng), "target": patch[TARGETS]}

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        return (torch.randn(1, len(CONTRASTS), PATCH, PATCH, PATCH),)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        logits, target = self._logits(network, batch["image"]), batch["target"]
        result = logits.sigmoid()
        # With squares, Dice is highest where each voxel's answer is its share of the region.
        both, either = (each.sum((0, 2, 3, 4)) for each in (result * target, result.square() + target.square()))
        return {
            "dice": 1 - ((2 * both + 1) / (either + 1)).mean(),
            "cross entropy": F.binary_cross_entropy_with_logits(logits, target),
        }, result

    @torch.no_grad()
    def segmented(self, case: Case) -> np.ndarray:
        """A mask for each region, on the grid of the case's labels."""
        stack = case.grid("stack")
        grid = stack.around(tuple(slice(0, size) for size in stack.shape), 0, SIDE_MULTIPLE)
        image = case.crop("stack", grid)[IMAGES].to(self.device, torch.float32)
        shares = self._logits(self.average, image[None])[0].sigmoid().cpu()
        pieces, _ = ndimage.label(shares[0].numpy() > 0.5, np.ones((3, 3, 3)))
        large = np.bincount(pieces.ravel()) * SPACING_MM**3 / 1000 >= SMALLEST_ML
        kept = ndimage.maximum_filter(large[pieces] & (pieces > 0), 3)
        found: np.ndarray = (resample(shares * torch.from_numpy(kept), grid, case.grid("labels")) > 0.5).numpy()
        return found

    def counts(self, case: Case) -> list[list[int]]:
        """For each region of a whole case: the voxels in both, in the prediction, and in the reference."""
        pairs = zip(self.segmented(case), scored_regions(case.array("labels")), strict=True)
        return [[int(np.count_nonzero(each)) for each in (found & true, found, true)] for found, true in pairs]

    def _logits(self, network: nn.Module, image: torch.Tensor) -> torch.Tensor:
        return self.mixed(network)(channels_last(image)).float().movedim(-1, 1).contiguous()


@lru_cache(maxsize=4096)
def _places(case: Case) -> np.ndarray:
    return np.array(case.read(Places).places)
