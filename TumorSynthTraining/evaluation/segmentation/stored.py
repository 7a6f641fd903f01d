"""Cases as the segmenter reads them: at 2 mm, four z-scored contrasts and each region's share of every voxel."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from TumorSynthLib import Result, Volume
from TumorSynthLib.compute.resampling import resample, resample_volume
from TumorSynthLib.compute.tensors import to_tensor
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.labels import scored_regions
from TumorSynthLib.domain.volume import bounding_box

from ...data.cache import write_case

SPACING_MM = 2
IMAGES, TARGETS = np.s_[: len(CONTRASTS)], np.s_[len(CONTRASTS) :]
_POINTS = 64


@dataclass(frozen=True)
class Places:
    """Some voxels of the brain, and then of each region that the case has, to center patches on."""

    places: list[list[list[int]]]


def store(folder: Path, images: Iterable[Volume], brain: Volume, labels: Volume, scored: bool = False) -> None:
    """brain: a mask on the labels' grid. scored: also keeps the labels as they are.

    The scale comes from the whole brain, tumor included, so that it tells nothing of the labels.
    """
    brain, labels = brain.canonical(), labels.canonical()
    box = bounding_box(mask := (brain.array > 0) | (labels.array > 0))
    labels, inside = labels.part(box), to_tensor(mask[box])
    fine, step = labels.grid, SPACING_MM / labels.grid.spacing_mm
    coarse = fine.lattice((step - 1) / 2, np.ceil(np.round(fine.shape / step, 2)), step)
    weight, channels = resample(inside, fine, coarse), []
    for image in images:
        mean = resample(resample_volume(image, fine) * inside, fine, coarse) / weight.clamp_min(1e-3)
        values = mean[weight > 0.5]
        channels.append((mean - values.mean()) / values.std() * (weight > 0.5))
    shares = resample(to_tensor(scored_regions(labels.array)), fine, coarse)
    voxels, rng = [np.argwhere(each.numpy() > 0.5) for each in (weight, *shares)], np.random.default_rng(0)
    arrays = {"stack": (torch.stack([*channels, *shares]).half().numpy(), coarse)}
    write_case(
        folder,
        arrays | ({"labels": (labels.array, fine)} if scored else {}),
        Places([rng.choice(each, _POINTS).tolist() for each in voxels if len(each)]),
    )


def store_result(folder: Path, result: Result, scored: bool = False) -> None:
    brain = Volume(result.scan.brain_on_reference(), result.labels.affine)
    store(folder, result.volumes.values(), brain, result.labels, scored)
