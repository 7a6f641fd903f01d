"""The ventricles, where no vessel runs, and the choroid plexus and deep veins that lie in and between them."""

import torch
from scipy import ndimage

from ...compute.filters import blur
from ...compute.resampling import resample
from ...compute.tensors import to_array, to_tensor
from ...domain.volume import bounding_box
from ...scans.anatomy import Anatomy

_DEEP_MM, _ASIDE_MM = 21, 35  # The insula is deep too, but lies farther from the midline.


def deep_fluid(anatomy: Anatomy, solid: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A generous mask of the ventricles, and the share of each voxel that enhances in and near them.

    solid: 0 in the purest fluid and 1 in gray matter. It shows what is too faint for the tissue map.
    """
    brain = to_array(anatomy.brain[::4, ::4, ::4])
    coarse = anatomy.grid.lattice(0, brain.shape, 4)
    depth = to_tensor(ndimage.distance_transform_edt(brain, coarse.spacing_mm))
    deep = (depth > _DEEP_MM) & (anatomy.midline.offsets_on(coarse).abs() < _ASIDE_MM)
    if not deep.any():
        return torch.zeros_like(anatomy.brain), torch.zeros(anatomy.grid.shape)
    grid = anatomy.grid.part(anatomy.grid.box_covering(coarse.around(bounding_box(to_array(deep)), 1)))
    tissue, deep = resample(anatomy.tissue, anatomy.grid, grid), resample(deep.float(), coarse, grid)
    fluid, white = (1 - 2 * tissue).clamp_min(0), (2 * tissue - 1).clamp_min(0)
    # The fissures and cisterns have vessels, and walls of cortex.
    walled = (deep > 0.5) & (blur(white, 3.5) > 0.29 * blur(1 - fluid, 3.5))
    near = blur((walled & (blur(fluid, 1) > 0.65)).float(), 2.5)
    # Without contrast agent the plexus and the veins are gray strands in fluid, thinner than any gyrus.
    solid = blur(resample(solid, anatomy.grid, grid), 0.5)
    strands = ((solid - _opened(solid) - 0.05) * 7).clamp_(0, 1) * ((0.5 - blur(tissue, 1.2)) * 8).clamp_(0, 1)
    # The frontal horns have no plexus, and the septum between them does not enhance.
    front = resample(
        torch.linspace(0, 1, anatomy.grid.shape[1])[:, None].expand(anatomy.grid.shape), anatomy.grid, grid
    )
    plexus = strands * ((near - 0.05) * 12).clamp_(0, 1) * ((0.58 - front) * 30).clamp_(0, 1)
    return resample(near > 0.04, grid, anatomy.grid), resample(plexus, grid, anatomy.grid)


def near_the_base(anatomy: Anatomy) -> torch.Tensor:
    """1 around the brainstem and the midbrain, where the cisterns lie, and 0 from the lateral ventricles up."""
    coarse = anatomy.grid.coarsened(8)
    low = (-(torch.linspace(0, 1, coarse.shape[2]) - 0.5) * 10).clamp_(0, 1)
    middle = ((_ASIDE_MM - anatomy.midline.offsets_on(coarse).abs()) / 15).clamp_(0, 1)
    return resample(low * middle, coarse, anatomy.grid) * anatomy.free


def _opened(image: torch.Tensor) -> torch.Tensor:
    """Without all that is bright and under five voxels wide."""
    for pick in (torch.minimum, torch.maximum):
        for axis in (0, 1, 2, 0, 1, 2):
            image = pick(image, pick(image.roll(1, axis), image.roll(-1, axis)))
    return image
