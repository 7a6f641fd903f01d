"""Random tumors of the kind, size and region that a `Cohort` asks for."""

from dataclasses import replace

import numpy as np
import torch

from ...compute.filters import blur
from ...compute.randomness import stream
from ...domain.cohort import Cohort
from ...domain.errors import TumorSynthError
from ...domain.regions import REGIONS
from ...domain.tumor import Tumor, ball_radius_mm, ball_volume_mm3
from ...models.manifest import Population, SamplerTable
from ...scans.medium import CELL
from ...scans.regions.compartments import Compartments
from ..random_tumors import BrainFrame, apart_from, centers_with_room, jittered, some_place
from .style import as_kind, radii_of_kind

_UNPAIRED = ("cerebellum", "brainstem")
# Of the region on one side: what a tumor of no given size fills at most, and what no tumor can.
_USUAL_SHARE, _IMPOSSIBLE_SHARE = 0.6, 3
_VOLUME_MARGIN = 1.02  # A label map misses its volume by a few voxels, and must not leave the range by that.
_ALIKE = 0.3  # In the log of the outer radius.
_ROOM_IN_REGION = 0.8  # A small tumor in a large region can lie anywhere, and one that fills it lies in the middle.
_CLEARLY = 0.75  # The share of a cell that must be its region's.


def cohort_tumors(compartments: Compartments, population: Population, cohort: Cohort, seed: int) -> list[Tumor]:
    rng, count = stream(seed, "cohort"), cohort.foci or 1
    anatomy, table = compartments.anatomy, population.sampler
    frame = BrainFrame.of(anatomy.brain, anatomy.grid, anatomy.midline)
    prominence = round(rng.uniform(*table.prominence), 2)
    tumors: list[Tumor] = []
    for _ in range(count):
        kind, region = (each[rng.integers(len(each))] if each else None for each in (cohort.kind, cohort.region))
        share = compartments.region_shares[REGIONS.index(region)] if region else compartments.region_shares.sum(0)
        one_side_mm3 = float(share.sum()) * anatomy.medium.grid.voxel_mm3 / (1 if region in _UNPAIRED else 2)
        rows = radii_of_kind(population, kind) if kind else [foci[0] for foci in table.foci]
        radii = cohort.radii or _radii(rows, cohort.volume, _USUAL_SHARE * one_side_mm3 / count**1.5, rng)
        center = None
        if ball_volume_mm3(radii[0]) < _IMPOSSIBLE_SHARE * one_side_mm3:
            wanted = some_place(frame, table, rng)
            center = _center(compartments, share if region else None, wanted, np.array(radii), tumors, table, rng)
        if center is None:
            others = f" beside {len(tumors)} more" * bool(tumors)
            raise TumorSynthError(
                f"The {region or 'brain'}{' region' * bool(region)} of this scan has no room for a tumor of "
                f"{ball_volume_mm3(radii[0]) / 1000:.3g} mL{others}; ask for a smaller one, or for fewer."
            )
        tumor = Tumor(tuple(center.round(1)), tuple(radii), int(rng.integers(2**31)), prominence)
        tumors.append(tumor if kind is None else as_kind(tumor, kind))
    return tumors


def _radii(
    rows: list[list[float]], volume_ml: tuple[float, float] | None, most_mm3: float, rng: np.random.Generator
) -> tuple[float, ...]:
    """rows: the patients' radii. Without a range of volumes, theirs shrink where the largest would pass `most_mm3`."""
    outers = np.array(rows)[:, 0]
    if volume_ml is None:
        radii = jittered(rows[rng.integers(len(rows))], rng)
        radii *= max(min(ball_radius_mm(most_mm3) / outers.max(), 1), min(3 / radii[0], 1))
    else:
        low, high = np.log(volume_ml)
        margin = min(np.log(_VOLUME_MARGIN), (high - low) / 2)
        outer = ball_radius_mm(1000 * np.exp(rng.uniform(low + margin, high - margin)))
        # The proportions are those of a patient whose tumor is about as large.
        likeness = -((np.log(outers / outer) / _ALIKE) ** 2) / 2
        radii = jittered(rows[np.argmax(rng.gumbel(size=len(rows)) + likeness.clip(-4))], rng)
        radii *= outer / radii[0]
    return tuple(radii.round(2).tolist())


def _center(
    compartments: Compartments,
    region: torch.Tensor | None,
    wanted_ras: np.ndarray,
    radii_mm: np.ndarray,
    others: list[Tumor],
    table: SamplerTable,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Near `wanted_ras`, or anywhere in a region: `region` is its share of each cell."""
    anatomy = compartments.anatomy
    cells, midline = anatomy.medium.grid, anatomy.midline
    # The side of `wanted_ras` comes first.
    for side_ras in (wanted_ras, midline.mirror(wanted_ras)):
        if region is None:
            solid = compartments.open_in_lobes(side_ras)
        else:
            aside = midline.offsets_on(cells) * float(np.sign(midline.offset_mm(side_ras))) > CELL / 2
            deepest = np.unravel_index(int((blur(region, 1.5) * aside).argmax()), cells.shape)
            solid = compartments.open_share(cells.to_ras(deepest)) * (region / _CLEARLY).clamp_max(1)
            table = replace(table, room=_ROOM_IN_REGION)
        points = apart_from(others, centers_with_room(anatomy, solid, radii_mm, table), radii_mm[0])
        if len(points) and region is None:
            return np.asarray(points[np.linalg.norm(points - side_ras, axis=1).argmin()])
        if len(points):
            return np.asarray(points[rng.integers(len(points))])
    return None
