"""The segmenter: MONAI's U-Net on axial slices, as in Kim et al., scored per patient in 3D."""

import numpy as np
import torch
import torch.nn.functional as F
from monai.losses import DiceLoss
from monai.networks.nets import UNet
from torch import nn

from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.domain.labels import EDEMA, ENHANCING
from TumorSynthLib.models.manifest import Setup

from ...data.cache import Case
from ...tasks.task import Batch, Task
from .stacks import CROP, stack_of, tumor_slices

_TUMOR_SLICE_SHARE = 0.5
_AUGMENTED_SHARE = 0.6  # As many transformed slices to each original as the other arms add.
_MOST_DEGREES = 15
_SLICES_PER_PASS = 32


class _Logits(nn.Module):
    """Starts out finding little tumor, which is nearly right, and can grow sure within a short run."""

    def forward(self, output: torch.Tensor) -> torch.Tensor:
        return 3 * output - 5


def scored_regions(labels: torch.Tensor) -> torch.Tensor:
    """(batch, 1, ...) labels as (batch, 3, ...): whole tumor, core, enhancing tumor."""
    return torch.cat([labels > 0, (labels > 0) & (labels != EDEMA), labels == ENHANCING], 1)


class SegmenterTask(Task):
    name = "segmenter"
    batch_size = 16
    validation_batches = 8
    learning_rate = 3e-3
    average_decay = 0.99

    @classmethod
    def network(cls, setup: Setup) -> nn.Module:
        widths = [setup.width * factor for factor in (2, 4, 6, 8)]
        # Blocks of four pixels go in and come out as channels: nothing is lost, and a step takes half the time.
        unet = UNet(2, 4 * 4, 4 * 3, widths, [2] * 3, num_res_units=2, act="leakyrelu", norm="batch")
        return nn.Sequential(nn.PixelUnshuffle(2), unet, nn.PixelShuffle(2), _Logits())

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        case = cases[rng.integers(len(cases))]
        stack, marked = stack_of(case), tumor_slices(case)
        on_tumor, *place = rng.random(4)
        chosen = marked if marked and on_tumor < _TUMOR_SLICE_SHARE else range(len(stack))
        rooms = (len(chosen), stack.shape[2] - CROP + 1, stack.shape[3] - CROP + 1)
        index, row, column = (int(share * room) for share, room in zip(place, rooms, strict=True))
        return {"slice": torch.from_numpy(stack[chosen[index], :, row : row + CROP, column : column + CROP].copy())}

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        return (torch.randn(1, 4, CROP, CROP),)

    def prepared(self, batch: Batch) -> Batch:
        return {"image": batch["slice"][:, :4].float(), "target": scored_regions(batch["slice"][:, 4:]).float()}

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        logits = self.mixed(network)(channels_last(batch["image"])).float().contiguous()
        result = logits.sigmoid()
        return {
            "dice": DiceLoss(batch=True, smooth_nr=1, smooth_dr=1)(result, batch["target"]),
            "cross entropy": F.binary_cross_entropy_with_logits(logits, batch["target"]),
        }, result

    @torch.no_grad()
    def counts(self, case: Case) -> list[list[int]]:
        """For each region of a whole case: the voxels in both, in the prediction, and in the reference."""
        total = torch.zeros(3, 3, dtype=torch.int64, device=self.device)
        for slices in torch.from_numpy(stack_of(case).copy()).to(self.device).split(_SLICES_PER_PASS):
            found = self.mixed(self.average)(channels_last(slices[:, :4].float())) > 0
            true = scored_regions(slices[:, 4:])
            total += torch.stack([each.sum((0, 2, 3)) for each in (found & true, found, true)], 1)
        counts: list[list[int]] = total.tolist()
        return counts


class AugmentingSegmenterTask(SegmenterTask):
    """With conventional augmentation, drawn anew for each slice: a flip, a rotation, and each contrast's brightness."""

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        changes = rng.uniform(-1, 1, 10).astype(np.float32) * (rng.random() < _AUGMENTED_SHARE)
        return super().example(setup, cases, rng) | {"changes": torch.from_numpy(changes)}

    def prepared(self, batch: Batch) -> Batch:
        side, turn, gain, offset = batch["changes"].split([1, 1, 4, 4], 1)
        flip, angle = torch.where(side < 0, -1.0, 1.0), torch.deg2rad(_MOST_DEGREES * turn)
        cos, sin = angle.cos(), angle.sin()
        matrices = torch.cat([flip * cos, -sin, 0 * sin, flip * sin, cos, 0 * sin], 1).view(-1, 2, 3)
        image, target = super().prepared(batch).values()
        image = image * (1 + 0.2 * gain[..., None, None]) + 0.2 * offset[..., None, None] * (image != 0)
        grid = F.affine_grid(matrices, list(image.shape), align_corners=False)
        image, target = (F.grid_sample(each, grid, align_corners=False) for each in (image, target))
        return {"image": image, "target": target.round()}
