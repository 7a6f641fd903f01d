"""A region of an exact volume, in one piece, that stays near the center that the user chose."""

import math

import numpy as np

from ..compute.ranking import top_connected
from ..domain.errors import TumorSynthError
from ..domain.tumor import ball_volume_mm3
from ..domain.volume import Grid

_TILT_GAIN, _AIMED_DRIFT, _STEEPEST_TILT = 1.5, 0.15, 0.25  # Steeper steps overshoot, and flatten one side.
_MOST_TILTS, _PULLS = 8, (1, 3)


def voxel_count(radius_mm: float, grid: Grid) -> int:
    return round(ball_volume_mm3(radius_mm) / grid.voxel_mm3)


def check_room(within: np.ndarray, radius_mm: float, grid: Grid) -> None:
    if np.count_nonzero(within) < voxel_count(radius_mm, grid):
        raise TumorSynthError(
            f"A radius of {radius_mm:g} mm is too large for the brain tissue around this center; "
            "reduce it, or move the center into solid tissue."
        )


def centered(
    field: np.ndarray,
    within: np.ndarray,
    grid: Grid,
    center_ras: tuple[float, ...],
    radius_mm: float,
    largest_drift: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The region, and its field: tilted back while anatomy draws it more than `largest_drift` radii away.

    The field falls by about 1 over a radius. The tilt is limited, since against the skull there is no room and none
    would center it.
    """
    check_room(within, radius_mm, grid)
    count = voxel_count(radius_mm, grid)
    lines = zip(grid.shape, grid.to_index(center_ras), grid.spacing_mm / radius_mm, strict=True)
    offsets = np.ix_(*(((np.arange(size) - middle) * unit).astype(np.float32) for size, middle, unit in lines))

    def drift_of(field: np.ndarray) -> tuple[np.ndarray, list[float]]:
        whole = top_connected(field, count, within)
        return whole, [float(np.broadcast_to(offset, grid.shape)[whole].mean()) for offset in offsets]

    tried = []
    for _ in range(_MOST_TILTS):
        whole, drift = drift_of(field)
        if (size := math.hypot(*drift)) <= largest_drift:
            return whole, field
        tried.append((size, whole, field))
        slope = min(_TILT_GAIN * (size - _AIMED_DRIFT), _STEEPEST_TILT) / size
        field = field - sum(slope * along * offset for along, offset in zip(drift, offsets, strict=True))
    _, best, field = min(tried, key=lambda attempt: attempt[0])
    # Across a sulcus the region flips from one gyrus to the next, and only a rounder one lies in both.
    for pull in _PULLS:
        whole, drift = drift_of(rounder := field - pull * np.sqrt(sum(offset**2 for offset in offsets)))
        if math.hypot(*drift) <= largest_drift:
            return whole, rounder
    return best, field
