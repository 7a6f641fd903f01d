"""The ground that a tumor grows on. It has a cortex for edema to spare, and its sulci close."""

import numpy as np
import torch
import torch.nn.functional as F
from torch.utils.weak import WeakIdKeyDictionary

from ...compute.filters import blur, blur_within
from ...compute.tensors import to_array, to_tensor
from ...domain.contrasts import CONTRASTS
from ...scans.anatomy import Anatomy
from ...scans.barriers import is_open
from ...scans.tissue import CSF, CSF_BELOW, GRAY, WHITE

_SIGMA_VOXELS, _EDGE = 1.5, 0.1  # Together they close a gap of up to about 4 mm.
_WHITE_OVER_GRAY = {"flair": -0.4, "t1": 1.0, "t1c": 0.15, "t2": -1.0}
_WHITE_SHARE, _SHADING_CELLS = 0.4, 6
_EVERY = np.s_[1::4, 1::4, 1::4]

_kept = WeakIdKeyDictionary()  # What is made of a map is made once, and lives as long as the map.


def tissue_of(anatomy: Anatomy) -> torch.Tensor:
    """`Anatomy.tissue`, with the border between gray and white matter drawn where white matter gets its usual share.

    Where their contrast is low, clustering takes the cortex for white, and spends its middle class on edges of sulci.
    """
    if (tissue := anatomy.tissue) not in _kept:
        contrasts = [name for name in anatomy.measured if name not in anatomy.coverage] or anatomy.measured
        weights = to_tensor([_WHITE_OVER_GRAY[name] * (name in contrasts) for name in CONTRASTS])
        score = blur(torch.tensordot(weights, anatomy.images, 1), 0.6)
        solid = anatomy.healthy[_EVERY] & (tissue[_EVERY] > CSF_BELOW)
        white = clearly = solid & (tissue[_EVERY] > GRAY)
        share = min(_WHITE_SHARE * float(solid.sum() / clearly.sum()), 0.8)
        for _ in range(4):
            shading = blur_within(score[_EVERY], white, _SHADING_CELLS)
            even = score[_EVERY] - shading
            border, typical = np.quantile(to_array(even[clearly]), [1 - share, 1 - share / 2]).tolist()
            white = clearly & (even >= border)
        score -= F.interpolate(shading[None, None], scale_factor=4, mode="trilinear")[0, 0] + border
        whiteness = score.div_(0.5 * (typical - border) + 1e-6).sigmoid_().masked_fill_(~anatomy.healthy, 1)
        _kept[tissue] = torch.where(tissue > GRAY, whiteness.mul_(WHITE - GRAY).add_(GRAY), tissue)
    return torch.as_tensor(_kept[tissue])


def ground_of(anatomy: Anatomy, ground: torch.Tensor) -> torch.Tensor:
    """One of the scan's ground maps, with `tissue_of` it, and `with_sulci_closed`."""
    if ground not in _kept:
        _kept[ground] = with_sulci_closed(torch.where(ground > GRAY, tissue_of(anatomy), ground))
    return torch.as_tensor(_kept[ground])


def with_sulci_closed(ground: torch.Tensor) -> torch.Tensor:
    """A ground map whose narrow gaps are open, as CSF. Ventricles, cisterns and dura stay."""
    opened = is_open(ground)
    closed = blur((blur(opened.float(), _SIGMA_VOXELS) > _EDGE).float(), _SIGMA_VOXELS) > 1 - _EDGE
    return ground.masked_fill(closed & ~opened, CSF)
