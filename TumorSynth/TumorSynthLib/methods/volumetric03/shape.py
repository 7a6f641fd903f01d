"""From circles to labels.

The shape network works in a cube of fixed size that spans twice the outer radius each way, so its
cost is the same for every tumor, and a seed's shape scales smoothly while a radius is dragged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike

from ...compute.filters import blur, smooth_noise
from ...compute.noise import Noise
from ...compute.ranking import top, top_connected
from ...compute.resampling import resample
from ...compute.tensors import Network, channels_last, kept_on, to_array, to_tensor
from ...domain.labels import labels_of
from ...domain.tumor import Tumor
from ...domain.volume import Grid, Volume, bounding_box
from ...scans.barriers import is_open
from ...scans.tissue import WHITE_ABOVE
from ..centering import centered, voxel_count

# The trained network depends on these: other values need new weights.
CELLS = 64
CELLS_PER_RADIUS = 16
NOISE_SIGMAS = (1.0, 2.2, 5.0)  # In the network's cells: bumps, lobes and the overall form.
ROUGHNESS_MM = 1.4  # The size of the finest detail in a rater's outline.
RIM_MM = 2.0
_SMALLEST_LEARNED_MM = 14  # Labeled tumors under this radius are too few, so smaller ones are shaped like those.
_TYPICAL_RADIUS_MM = 27

_SPARE_VOLUME = 1.25  # The final box holds a sketch this much larger, since fine detail moves the outline.
_SKETCH_DRIFT, _FINAL_DRIFT = 0.24, 0.3  # In outer radii, from center to centroid. Users are promised a third.


@dataclass(frozen=True)
class Shaper:
    """What one tumor's shape is made from, all on one device. `ground_on` gives the ground map on any grid."""

    network: Network
    ground_on: Callable[[Grid], torch.Tensor]
    noise: Noise
    fine_noise: Noise
    lean: torch.Tensor


def shape_grid(axes: Grid, center_ras: np.ndarray, radius_mm: float) -> Grid:
    """The cube around a tumor, along the axes of `axes`."""
    step = radius_mm / CELLS_PER_RADIUS / axes.spacing_mm
    return axes.lattice(axes.to_index(center_ras) - step * (CELLS - 1) / 2, CELLS, step)


@cache
def positions(size: int) -> torch.Tensor:
    """(3, size, size, size): the cube's voxels from its center, in outer radii."""
    line = (torch.arange(size) - (size - 1) / 2) * CELLS / CELLS_PER_RADIUS / size
    return torch.stack(torch.meshgrid(line, line, line, indexing="ij"))


def shape_inputs(ground: torch.Tensor, radii_mm: tuple[float, ...], noise: Noise) -> tuple[torch.Tensor, torch.Tensor]:
    """The network's image, at half the cube's resolution, and its context, without a batch axis."""
    size = CELLS // 2
    anatomy = F.avg_pool3d(torch.stack([2 * ground.clamp_min(0) - 1, is_open(ground).float()]), 2)
    scales = [smooth_noise(noise, (3, size, size, size), sigma) for sigma in NOISE_SIGMAS]
    outer, core, necrosis = radii_mm
    # Each of the three is about 0 for a typical patient, and varies by about 1.
    context = [
        2 * np.log(max(outer, _SMALLEST_LEARNED_MM) / _TYPICAL_RADIUS_MM),
        3 * core / outer - 2,
        3 * necrosis / outer - 1.2,
    ]
    distance = kept_on(positions(size), ground.device).square().sum(0, keepdim=True).sqrt()
    return torch.cat([distance, anatomy, *scales]), to_tensor(context)


def leaning(output: torch.Tensor, lean: torch.Tensor) -> torch.Tensor:
    """The network's output, with a slope added to the two inner fields. `lean` is (..., field, axis).

    The core's draws it to one side and leaves bulk edema on the other, which local noise does too seldom.
    Where the necrosis's differs from it, the rim is thick on one side, and thin or open on the other.
    """
    slopes = torch.tensordot(lean, kept_on(positions(CELLS // 2), lean.device), 1)
    return torch.cat([output[..., :1, :, :, :], output[..., 1:3, :, :, :] + slopes, output[..., 3:, :, :, :]], -4)


def detailed(output: torch.Tensor, ground: torch.Tensor, roughness: torch.Tensor | float) -> torch.Tensor:
    """The three fields and the rim's gain, from the network's ten channels on the grid of `ground`.

    Detail finer than the network sees comes from the host's tissues and from fine noise; the
    network says how much of each to use, and where.
    """
    smooth, tissue_gain, roughness_gain, rim_gain = output.split(3, -4)
    tissue = ground.clamp_min(0).unsqueeze(-4)
    return torch.cat([smooth + tissue_gain * (tissue - WHITE_ABOVE) + roughness_gain * roughness, rim_gain], -4)


def necrosis_field(fields: torch.Tensor, core: torch.Tensor, spacing_mm: ArrayLike) -> torch.Tensor:
    """Tissue dies away from its blood supply, so the field drops toward the surface of the core."""
    _, _, necrosis, rim_gain = fields.unbind(-4)
    return necrosis + rim_gain * (blur(core, RIM_MM / np.asarray(spacing_mm)) - 1)


def outline(shaper: Shaper, tumor: Tumor, axes: Grid) -> Volume:
    """The labels on the cube itself: quick, and without the finest detail."""
    cube, _, fields, within = _sketch(shaper, tumor, axes)
    whole, _ = centered(fields[0], within, cube, tumor.center, tumor.radii[0], _SKETCH_DRIFT)
    return _nest(fields, _voxel_counts(tumor, cube), whole, cube)


def shape_labels(shaper: Shaper, tumor: Tumor, axes: Grid) -> Volume:
    """The labels on the lattice of `axes`. Each region has the volume of its ball."""
    cube, output, fields, within = _sketch(shaper, tumor, axes)
    whole, field = centered(fields[0], within, cube, tumor.center, tumor.radii[0], _SKETCH_DRIFT)
    output[0] += F.avg_pool3d(to_tensor(field - fields[0]).to(output.device)[None], 2)[0]
    roomy = whole | top_connected(field, round(_SPARE_VOLUME * _voxel_counts(tumor, cube)[0]), within)
    grid = axes.around(axes.box_covering(cube.part(bounding_box(roomy))), margin=1)
    ground = shaper.ground_on(grid)
    roughness = smooth_noise(shaper.fine_noise, (3, *grid.shape), ROUGHNESS_MM)
    coarse = cube.coarsened(2)
    # Interpolation fades to 0 past the cube's outermost cells, which would outrank everything.
    inside = resample(torch.ones_like(output[0]), coarse, grid) > 0.999
    fields = to_array(detailed(resample(output, coarse, grid), ground, roughness))
    whole, _ = centered(fields[0], to_array(is_open(ground) & inside), grid, tumor.center, tumor.radii[0], _FINAL_DRIFT)
    return _nest(fields, _voxel_counts(tumor, grid), whole, grid)


def _sketch(shaper: Shaper, tumor: Tumor, axes: Grid) -> tuple[Grid, torch.Tensor, np.ndarray, np.ndarray]:
    """The cube, the network's output, the fields on the cube, and its open ground."""
    cube = shape_grid(axes, np.array(tumor.center), tumor.radii[0])
    ground = shaper.ground_on(cube)
    image, context = shape_inputs(ground, tumor.radii, shaper.noise)
    # torch sends one small float32 image through a slow convolution; a batch of two is several times faster.
    output = shaper.network(channels_last(image.expand(2, *image.shape)), context.expand(2, -1))[0].float().contiguous()
    output = leaning(output, shaper.lean)
    fields = detailed(resample(output, cube.coarsened(2), cube), ground, 0)
    within = np.pad(to_array(is_open(ground))[1:-1, 1:-1, 1:-1], 1)  # See `inside` above.
    return cube, output, to_array(fields), within


def _nest(fields: np.ndarray, counts: list[int], whole: np.ndarray, grid: Grid) -> Volume:
    core, necrosis = top(fields[1], counts[1], whole), np.zeros_like(whole)
    if counts[2] > 0:
        box = grid.box_covering(grid.part(bounding_box(core)), margin=4)
        field = necrosis_field(to_tensor(fields[(slice(None), *box)]), to_tensor(core[box]), grid.spacing_mm)
        necrosis[box] = top(to_array(field), counts[2], core[box])
    return Volume(labels_of(np.stack([whole, core, necrosis])), grid.affine)


def _voxel_counts(tumor: Tumor, grid: Grid) -> list[int]:
    return [voxel_count(radius, grid) for radius in tumor.radii]
