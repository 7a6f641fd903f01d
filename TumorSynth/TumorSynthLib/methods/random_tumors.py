"""Random tumors, sized and placed as in the training patients."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ..compute.filters import blur
from ..compute.randomness import stream
from ..compute.resampling import resample
from ..compute.tensors import to_array
from ..domain.errors import TumorSynthError
from ..domain.tumor import Tumor
from ..domain.volume import Grid
from ..models.manifest import SamplerTable
from ..scans.anatomy import Anatomy
from ..scans.midline import Midline

_RADII_MM = (4.0, 40.0)
_PLACE_JITTER = 0.2


@dataclass(frozen=True, eq=False)
class BrainFrame:
    """Coordinates that mean the same place in every brain, with no registration.

    The axes are the midline's normal and the brain's long and short axes within the midline, each
    in units of the brain's spread along it, so a head's size, position and tilt drop out.
    """

    origin_ras: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, brain: torch.Tensor, grid: Grid, midline: Midline) -> "BrainFrame":
        points = grid.to_ras(4 * np.argwhere(to_array(brain[::4, ::4, ::4]))) - midline.origin_ras
        flat = points - np.outer(points @ midline.normal, midline.normal)
        forward = np.linalg.eigh(flat.T @ flat)[1][:, -1]
        forward *= np.copysign(1, forward[1])
        axes = np.stack([midline.normal, forward, np.cross(midline.normal, forward)])
        return cls(midline.origin_ras, axes * (points @ axes.T).std(0)[:, None])

    def place_of(self, point_ras: np.ndarray) -> np.ndarray:
        return (point_ras - self.origin_ras) @ np.linalg.inv(self.axes)

    def to_ras(self, place: np.ndarray) -> np.ndarray:
        return self.origin_ras + place @ self.axes


def random_tumors(
    anatomy: Anatomy, open_share: Callable[[np.ndarray], torch.Tensor], table: SamplerTable, seed: int
) -> list[Tumor]:
    """One patient's worth: a focus or, as often as in the training data, several. See `Anatomy.open_share`."""
    prominence = round(stream(seed, "prominence").uniform(*table.prominence), 2)
    rng = stream(seed, "sampler")
    frame = BrainFrame.of(anatomy.brain, anatomy.grid, anatomy.midline)
    place = np.array(table.places[rng.integers(len(table.places))]) * [rng.choice([-1, 1]), 1, 1]
    wanted = frame.to_ras(place + _PLACE_JITTER * rng.standard_normal(3))
    tumors: list[Tumor] = []
    for radii in table.foci[rng.integers(len(table.foci))]:
        outer = float(np.clip(radii[0] * np.exp(0.07 * rng.standard_normal()), *_RADII_MM))
        # Jittering the exponents keeps the regions nested, and keeps an absent region absent.
        core = (radii[1] / radii[0]) ** np.exp(0.2 * rng.standard_normal())
        necrosis = (radii[2] / max(radii[1], 1e-6)) ** np.exp(0.2 * rng.standard_normal())
        if tumors:
            direction = rng.standard_normal(3)
            wanted = tumors[0].center + direction / np.linalg.norm(direction) * 1.5 * (tumors[0].radii[0] + outer)
        center = _nearest_with_room(anatomy, open_share(wanted), wanted, outer, tumors, table.room)
        if center is not None:
            radii_mm = np.round(outer * np.array([1, core, core * necrosis]), 1)
            tumors.append(Tumor(tuple(center.round(1)), tuple(radii_mm), int(rng.integers(2**31)), prominence))
        elif not tumors:
            raise TumorSynthError("The brain has no room for a random tumor; check its mask and its labels.")
    return tumors


def _nearest_with_room(
    anatomy: Anatomy,
    solid: torch.Tensor,
    wanted_ras: np.ndarray,
    radius_mm: float,
    others: list[Tumor],
    least_room: float,
) -> np.ndarray | None:
    coarse = anatomy.medium.grid
    if anatomy.coverage:
        solid = solid * resample(anatomy.covered.float(), anatomy.grid, coarse)
    room = blur(solid, 0.5 * radius_mm / 4) * (solid > 0.95)
    points = coarse.to_ras(np.argwhere(to_array((room > least_room * room.max()) & (room > 0.3))))
    for other in others:
        points = points[np.linalg.norm(points - other.center, axis=1) > 1.3 * (other.radii[0] + radius_mm)]
    return points[np.linalg.norm(points - wanted_ras, axis=1).argmin()] if len(points) else None
