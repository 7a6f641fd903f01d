"""Finds where each point of a scan lies in an average brain: an affine map, then a smooth warp."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from ...compute.filters import blur
from ...compute.resampling import clamped, indices_in, resample, sample
from ...compute.tensors import to_array, to_tensor
from ...domain.volume import RAS, Grid
from ..anatomy import Anatomy
from ..medium import CELL
from ..midline import Midline

_CUT_FACE_MM2 = 1800  # A whole brain's section is smaller than this, 2 mm from its end.
_PITCHES_DEGREES = (-36, -24, -12, 0, 12, 24, 36)
_SHIFTS_MM = (0, -12, 12, -24, 24, -36, 36, -48, 48)  # How far the middle of a slab may lie from that of its brain.
_SEARCH_POINTS, _KEPT_STARTS = 600, 4
_AFFINE_BLURS_MM, _AFFINE_STEPS = (6.0, 3.0), 6
_RIGIDITY = 0.02  # What a stretch costs, beside the mean squared mismatch. It decides what a slab leaves open.
_OUTLIER = 0.2  # A mismatch in tissue beyond this counts less and less: a lesion, or a cut brainstem.
_WARP_STEPS, _WINDOW_CELLS, _SMOOTHING_CELLS = 8, 1.5, 1.0
_LEVEL_CELLS, _DARK = 2.0, 0.05  # Levels are matched over this distance, where there is more tissue than this.
_FLAT = 0.002  # Where the squared gradient per cell is below this, the warp follows its surroundings.


@dataclass(frozen=True, eq=False)
class CoarseBrain:
    """What the fit sees of a scan, on the cells of its `Medium`.

    known: the weight of each cell; 0 in the scan's own tumor, and beyond the ends of a slab.
    cuts: a unit vector in RAS for each axis along which the brain is cut off.
    """

    grid: Grid
    tissue: torch.Tensor
    known: torch.Tensor
    midline: Midline
    cuts: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, anatomy: Anatomy) -> "CoarseBrain":
        grid, cuts = anatomy.grid.coarsened(CELL), []
        known = 1 - resample((anatomy.brain & ~anatomy.healthy).float(), anatomy.grid, grid)
        # One measured contrast that shows all of the brain gives all of its tissue.
        whole = anatomy.scales.keys() - anatomy.coverage.keys() - set(anatomy.estimated)
        brain = to_array(anatomy.brain if whole else anatomy.covered)
        for axis in range(3):
            shown = _shown_slices(np.count_nonzero(brain, tuple({0, 1, 2} - {axis})))
            if not shown.all():
                cuts.append(grid.affine[:3, axis] / grid.spacing_mm[axis])
                known.movedim(axis, -1).mul_(to_tensor(shown.reshape(-1, CELL).all(1)))
        return cls(grid, resample(anatomy.tissue, anatomy.grid, grid), known, anatomy.midline, tuple(cuts))

    def upright(self) -> np.ndarray:
        """The rigid map from RAS that puts the midline at R = 0, and the middle of the brain at the origin."""
        right = self.midline.normal
        up = np.cross(right, [0, 1, 0])
        up /= np.linalg.norm(up)
        mapping = np.eye(4)
        mapping[:3, :3] = right, np.cross(up, right), up
        mapping[:3, 3] = -mapping[:3, :3] @ self.midline.origin_ras
        return mapping


@dataclass(frozen=True, eq=False)
class Registration:
    """A point of the scan moves by `warp`, in cells of `grid`, and `affine` takes it to the average brain's RAS."""

    grid: Grid
    affine: np.ndarray
    warp: torch.Tensor

    @classmethod
    def fit(cls, brain: CoarseBrain, tissue: torch.Tensor, grid: Grid) -> "Registration":
        """To the average `tissue` on `grid`."""
        affine = fit_affine(brain, tissue, grid)
        return cls(brain.grid, affine, _fit_warp(brain, tissue, grid, affine))

    def indices_in(self, average: Grid, target: Grid) -> torch.Tensor:
        """Where each voxel of `target`, in the scan, lies among the voxels of `average`, or else the nearest."""
        placed = Grid(average.shape, np.linalg.solve(self.affine, average.affine))
        offsets = torch.tensordot(
            to_tensor(self.grid.mapping_to(placed)[:3, :3]), resample(self.warp, self.grid, target), 1
        )
        return clamped(indices_in(placed, target).add_(offsets), average.shape)


def _shown_slices(areas_mm2: np.ndarray) -> np.ndarray:
    """False for the slices beyond a flat end of the brain, where the scan stops and the brain does not."""
    shown, filled = np.ones(len(areas_mm2), bool), np.flatnonzero(areas_mm2)
    if len(filled):
        first, last = filled[0], filled[-1]
        shown[: first + 2] = areas_mm2[first : first + 3].max() < _CUT_FACE_MM2
        shown[last - 1 :] = areas_mm2[max(last - 2, 0) : last + 1].max() < _CUT_FACE_MM2
    return shown


class _Match:
    """The scan's tissue at points 8 mm apart, against the average's, both blurred by `blur_mm`."""

    def __init__(self, brain: CoarseBrain, tissue: torch.Tensor, grid: Grid, blur_mm: float) -> None:
        seen = blur(brain.known, blur_mm / CELL)
        scan = blur(brain.tissue * brain.known, blur_mm / CELL) / seen.clamp_min(1e-3)
        weights = to_array(brain.known * seen**2 * (scan > 0.01))[::2, ::2, ::2]
        chosen = weights > 0.1
        ras = to_array(indices_in(RAS, brain.grid))[:, ::2, ::2, ::2][:, chosen]
        self.points = brain.upright() @ np.vstack([ras, np.ones(ras.shape[1])])
        self.values, self.weights = to_array(scan)[::2, ::2, ::2][chosen], weights[chosen] / weights[chosen].sum()
        smooth = blur(tissue, blur_mm / grid.spacing_mm)
        self.maps = torch.stack([smooth, *torch.gradient(smooth, spacing=grid.spacing_mm.tolist())])
        self.to_index = RAS.mapping_to(grid)[:3]

    def costs(self, affines: np.ndarray, step: int = 1) -> np.ndarray:
        """Of each of (n, 4, 4) maps from the upright scan, at every `step`th point."""
        indices = (self.to_index @ affines @ self.points[:, ::step]).swapaxes(0, 1)
        mismatch = to_array(sample(self.maps[:1], to_tensor(indices)))[0] - self.values[::step]
        return np.log1p((mismatch / _OUTLIER) ** 2) @ self.weights[::step]

    def improved(self, affine: np.ndarray) -> np.ndarray:
        """After some Gauss-Newton steps, with Cauchy weights and a pull toward the nearest rotation."""
        affine, pull = affine.copy(), np.tile([_RIGIDITY] * 3 + [1e-9], 3)
        for _ in range(_AFFINE_STEPS):
            found = to_array(sample(self.maps, to_tensor(self.to_index @ affine @ self.points)))
            mismatch = found[0] - self.values
            jacobian = (found[1:, None] * self.points).reshape(12, -1)
            weighted = jacobian * (self.weights / (1 + (mismatch / _OUTLIER) ** 2))
            left, _, right = np.linalg.svd(affine[:3, :3])
            stretch = np.pad(affine[:3, :3] - left @ right, ((0, 0), (0, 1))).ravel()
            step = np.linalg.solve(weighted @ jacobian.T + np.diag(pull), weighted @ mismatch + pull * stretch)
            affine[:3] -= step.reshape(3, 4)
        return affine


def fit_affine(brain: CoarseBrain, tissue: torch.Tensor, grid: Grid) -> np.ndarray:
    rough, fine = (_Match(brain, tissue, grid, blur_mm) for blur_mm in _AFFINE_BLURS_MM)
    starts = _starts(brain)
    order = np.argsort(rough.costs(starts, 1 + len(rough.values) // _SEARCH_POINTS), kind="stable")
    # One level of a brain can look like another, so a slab gets several tries.
    best = order[: _KEPT_STARTS if brain.cuts else 1]
    kept: np.ndarray = starts[best]
    tries = np.stack([rough.improved(start) for start in kept])
    return fine.improved(tries[fine.costs(tries).argmin()]) @ brain.upright()


def _starts(brain: CoarseBrain) -> np.ndarray:
    """Rigid maps from the upright scan. The midline leaves the pitch open, and a slab its level too."""
    directions = [brain.upright()[:3, :3] @ cut for cut in brain.cuts]
    shifts = [np.zeros(3), *(shift * direction for direction in directions for shift in _SHIFTS_MM[1:])]
    turns = [Rotation.from_euler("x", pitch, degrees=True).as_matrix() for pitch in _PITCHES_DEGREES]
    starts = np.tile(np.eye(4), (len(turns) * len(shifts), 1, 1))
    for start, (turn, shift) in zip(starts, itertools.product(turns, shifts), strict=True):
        start[:3, :3], start[:3, 3] = turn, turn @ shift
    return starts


def _fit_warp(brain: CoarseBrain, tissue: torch.Tensor, grid: Grid, affine: np.ndarray) -> torch.Tensor:
    """Demons (Thirion 1998), with each step a least-squares fit over a window."""
    scan, warp = blur(brain.tissue, 0.5), torch.zeros(3, *brain.grid.shape)
    level = blur(scan * brain.known, _LEVEL_CELLS)
    for _ in range(_WARP_STEPS):
        moved = sample(tissue[None], Registration(brain.grid, affine, warp).indices_in(grid, brain.grid))[0]
        # Gray matter is brighter in one scanner than in another, which the warp must not try to explain.
        moved = moved * (level + _DARK) / (blur(moved * brain.known, _LEVEL_CELLS) + _DARK)
        gradient, mismatch = torch.stack(torch.gradient(moved)), scan - moved
        weighted = gradient * (brain.known / (1 + (mismatch / _OUTLIER) ** 2))
        sums = blur(torch.cat([weighted * mismatch, (weighted * gradient).sum(0, keepdim=True)]), _WINDOW_CELLS)
        warp = blur(warp + sums[:3] / (sums[3] + _FLAT), _SMOOTHING_CELLS)
    return warp
