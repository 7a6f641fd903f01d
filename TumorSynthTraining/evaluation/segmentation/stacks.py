"""Cases as the segmenter reads them: axial slices of four z-scored contrasts and the labels."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from TumorSynthLib import Result
from TumorSynthLib.compute.ranking import trimmed
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthLib.domain.volume import RAS, bounding_box

from ...data.cache import Case, write_case
from ...data.prepare_case import labels_on

CROP = 128
_MULTIPLE = 16


@dataclass(frozen=True)
class StackFacts:
    tumor_slices: list[int]


def write_stack(folder: Path, images: torch.Tensor, brain: torch.Tensor, labels: torch.Tensor) -> None:
    """The scale comes from the whole brain, tumor included, so that it tells nothing of the labels."""
    box = bounding_box((brain | (labels > 0)).numpy())
    images, brain, labels = images[:, *box], brain[box], labels[box]
    sampled = images[:, ::2, ::2, ::2][:, brain[::2, ::2, ::2]]
    room = [max(CROP - size, -size % _MULTIPLE) for size in labels.shape[:2]]
    (i, j, k), (left, back) = labels.shape, (more // 2 for more in room)
    stack = torch.zeros(k, 5, j + room[1], i + room[0], dtype=torch.float16)
    inside = stack[:, :, back : back + j, left : left + i].permute(1, 3, 2, 0)
    for channel, (image, values) in enumerate(zip(images, sampled, strict=True)):
        inside[channel] = (image - values.mean()).div_(values.std()).mul_(brain)
    inside[4] = labels
    facts = StackFacts(np.flatnonzero(labels.numpy().any((0, 1))).tolist())
    write_case(folder, {"stack": (stack.numpy().T, RAS)}, facts)


def write_result(folder: Path, result: Result) -> None:
    anatomy = result.scan.anatomy
    images = torch.stack([resample_volume(volume, anatomy.grid) for volume in result.volumes.values()])
    write_stack(folder, images, anatomy.brain, labels_on(trimmed(result.labels), anatomy.grid))


@lru_cache(maxsize=200)  # Each holds a file open.
def stack_of(case: Case) -> np.ndarray:
    """(slice, 5, row, column), with left and right along the columns."""
    return np.asarray(case.array("stack")).T


@lru_cache(maxsize=4096)
def tumor_slices(case: Case) -> list[int]:
    return case.read(StackFacts).tumor_slices
