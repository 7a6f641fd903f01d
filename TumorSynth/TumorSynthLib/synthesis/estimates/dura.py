"""The venous sinuses, the falx and the tentorium, as shares of blood on a T1c."""

import torch
import torch.nn.functional as F

from ...compute.filters import blur, blur_within, smooth_noise
from ...compute.noise import drawn_noise
from ...compute.randomness import stream
from ...domain.regions import LOBES, REGIONS
from ...models.atlas import Atlas
from ...scans.anatomy import Anatomy
from ...scans.regions.compartments import compartments_of

_SHEET_SHARE, _SINUS_SHARE = 0.2, 0.75
_SEARCH_VOXELS = 6


def sinuses_and_falx(excess: torch.Tensor, near_brain: torch.Tensor) -> torch.Tensor:
    """From the signal that the network adds to the tissues' own.

    It makes the falx as bright as a sinus, which is thicker or lies at the surface, where `near_brain` falls below 1.
    """
    thick = ((excess.roll(2, 0).minimum(excess.roll(-2, 0)) - 0.05) * 4).clamp_(0, 1)
    sinus = (2.5 * blur(thick.maximum((1 - near_brain) * 5 * (excess > 0.1)), 1.3)).clamp_max_(1)
    return (excess * (_SHEET_SHARE + (_SINUS_SHARE - _SHEET_SHARE) * sinus)).clamp_max_(1)


def tentorium(anatomy: Anatomy, atlas: Atlas) -> torch.Tensor:
    """A sheet in the darkest smooth gap near where the atlas has the lobes rest on the cerebellum."""
    coarse = anatomy.grid.coarsened(4)
    shares = compartments_of(anatomy, atlas).shares_on(coarse)
    lobes, cerebellum = shares[: len(LOBES)].sum(0), shares[REGIONS.index("cerebellum")]
    contact = cerebellum * lobes.roll(-1, 2)
    # From here on, one value for each upright column of voxels.
    columns = torch.stack([contact, contact * (4 * torch.arange(coarse.shape[2]) + 3.5)]).sum(3)
    weight, height = F.interpolate(columns[None], scale_factor=4, mode="bilinear")[0, ..., None]
    weight, height = blur(weight, 2), blur(height, 2)
    height, present = height / weight.clamp_min(1e-6), ((weight - 0.25) * 4).clamp(0, 1)
    offsets = torch.arange(-_SEARCH_VOXELS, _SEARCH_VOXELS + 1)
    for sigma in (5, 2):
        near = (height.round().long() + offsets).clamp(0, anatomy.grid.shape[2] - 1)
        tissue = anatomy.tissue.gather(2, near).where(anatomy.brain.gather(2, near), 0.3)
        cost = blur(tissue, (sigma, sigma, 0.5)) + 0.05 * (offsets / sigma) ** 2
        height = blur_within((torch.softmax(-40 * cost, 2) * near).sum(2, keepdim=True), present + 1e-3, 1.5)
    slope = torch.stack(torch.gradient(height[..., 0])).square().sum(0)
    across = (torch.arange(anatomy.grid.shape[2]) - height).square_() / (1 + slope[..., None]).clamp_max(5)
    sheet = (1 - across / 1.6).clamp_min_(0) * ((0.7 - anatomy.tissue) * 5).clamp_(0, 1)
    # Veins run in it, so it is bright in patches.
    patches = smooth_noise(drawn_noise(stream(0, "tentorium")), height.shape, 3)
    return sheet.mul_(_SHEET_SHARE * (1.15 + 0.45 * patches).clamp_min(0.3) * present)
