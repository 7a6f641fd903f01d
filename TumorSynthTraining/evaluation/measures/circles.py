"""How closely results keep to the circles that asked for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from TumorSynthLib import Tumor, Volume
from TumorSynthLib.compute.ranking import trimmed
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.domain.tumor import ball_volume_mm3

from ...data.prepare_case import labels_on
from .shapes import dice, pieces

_LEAST_JUDGED_VOXELS = 20  # In a smaller region, one voxel is over 5%.


@dataclass(frozen=True)
class Obedience:
    """Of one focus. `miss_mm` is from the center to the core's centroid, or the whole tumor's if it has no core."""

    miss_mm: float
    allowed_mm: float
    volume_error: float
    pieces: int
    outline_dice: float


def foci_of(labels: Volume, tumors: Sequence[Tumor]) -> list[Volume] | None:
    """The labels of each focus, with the specks that are nearest to it. None if two have grown together."""
    part = trimmed(labels).canonical()
    parts, count = pieces(part.array > 0)
    points, of_voxel = part.grid.to_ras(np.argwhere(parts)), parts[parts > 0]
    distances = [np.linalg.norm(points - tumor.center, axis=1) / tumor.radii[0] for tumor in tumors]
    nearest = np.array([ndimage.minimum(each, of_voxel, range(1, count + 1)) for each in distances])
    mains, owners = nearest.argmin(1), nearest.argmin(0)
    if len(set(mains)) < len(tumors):
        return None
    owners[mains] = range(len(tumors))
    return [Volume(part.array * (np.append(-1, owners)[parts] == n), part.affine) for n in range(len(tumors))]


def obedience(focus: Volume, tumor: Tumor, outline: Volume) -> Obedience:
    regions, grid = nested_regions(focus.array), focus.grid
    outer, core, _ = tumor.radii
    centered, allowed = (regions[1], max(core / 4, 2)) if regions[1].any() else (regions[0], outer / 3)
    asked = np.array([ball_volume_mm3(radius) for radius in tumor.radii]) / grid.voxel_mm3
    errors = np.abs(regions.sum((1, 2, 3)) - asked) / np.maximum(asked, _LEAST_JUDGED_VOXELS)
    both = grid.around(grid.box_covering(grid), margin=round(outer / grid.spacing_mm.min()))
    return Obedience(
        miss_mm=float(np.linalg.norm(grid.to_ras(np.argwhere(centered).mean(0)) - tumor.center)),
        allowed_mm=allowed,
        volume_error=float(errors.max()),
        pieces=pieces(regions[0])[1],
        outline_dice=dice(*(labels_on(each, both).numpy() > 0 for each in (focus, outline))),
    )


def circle_figures(foci: Sequence[Obedience]) -> dict[str, float]:
    if not foci:
        return {}
    misses, overlaps = [each.miss_mm for each in foci], [each.outline_dice for each in foci]
    return {
        "foci measured": len(foci),
        "centroid from the center, median mm": float(np.median(misses)),
        "centroid from the center, worst mm": max(misses),
        "centroid within its limit, %": 100 * float(np.mean([each.miss_mm <= each.allowed_mm for each in foci])),
        "volume error, worst %": 100 * max(each.volume_error for each in foci),
        "foci in one piece, %": 100 * float(np.mean([each.pieces == 1 for each in foci])),
        "pieces of a focus, most": max(each.pieces for each in foci),
        "Dice of the outline, median": float(np.median(overlaps)),
        "Dice of the outline, worst": min(overlaps),
    }
