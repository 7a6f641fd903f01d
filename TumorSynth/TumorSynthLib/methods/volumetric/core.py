"""The core and its necrosis. Training builds its inputs and fields with these same functions.

The shape network sees the tissues around the center, noise and the style's form. It gives the lobes of the core and of
the necrosis, and says where to add how much of the finer detail that is drawn on the labels' own grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ...compute.clouds import Clouds, lead, sheet
from ...compute.filters import blur_each
from ...compute.noise import Noise
from ...compute.ranking import in_one_piece, top_without_specks
from ...compute.resampling import resample
from ...compute.tensors import Network, channels_last, to_array, to_tensor
from ...domain.volume import Grid
from ...scans.barriers import is_open
from ..centering import centered, voxel_count
from .site import Site

# The trained network depends on these: other values need new weights.
CELLS, HALF_SIDE_RADII = 32, 1.9
INPUT_CHANNELS, NOISE_CHANNELS, FORM_SIZE = 8, 8, 7
CONTEXT_SIZE = 2 + FORM_SIZE
_LOBE_RADII, _BUMP_MM, _GRIT_MM, _FROND_MM, _PATCH_MM, _SEPTUM_MM = 0.36, 2.4, 0.9, 1.0, 2.0, 3.6
_NODULES, _NODULE_SPREAD, _NODULAR = 5, 0.42, ((-0.8, 1.0), (0.2, 1.0))
_DEPTHS_MM = (1.5, 4.5)
_TYPICAL_RADIUS_MM, _SMALLEST_LEARNED_MM = 18, 5

_SKETCH_DRIFT, _FINAL_DRIFT = 0.17, 0.22  # In radii, from center to centroid. Users are promised a quarter.
_SPECK_MM3 = 15
_PATCHY = (0.3, 0.6, 0.85), (0.08, 0.15, 0.6)  # By the share of the core that is dead.


@dataclass(frozen=True, eq=False)
class Sketch:
    """The network's output on its cube: the core's field and its gains, then the necrosis's field and gains."""

    cube: Grid
    output: torch.Tensor
    radius_mm: float


def shape_inputs(
    site: Site, radii_mm: Sequence[float], form: Sequence[float]
) -> tuple[Grid, torch.Tensor, torch.Tensor]:
    """The cube, and the network's image and context without a batch axis."""
    _, radius, necrosis = radii_mm
    cube = site.cube(CELLS, HALF_SIDE_RADII * radius)
    ground, points, clouds = site.ground_on(cube), site.points_mm(cube) / radius, site.clouds
    distance = points.square().sum(0).sqrt()
    image = [
        torch.lerp(distance, 1 - _nodules(clouds, points)[0], float(np.interp(form[1], *_NODULAR))),
        2 * ground.clamp_min(0) - 1,
        is_open(ground).float(),
        (clouds.direction("long axis", points) ** 2 - 0.6 * clouds.direction("short axis", points) ** 2) / distance,
        clouds.at("form", points, 0.6),
        clouds.at("lobes", points, _LOBE_RADII),
        clouds.at("rim", points, 0.35),
        clouds.direction("thin side", points),
    ]
    share = (necrosis / radius) ** 3
    # Each is about 0 for a typical patient, and varies by about 1.
    sizes = [2 * np.log(max(radius, _SMALLEST_LEARNED_MM) / _TYPICAL_RADIUS_MM), 3 * share - 1.3]
    return cube, torch.stack(image), to_tensor([*sizes, *form])


def bumps(clouds: Clouds, points_mm: torch.Tensor) -> torch.Tensor:
    """The fine detail of a core's surface. The size of a cloud makes round bumps with sharp creases."""
    detail = [clouds.at("bumps", points_mm, _BUMP_MM).abs() - 0.8, clouds.at("grit", points_mm, _GRIT_MM)]
    return 0.55 * torch.stack(detail)


def lumps(clouds: Clouds, points_mm: torch.Tensor, radius_mm: float) -> torch.Tensor:
    """The fine detail of a rim's inner side: fronds, patches and septa."""
    # Noise that changes little along the radius makes fronds that point inward.
    outward = points_mm * (radius_mm / points_mm.square().sum(0).sqrt().clamp_min(1)) ** 0.45
    fronds, patches = clouds.at("fronds", outward, _FROND_MM), clouds.at("patches", points_mm, _PATCH_MM)
    cloud = clouds.at("septa", points_mm, _SEPTUM_MM)
    walls = sheet(radius_mm * _nodules(clouds, points_mm / radius_mm)[1] + 1.1 * patches + 1.2 * cloud, 1.4)
    septa = 0.5 * sheet(_SEPTUM_MM * cloud, 1.4) + (2.2 + 2 * cloud).clamp_min(0) * walls
    return torch.stack([fronds, patches, -septa])


def depths_in(core: torch.Tensor, spacing_mm: torch.Tensor) -> torch.Tensor:
    """(batch, 2, i, j, k) for a batch of masks and spacings: how much core lies near each voxel, at two scales."""
    sigmas = torch.stack([depth / spacing_mm for depth in _DEPTHS_MM], 1)
    return blur_each(torch.stack([core, core], 1), sigmas)


def core_field(output: torch.Tensor, detail: torch.Tensor) -> torch.Tensor:
    """For a batch. The core is where this is highest."""
    return output[:, 0] + (output[:, 1:3] * detail).sum(1)


def necrosis_field(output: torch.Tensor, depths: torch.Tensor, detail: torch.Tensor) -> torch.Tensor:
    """For a batch. Tissue dies away from its blood supply, so this rises with depth."""
    return output[:, 3] + (output[:, 4:] * torch.cat([depths - 1, detail], 1)).sum(1)


def sketched(
    site: Site, network: Network, radii_mm: Sequence[float], form: Sequence[float], noise: Noise
) -> tuple[Sketch, Grid]:
    """The network's output, tilted toward the center, and the box of the lattice that the core needs."""
    radius = max(radii_mm[1], float(site.lattice.spacing_mm.max()))  # A smaller cube could lie between the voxels.
    cube, image, context = shape_inputs(site, (radii_mm[0], radius, radii_mm[2]), form)
    inputs = channels_last(image[None]), channels_last(noise(1, NOISE_CHANNELS, *cube.shape)), context[None]
    output = network(*inputs)[0].float().contiguous()
    within = np.pad(to_array(image[2] > 0)[1:-1, 1:-1, 1:-1], 1)
    tilted = centered(to_array(output[0]), within, cube, site.center_ras, radius, _SKETCH_DRIFT)[1]
    output = torch.cat([to_tensor(tilted)[None].to(site.device), output[1:]])
    return Sketch(cube, output, radii_mm[1]), site.box_for(tilted, within, cube, radius)


def core_regions(site: Site, sketch: Sketch, grid: Grid, necrosis_mm: float, cystic: bool) -> np.ndarray:
    """(2, *grid.shape): the core and the necrosis, each with the volume of its ball."""
    on_grid = resample(torch.cat([torch.ones_like(sketch.output[:1]), sketch.output]), sketch.cube, grid)
    output, points = on_grid[None, 1:], site.points_mm(grid)
    # Interpolation fades to 0 past the cube's outermost cells, which would outrank everything.
    within = to_array(is_open(site.ground_on(grid)) & (on_grid[0] > 0.999))
    field = to_array(core_field(output, bumps(site.clouds, points)[None])[0])
    core, field = centered(field, within, grid, site.center_ras, sketch.radius_mm, _FINAL_DRIFT)
    core = in_one_piece(core, field, voxel_count(sketch.radius_mm, grid), within)
    count = voxel_count(necrosis_mm, grid)
    if not 0 < count < np.count_nonzero(core):
        return np.stack([core, core & (count > 0)])
    inside = to_tensor(core).to(site.device)
    depths = depths_in(inside[None], to_tensor(grid.spacing_mm).to(site.device)[None])
    if cystic:
        dying = _cyst_field(site.clouds, points, inside, depths[0], sketch.radius_mm)
    else:
        dying = necrosis_field(output, depths, lumps(site.clouds, points, sketch.radius_mm)[None])[0]
        # What little enhances in a core gathers in patches, and is not drawn out into a wire.
        patchy = float(np.interp((necrosis_mm / sketch.radius_mm) ** 3, *_PATCHY))
        dying += patchy * site.clouds.at("bare side", points, 0.4 * sketch.radius_mm)
    return np.stack([core, top_without_specks(to_array(dying), count, core, round(_SPECK_MM3 / grid.voxel_mm3))])


def _cyst_field(
    clouds: Clouds, points_mm: torch.Tensor, core: torch.Tensor, depths: torch.Tensor, radius_mm: float
) -> torch.Tensor:
    """A thin wall comes first, and what else enhances is a nodule on it."""
    apex = points_mm.flatten(1)[:, int((clouds.direction("nodule", points_mm) - 1e3 * (1 - core)).argmax())]
    from_apex = (points_mm - 0.8 * apex.view(3, 1, 1, 1)).square().sum(0).sqrt() / radius_mm
    nodule = 0.72 + 0.25 * (from_apex + 0.07 * clouds.at("patches", points_mm, _PATCH_MM))
    wall = depths[0] + 0.15 * depths[1] - 0.1 + 0.025 * clouds.at("wall", points_mm, 4)
    return torch.minimum(wall, nodule + 0.1 * (wall - 1))


def _nodules(clouds: Clouds, points_radii: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A core is several nodules that have grown together, with creases and walls where they meet. See `lead`."""
    return lead(clouds.balls("nodules", points_radii, _NODULES, _NODULE_SPREAD))
