"""From labels to a draft of the tumor in all contrasts. Training builds its inputs with these same functions.

Each region has one map of its main variation, which the style's palette turns into all four contrasts. So a wall, a
cyst or a septum can be traced in each of them.
"""

from dataclasses import dataclass

import torch

from ...compute.clouds import Clouds
from ...compute.filters import blur, soft_clip
from ...compute.randomness import stream
from ...compute.tensors import flat_indices, voxels_at
from ...domain.contrasts import CONTRASTS
from .core_tissues import core_tissues
from .edema import soaking
from .palette import Palette, shaded
from .shading import Shading

_SPARED_GRAY = 0.65
_T1C = CONTRASTS.index("t1c")


@dataclass(frozen=True, eq=False)
class Host:
    """What lies under a tumor, on the box that is painted.

    images, white: each contrast, and its white matter nearby. tissue: see `tissue_map`.
    """

    images: torch.Tensor
    white: torch.Tensor
    tissue: torch.Tensor
    shading: Shading


def depths(regions: torch.Tensor) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """For necrosis, edema and enhancing tumor: how much of that region is near each voxel, and how much core."""
    whole, core, necrosis = blur(regions, 3)
    return [(necrosis, core), (whole, core), (blur(regions[1] - regions[2], 1.3), core)]


def draft(regions: torch.Tensor, host: Host, palette: Palette) -> tuple[torch.Tensor, torch.Tensor]:
    """How much of each voxel the tumor covers, and by how much that makes each contrast differ from white matter.

    regions: the shares of whole tumor, core and necrosis.
    """
    shape, clouds, rng = regions.shape[1:], Clouds(palette.seed), stream(palette.seed, "draft")
    # Steepening a blur makes a border sharp, without the steps of its voxels.
    near, crisp = depths(regions), blur(regions, 1).mul_(2.4).sub_(0.7).clamp_(0, 1).lerp_(regions, 0.1)
    whiteness = soaking(host.tissue)
    # Edema fades out through deep white matter, and stops short at the cortex.
    large, infiltrates = near[1][0].max() ** 8, palette.kind == "non-enhancing"  # Near 0 under a radius of 5 mm.
    fading = (near[1][0] * 1.5 - 0.2).clamp(0, 1)
    cover = torch.lerp(crisp[0], fading, rng.uniform(0.1, 0.7) * large * whiteness)
    # Gray matter takes up little water, so it still shows between the fingers. Sulci close.
    gray = (1 - whiteness) * (4 * host.tissue - 0.6).clamp(0.5, 1)
    cover = (cover * (1 - _SPARED_GRAY * large * (0.6 if infiltrates else 1) * gray)).maximum(crisp[1])
    index = flat_indices(cover > 0.004)

    def at(values: torch.Tensor) -> torch.Tensor:
        return values.flatten(-3).index_select(-1, index)

    points = voxels_at(index, shape)
    whole, core, necrosis = at(regions)
    near_at, tissue = [(at(own), at(of_core)) for own, of_core in near], at(whiteness)
    gain = host.shading.gain(at(host.white))

    # Water parts the fibers, which fan out from the tumor.
    from_middle = points - points @ (core + 0.05 * whole)[:, None] / (core + 0.05 * whole).sum().clamp_min(1e-3)
    fanned = from_middle * (25 / from_middle.square().sum(0).sqrt().clamp_min(4)) ** 0.8
    water = 0.35 * clouds.at("water", points, 6, 1.8) + 0.12 * clouds.at("fibers", fanned, 1.0, 1.6)
    wetness = water + 2.2 * tissue
    values = shaded(palette, 1, whole - core, near_at[1], wetness, 0.5 * clouds.at("cells", points, 7))
    # The host's own sulci and vessels show through.
    showing = soft_clip(at(host.images) - at(blur(host.images, 1.3)), 0.5) / gain
    # Edema keeps to white matter, whose own brightness would else add to its level.
    showing -= showing @ (whole - core)[:, None] / (whole - core).sum().clamp_min(1) * large * tissue
    # A small tumor spares no cortex, and adds to it.
    showing += 0.7 * (1 - large) * soft_clip(at(host.images) - at(host.white), 0.5) / gain

    border = at(blur(regions[1], 1.2))
    solid = border if infiltrates else at(crisp[1])
    inner = flat_indices(border > 0.01)
    if len(inner):
        parts = (at(crisp[2]), solid.clamp_min(1e-3), border, core, necrosis, tissue, points)
        inside, lines = core_tissues(
            palette, [tuple(each[inner] for each in pair) for pair in near_at], *(p[..., inner] for p in parts)
        )
        # Only enhancement ends sharply all around. In other contrasts the core mostly blends into the edema.
        blending = torch.sigmoid(2.5 * clouds.at("blending", points[:, inner], 6) - 1.5)
        share = torch.lerp(
            solid[inner], (2.2 * near_at[1][1][inner] - 0.5).clamp(0, 1) * border[inner] ** 0.3, blending
        )
        share = share.repeat(len(values), 1)
        share[_T1C] = solid[inner]
        values[:, inner] = torch.lerp(values[:, inner], inside, share) + lines
    living = 1 - solid * (0.3 if infiltrates else 1)
    values = palette.prominence * values + living * showing
    values = values.maximum(palette.darkest[:, None].to(values))
    change = torch.zeros_like(host.images)
    change.flatten(1).scatter_(1, index.expand_as(values), values * gain * at(cover))
    return cover, change
