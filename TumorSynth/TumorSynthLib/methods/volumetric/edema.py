"""Edema seeps from the core along the cheapest paths, and white matter is cheap."""

import numpy as np
import torch
import torch.nn.functional as F

from ...compute.filters import blur
from ...compute.ranking import in_one_piece, top_connected
from ...compute.resampling import resample, resample_volume
from ...compute.tensors import to_array, to_tensor
from ...domain.volume import Grid, Volume
from ...models.styles import Style
from ...scans.barriers import is_open
from ...scans.tissue import GRAY, WHITE
from ..centering import centered, check_room, voxel_count
from .site import Site

_CELLS, _HALF_SIDE_RADII, _STEPS = 48, 2.3, 22
_BLOCKED_COST = 25.0
_SKETCH_DRIFT, _FINAL_DRIFT = 0.24, 0.3  # Without a core: in outer radii. Users are promised a third.
_ALWAYS, _CUFF = 50.0, 3.0


def lean_of(site: Site, style: Style, points_mm: torch.Tensor) -> torch.Tensor:
    """How far each point lies toward the side that the edema favors, times how much it does."""
    return site.clouds.direction("edema's side", points_mm) * min(style.lopsidedness, 0.7)


def whole_tumor(site: Site, style: Style, radius_mm: float, core: Volume | None, infiltrates: bool) -> Volume:
    """A mask with the volume of the outer ball, around the core. A tumor that infiltrates cares little for tissues."""
    preference = 0.35 if infiltrates else float(np.interp(style.fingers, (0.15, 0.6), (0.7, 1.1)))
    cube = site.cube(_CELLS, _HALF_SIDE_RADII * radius_mm)
    ground = site.ground_on(cube)
    sketch, within = _sketch(site, style, radius_mm, core, cube, ground, preference), to_array(is_open(ground))
    within = np.pad(within[1:-1, 1:-1, 1:-1], 1)
    check_room(within, radius_mm, cube)
    field = to_array(sketch)
    if core is None:
        field = centered(field, within, cube, site.center_ras, radius_mm, _SKETCH_DRIFT)[1]
    grid = site.box_for(field, within, cube, radius_mm)
    if core is not None:
        grid = _covering(grid, core.grid)
    ground = site.ground_on(grid)
    # Past the cube, interpolation fades to 0, which has to be the lowest value.
    fine = resample(to_tensor(field - field.min()).to(site.device), cube, grid)
    fine += 1.7 * preference * soaking(ground, grid.spacing_mm)
    within, count = to_array(is_open(ground)), voxel_count(radius_mm, grid)
    if core is None:
        whole, field = centered(to_array(fine), within, grid, site.center_ras, radius_mm, _FINAL_DRIFT)
        return Volume(in_one_piece(whole, field, count, within), grid.affine)
    solid = resample_volume(core, grid, site.device)
    inside = to_array(solid) > 0.5
    check_room(within := within | inside, radius_mm, grid)
    # Even the cortex is wet for a millimeter or two around the core.
    field = to_array(fine + _ALWAYS * solid + _CUFF * blur(solid, 1.5 / grid.spacing_mm))
    return Volume(in_one_piece(top_connected(field, count, within), field, count, within) | inside, grid.affine)


def soaking(tissue: torch.Tensor, spacing_mm: np.ndarray | float = 1.0) -> torch.Tensor:
    """1 where tissue takes up water, which is in white matter, and 0 in the cortex. The border is sharp."""
    return torch.sigmoid(16 * (blur(tissue.clamp_min(GRAY), 0.7 / spacing_mm) - 0.68))


def _sketch(
    site: Site, style: Style, radius_mm: float, core: Volume | None, cube: Grid, ground: torch.Tensor, preference: float
) -> torch.Tensor:
    """Minus the log of each cell's cost from the core, so that what is added to it multiplies the edema's reach."""
    points, cell_mm = site.points_mm(cube), float(cube.spacing_mm[0])
    from_center = points.square().sum(0).sqrt() / cell_mm
    # A gyrus's white matter is thinner than a cell, and leads as well as any.
    cost = torch.exp(2 * preference * (1 - 1.5 * _whiteness(ground)).clamp_min(0)).masked_fill_(
        ~is_open(ground), _BLOCKED_COST
    )
    start = from_center * _BLOCKED_COST
    start[from_center < 1.5] = from_center[from_center < 1.5]
    if core is not None:
        share = resample_volume(core, cube, site.device)
        start = torch.where(share > 0.05, (0.6 - share).clamp_min(0) * cost, start)
    distance = _cheapest_paths(start, cost) / (_CELLS / 2 / _HALF_SIDE_RADII)
    uneven = 0.3 * site.clouds.at("edema", points, 0.4 * radius_mm) + 0.12 * site.clouds.at("tongues", points, 3.0, 2.5)
    if core is None:
        return 0.7 * uneven - torch.log(distance + 0.1)
    lean = 2.2 * lean_of(site, style, points) / (from_center * cell_mm).clamp_min(0.3 * radius_mm)
    # Without this, a thin tract would feed pools far from the core.
    thinning = 0.7 * (from_center * cell_mm / radius_mm - 1).clamp_min(0)
    return 0.8 * uneven + lean - thinning - torch.log(distance + 0.1)


def _cheapest_paths(start: torch.Tensor, cost: torch.Tensor) -> torch.Tensor:
    """Each step lets every cell come from the best of its 26 neighbors, by a face, an edge or a corner."""
    distance, by_edge, by_corner = start, 2**0.5 * cost, 3**0.5 * cost
    for _ in range(_STEPS):
        first, second = (_least_beside(distance, axis) for axis in (0, 1))
        both, either = _least_beside(first, 1), first.minimum(second)
        best = either.minimum(_least_beside(distance, 2)).add_(cost)
        best = best.minimum(both.minimum(_least_beside(either, 2)).add_(by_edge))
        distance = distance.minimum(best.minimum(_least_beside(both, 2).add_(by_corner)))
    return distance


def _least_beside(values: torch.Tensor, axis: int) -> torch.Tensor:
    """The lesser of each cell's two neighbors along an axis. The cube's faces wrap around, far from any tumor."""
    flat, stride = values.flatten(), values.stride(axis)
    return F.pad(flat[2 * stride :].minimum(flat[: -2 * stride]), (stride, stride), value=1e6).view_as(values)


def _whiteness(ground: torch.Tensor) -> torch.Tensor:
    """1 in white matter, 0 in gray, and a little less in a sulcus."""
    return ((ground - GRAY) / (0.85 * WHITE - GRAY)).clamp(-0.3, 1)


def _covering(first: Grid, second: Grid) -> Grid:
    """The smallest box that holds two of one lattice."""
    start = second.mapping_to(first)[:3, 3].round()
    low, high = np.minimum(start, 0), np.maximum(start + second.shape, first.shape)
    return first.lattice(low, high - low)
