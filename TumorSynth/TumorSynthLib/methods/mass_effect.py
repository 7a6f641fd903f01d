"""Pushes tissue aside: a flow with its source in the tumor and its sinks in the fluid around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from ..compute.filters import blur
from ..compute.resampling import indices_in, resample, sample
from ..compute.tensors import CPU, to_array, to_tensor
from ..domain.errors import TumorSynthError
from ..domain.tumor import ball_radius_mm
from ..domain.volume import RAS, Grid, Volume, bounding_box
from ..scans.medium import CELL, Medium

_STEPS = 5  # In which the flow is followed. A step then moves tissue by a cell or so at most.
_SWELLING, _SWELLING_RADIUS_MM = 1.65, 33  # The log of the factor by which tissue swells in a tumor of that radius.
_SWELLING_EXPONENT = 0.25  # Small tumors infiltrate more than they push, so swelling rises slowly with the radius.
_FLUID_YIELD = 6  # How much more readily fluid next to the tumor is squeezed out than tissue.
_FLUID_DECAY = 2  # That yield falls by e this many times over the reach.
_REACH_RADII, _REACH_MM = 1.2, 4  # How far past its surface a tumor moves tissue: so many radii, and a cell.
_SOLID_SHARE = 0.1  # A cell with less tumor than this is no source.
_SMOOTHING_CELLS, _DISTANCE_SMOOTHING_CELLS = 0.6, 0.8  # Without them, the cells' corners show in the moved tissue.
_SMALLEST_JACOBIAN, _WEAKENING = 0.04, 0.85  # The flow is weakened by this factor while a cell comes near folding.
# Thirty iterations leave 1 to 20% of the divergence unmet, in its longest waves, for a third of the time to converge.
_QUICK_ITERATIONS, _MOST_UNMET, _MOST_ITERATIONS = 30, 0.25, 1000
_LEAK, _LEAST_LEAK = 1e-3, 1e-4  # They keep the system solvable where a pocket of tissue is cut off from the rest.


@dataclass(frozen=True, eq=False)
class Displacement:
    """For each point of the result, the offset to the point of the host that it shows.

    offsets: (3, *grid.shape), in cells of `grid`, and 0 at its border and beyond.
    """

    grid: Grid
    offsets: torch.Tensor

    def offsets_on(self, target: Grid, units: Grid, device: torch.device = CPU) -> torch.Tensor:
        """(3, *target.shape), in voxels of `units`."""
        to_units = to_tensor(self.grid.mapping_to(units)[:3, :3])
        return resample(torch.tensordot(to_units, self.offsets, 1).to(device), self.grid, target)

    def in_ras(self) -> Volume:
        offsets = self.offsets_on(self.grid, RAS)
        return Volume(to_array(offsets.permute(1, 2, 3, 0).contiguous()), self.grid.affine)


def displace(medium: Medium, sources: Sequence[torch.Tensor], strengths: Sequence[float]) -> Displacement | None:
    """The displacement by tumors that fill `sources`, each a share of every cell. None if nothing moves."""
    velocity = torch.zeros(3, *medium.grid.shape)
    for source, strength in zip(sources, strengths, strict=True):
        if strength > 0 and source.max() > _SOLID_SHARE:
            _add_velocity(velocity, medium, source, strength)
    moving = to_array(velocity.ne(0).any(0))
    if not moving.any():
        return None
    grid = medium.grid.around(bounding_box(moving), margin=1)
    velocity = resample(velocity, medium.grid, grid)
    while True:
        offsets = _traced_back(velocity, grid)
        if smallest_jacobian(offsets) > _SMALLEST_JACOBIAN:
            return Displacement(grid, offsets)
        velocity = velocity * _WEAKENING


def smallest_jacobian(offsets: torch.Tensor) -> float:
    """The least volume ratio of the interpolated map, taken at all eight corners of every cell."""
    edges = [offsets.diff(dim=axis + 1) + torch.eye(3)[axis].view(3, 1, 1, 1) for axis in range(3)]
    sides = (slice(None, -1), slice(1, None))
    smallest = np.inf
    for i in sides:
        for j in sides:
            for k in sides:
                a, b, c = edges[0][:, :, j, k], edges[1][:, i, :, k], edges[2][:, i, j, :]
                volume = sum(a[n] * (b[n - 2] * c[n - 1] - b[n - 1] * c[n - 2]) for n in range(3))
                smallest = min(smallest, float(torch.as_tensor(volume).min()))
    return float(smallest)


def _add_velocity(velocity: torch.Tensor, medium: Medium, source: torch.Tensor, strength: float) -> None:
    radius_mm = ball_radius_mm(float(source.sum()) * medium.grid.voxel_mm3)
    reach = (_REACH_RADII * radius_mm + _REACH_MM) / CELL
    solid = to_array(source > _SOLID_SHARE)
    box = medium.grid.box_covering(medium.grid.part(bounding_box(solid)), margin=int(reach) + 2)
    away = to_tensor(ndimage.distance_transform_edt(~solid[box])) / reach
    # Tissue yields less and less with distance, and not at all at the skull, so the flow turns inward.
    conductance = (1 - blur(away, _DISTANCE_SMOOTHING_CELLS).clamp_max(1) ** 2) ** 2 * medium.mobility[box]
    fluid = medium.fluid[box]
    swelling = blur(source[box] * (1 - fluid), _SMOOTHING_CELLS) * conductance
    squeezing = (
        blur(1 - source[box] + _FLUID_YIELD * fluid * torch.exp(-_FLUID_DECAY * away), _SMOOTHING_CELLS) * conductance
    )
    if (capacity := squeezing.sum()) > 0:
        rate = _SWELLING * (radius_mm / _SWELLING_RADIUS_MM) ** _SWELLING_EXPONENT
        divergence = rate * (swelling - squeezing * (swelling.sum() / capacity))
        velocity[(slice(None), *box)] += strength * to_tensor(_darcy_flow(to_array(conductance), to_array(divergence)))


def _darcy_flow(conductance: np.ndarray, divergence: np.ndarray) -> np.ndarray:
    """Darcy's law for a porous medium: velocity = -conductance * grad(pressure), with the given divergence."""
    flat = np.pad(conductance, ((0, 1),) * 3)
    strides = [stride // flat.itemsize for stride in flat.strides]
    flat, size = flat.ravel(), flat.size
    links = [np.minimum(flat[:-stride], flat[stride:]) for stride in strides]
    coupling = sparse.diags_array([*links, *links], offsets=[*strides, *(-stride for stride in strides)])
    diagonal = coupling @ np.ones(size, np.float32)
    system = (sparse.diags_array((1 + _LEAK) * diagonal + _LEAST_LEAK) - coupling).todia()
    wanted = np.pad(divergence, ((0, 1),) * 3)
    pressure = _pressure(system, wanted.ravel(), sparse.diags_array(1 / (diagonal + 1e-2)))
    velocity = np.zeros((3, size), np.float32)
    for component, link, stride in zip(velocity, links, strides, strict=True):
        flux = link * (pressure[:-stride] - pressure[stride:]) / 2
        component[:-stride] += flux
        component[stride:] += flux
    return velocity.reshape(3, *wanted.shape)[:, :-1, :-1, :-1]


def _pressure(system: sparse.dia_array, divergence: np.ndarray, preconditioner: sparse.dia_array) -> np.ndarray:
    """A quick solution, carried on if it is too far from meeting the divergence."""
    solve = partial(cg, system, divergence, M=preconditioner)
    pressure, unconverged = solve(rtol=1e-3, maxiter=_QUICK_ITERATIONS)
    if unconverged:  # This returns at once if the quick one is near enough.
        pressure, unconverged = solve(x0=pressure, rtol=_MOST_UNMET, maxiter=_MOST_ITERATIONS)
    if unconverged:
        raise TumorSynthError("The mass effect of this tumor cannot be solved; move it, or set the mass effect to 0.")
    return np.asarray(pressure)


def _traced_back(velocity: torch.Tensor, grid: Grid) -> torch.Tensor:
    """Follows the flow backward from each node. A flow cannot fold, so the map is invertible."""
    moving = velocity.ne(0).any(0)
    start = indices_in(grid, grid)[:, moving].round()
    travel = torch.zeros_like(start)
    for _ in range(_STEPS):
        travel -= sample(velocity, start + travel) / _STEPS
    offsets = torch.zeros_like(velocity)
    offsets[:, moving] = travel
    return offsets
