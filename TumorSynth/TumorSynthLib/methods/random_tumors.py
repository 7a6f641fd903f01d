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
    wanted = some_place(frame, table, rng)
    tumors: list[Tumor] = []
    for radii in table.foci[rng.integers(len(table.foci))]:
        radii_mm = jittered(radii, rng)
        outer = float(radii_mm[0])
        if tumors:
            direction = rng.standard_normal(3)
            wanted = tumors[0].center + direction / np.linalg.norm(direction) * 1.5 * (tumors[0].radii[0] + outer)
        points = apart_from(tumors, centers_with_room(anatomy, open_share(wanted), radii_mm, table), outer)
        if len(points):
            center = points[np.linalg.norm(points - wanted, axis=1).argmin()]
            tumors.append(Tumor(tuple(center.round(1)), tuple(radii_mm.round(1)), int(rng.integers(2**31)), prominence))
        elif not tumors:
            raise TumorSynthError("The brain has no room for a random tumor; check its mask and its labels.")
    return tumors


def some_place(frame: BrainFrame, table: SamplerTable, rng: np.random.Generator) -> np.ndarray:
    """In RAS, near where a patient's tumor lay, on either side."""
    place = np.array(table.places[rng.integers(len(table.places))]) * [rng.choice([-1, 1]), 1, 1]
    return frame.to_ras(place + _PLACE_JITTER * rng.standard_normal(3))


def jittered(radii_mm: list[float], rng: np.random.Generator) -> np.ndarray:
    outer = float(np.clip(radii_mm[0] * np.exp(0.07 * rng.standard_normal()), *_RADII_MM))
    # Jittering the exponents keeps the regions nested, and keeps an absent region absent.
    core = (radii_mm[1] / radii_mm[0]) ** np.exp(0.2 * rng.standard_normal())
    necrosis = (radii_mm[2] / max(radii_mm[1], 1e-6)) ** np.exp(0.2 * rng.standard_normal())
    return outer * np.array([1, core, core * necrosis])


def centers_with_room(anatomy: Anatomy, solid: torch.Tensor, radii_mm: np.ndarray, table: SamplerTable) -> np.ndarray:
    """(count, 3) in RAS. solid: how much of each cell of the `Medium` is open."""
    coarse = anatomy.medium.grid
    if anatomy.coverage:
        solid = solid * resample(anatomy.covered.float(), anatomy.grid, coarse)
    room, for_core = (blur(solid, 0.5 * radius / 4) * (solid > 0.95) for radius in radii_mm[:2])
    fits = (room > table.room * room.max()) & (room > 0.3) & (for_core >= table.core_room * for_core.max())
    return coarse.to_ras(np.argwhere(to_array(fits)))


def apart_from(others: list[Tumor], points_ras: np.ndarray, radius_mm: float) -> np.ndarray:
    for other in others:
        points_ras = points_ras[np.linalg.norm(points_ras - other.center, axis=1) > 1.3 * (other.radii[0] + radius_mm)]
    return points_ras
