"""A swollen brain squeezes the fluid out of its sulci. They are too thin for the displacement to close them."""

from collections.abc import Sequence

import torch

from ...compute.filters import blur
from ...compute.resampling import resample, resample_volume
from ...compute.tensors import kept_on, to_array, to_tensor
from ...domain.volume import Volume, bounding_box
from ...scans.anatomy import Anatomy
from ...scans.barriers import is_open
from ..method import Change
from .shading import CSF_LEVELS, Shading

_SIGMA_CELLS = 2.2
# The tumor's share of the neighborhood at which sulci start to close, and are closed.
_BEGINS, _ENDS = 0.03, 0.22
_MOST = 0.85  # A faint line stays.


def effacement(
    anatomy: Anatomy,
    shading: Shading,
    foci: Sequence[tuple[Volume, torch.Tensor]],
    strength: float,
    device: torch.device,
) -> Change | None:
    """foci: each one's labels, and the ground that it grows on."""
    cells = anatomy.medium.grid
    near = [blur(resample_volume(Volume(labels.array > 0, labels.affine), cells), _SIGMA_CELLS) for labels, _ in foci]
    closing = (strength * torch.stack(near) - _BEGINS).div_(_ENDS - _BEGINS).clamp_(0, 1)
    if not closing.any():
        return None
    grid = anatomy.grid.part(anatomy.grid.box_covering(cells.part(bounding_box(to_array(closing.any(0)))), margin=4))
    weight = torch.zeros(grid.shape, device=device)
    for each, (_, ground) in zip(closing.to(device), foci, strict=True):
        opened = blur(is_open(resample(kept_on(ground, device), anatomy.grid, grid)).float(), 1)
        weight = weight.maximum(resample(each, cells, grid) * (2.5 * opened - 1).clamp_(0, 1))
    toward = (to_tensor(CSF_LEVELS).sign() * anatomy.present).to(device).view(-1, 1, 1, 1)
    images = resample(kept_on(anatomy.images, device), anatomy.grid, grid)
    fluid = shading.edge_on(grid, device).sub_(images).mul_(-toward).clamp_min_(0).mul_(weight)
    where = fluid.amax(0) > 0
    return Change(grid, fluid.mul_(-_MOST * toward), where)
