"""A patient's healthy hemisphere stands in for the anatomy before the tumor."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from TumorSynthLib.compute.filters import blur, blur_within
from TumorSynthLib.compute.tensors import to_array
from TumorSynthLib.scans.anatomy import Anatomy

_MOST_ACROSS = 0.03


@dataclass(frozen=True)
class Mirror:
    """Reflects the first voxel axis about the midline. Whole voxels move, so texture does not blur."""

    twice_midline: int
    tumor_is_right: bool

    @classmethod
    def of(cls, anatomy: Anatomy, tumor: np.ndarray) -> "Mirror":
        # A tilted midline is matched where it passes the tumor.
        center = anatomy.grid.to_ras(np.argwhere(tumor).mean(0))
        offset = anatomy.midline.offset_mm(center)
        foot = anatomy.grid.to_index(center - offset * anatomy.midline.normal)
        return cls(round(2 * foot[0]), bool(offset > 0))

    def opposite(self, tensor: torch.Tensor) -> torch.Tensor:
        size = tensor.shape[-3]
        return tensor.index_select(-3, (self.twice_midline - torch.arange(size)).clamp(0, size - 1))

    def healthy_twice(self, tensor: torch.Tensor) -> torch.Tensor:
        """The healthy hemisphere beside its own reflection."""
        right = 2 * torch.arange(tensor.shape[-3]).view(-1, 1, 1) > self.twice_midline
        return torch.where(right == self.tumor_is_right, self.opposite(tensor), tensor)

    def share_across(self, tumor: torch.Tensor) -> float:
        """How much of the tumor lies in the hemisphere taken as healthy."""
        return float(self.healthy_twice(tumor).sum() / 2 / tumor.sum())


def is_one_sided(share_across: float) -> bool:
    """Whether a tumor keeps so nearly to its hemisphere that the other can serve as a healthy host."""
    return share_across <= _MOST_ACROSS


def fill_gaps(images: torch.Tensor, known: torch.Tensor) -> torch.Tensor:
    """Fills what `known` leaves out with known tissue from nearby, shifted by whole voxels."""
    images = images * known
    for distance in (17, 29, 47):
        for axis in (-3, -2, -1):
            for shift in (distance, -distance):
                gained = known.roll(shift, axis) & ~known
                images = torch.where(gained, images.roll(shift, axis), images)
                known = known | gained
    return images


def without_halo(images: torch.Tensor, tumor: torch.Tensor, brain: torch.Tensor) -> torch.Tensor:
    """Takes the tumor's glow out of the normal tissue next to it, keeping that tissue's own detail.

    A healthy host has no such glow, so the network must learn to paint it.
    """
    distance = torch.from_numpy(ndimage.distance_transform_edt(~to_array(tumor))).float()
    far = brain & (distance > 4) & (distance <= 8)
    normal = blur_within(images.clamp(-0.3, 0.3), far, 6) * (blur(far.float(), 6) > 1e-4)
    # Glow is part of the way toward the tumor's own intensity. Any other difference is anatomy, and stays:
    # edema ends in white matter, which is brighter on T1 than the tissues farther out.
    most = 0.6 * (blur_within(images, tumor, 3) - normal)
    for inner, outer in ((0, 1.1), (1.1, 1.8), (1.8, 2.5), (2.5, 3.3), (3.3, 4)):
        shell = brain & (distance > inner) & (distance <= outer)
        glow = (blur_within(images, shell, 4) - normal).clamp(most.clamp_max(0), most.clamp_min(0))
        images = torch.where(shell, images - glow, images)
    return images
