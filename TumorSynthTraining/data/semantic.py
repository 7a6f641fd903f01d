"""Mok and Chung's semantic label maps (section 3.4), from which CB-GAN and pix2pix make whole scans."""

from collections.abc import Collection

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage

from TumorSynthLib.compute.filters import smooth_noise
from TumorSynthLib.compute.noise import tabled_noise
from TumorSynthLib.domain.labels import CAVITY, EDEMA, ENHANCING, NECROSIS, NON_ENHANCING
from TumorSynthLib.domain.volume import RAS, Grid, bounding_box
from TumorSynthLib.methods.paper.slices import HIGHEST, LOWEST

_BRAIN = 5
_NUMBERS = {NECROSIS: 1, EDEMA: 2, NON_ENHANCING: 3, ENHANCING: 4, CAVITY: 1}
_TISSUE_CLASSES = 5  # CSF, gray matter, white matter, and the mixtures between them.
_SMOOTHNESS_VOXELS = 10


def class_count(departures: Collection[str]) -> int:
    return _BRAIN + (_TISSUE_CLASSES if "tissues" in departures else 1)


def semantic_map(labels: torch.Tensor, brain: torch.Tensor, tissue: torch.Tensor | None = None) -> torch.Tensor:
    """The paper's numbers: 0 outside the brain, 1 to 4 in the tumor, 5 in the rest.

    With a tissue map the rest is 5 for CSF, up to 9 for white matter.
    """
    semantic = torch.tensor([_BRAIN, *(_NUMBERS[label] for label in range(1, 6))], dtype=torch.uint8)[labels.long()]
    if tissue is not None:
        semantic += (tissue * (_TISSUE_CLASSES - 1)).round().byte() * (labels == 0)
    return semantic * brain


def one_hot_classes(semantic: torch.Tensor, classes: int) -> torch.Tensor:
    """From (batch, row, column) to (batch, class, row, column), with the classes last in memory."""
    return F.one_hot(semantic.long(), classes).float().movedim(-1, 1)


def deformed(labels: torch.Tensor, sd_voxels: float, rng: np.random.Generator) -> torch.Tensor:
    """An elastic deformation of (i, j, k) labels by smooth Gaussian offsets. A single slice stays in its plane."""
    array = labels.numpy()
    if not array.any():
        return labels
    box = Grid(array.shape, RAS.affine).box_covering(RAS.part(bounding_box(array)), margin=round(3 * sd_voxels))
    offsets = smooth_noise(tabled_noise(rng), (3, *array[box].shape), _SMOOTHNESS_VOXELS).numpy()
    moved = np.zeros_like(array)
    moved[box] = ndimage.map_coordinates(
        array[box], np.indices(array[box].shape) + sd_voxels * offsets, order=0, mode="nearest"
    )
    return torch.from_numpy(moved)


def to_unit_range(standardized: torch.Tensor) -> torch.Tensor:
    """Onto the -1 to 1 that a generator's last tanh reaches."""
    return (standardized - LOWEST) * (2 / (HIGHEST - LOWEST)) - 1


def from_unit_range(images: torch.Tensor) -> torch.Tensor:
    return (images + 1) * ((HIGHEST - LOWEST) / 2) + LOWEST
