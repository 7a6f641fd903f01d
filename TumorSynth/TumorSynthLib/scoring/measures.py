"""One case's scores. Lesions are matched by ITK's connected components and overlap measures."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from ..domain.labels import OUTLINE, SCORED_REGIONS, encode_labels, scored_regions
from ..domain.volume import Grid, Volume, bounding_box
from ..files.tumor_record import Lesion
from .cases import Pair

SMALLEST_ML = 0.05  # A smaller piece is no false positive, and no lesion unless it was added as one.


@dataclass(frozen=True)
class LesionScore:
    """One connected piece of the reference, against all predicted pieces that touch it.

    added: how it was made, unless it is a patient's own. dice: by region, for those that it has.
    """

    center_ras: tuple[float, ...]
    volume_ml: float
    added: Lesion | None
    dice: dict[str, float]

    @property
    def detected(self) -> bool:
        return self.dice["whole"] > 0


@dataclass(frozen=True)
class CaseScore:
    """dice: by region, for those that the reference has. values: the labels that the prediction holds."""

    case: str
    dice: dict[str, float]
    lesions: list[LesionScore]
    false_positives_ml: list[float]
    values: list[int]


def score_case(pair: Pair) -> CaseScore:
    reference, predicted, given = pair.read()
    either = (reference.array > 0) | (predicted.array > 0)
    box = bounding_box(either) if either.any() else (slice(0, 1),) * 3
    grid, count = reference.grid.part(box), 1 if given.read_as == OUTLINE else len(SCORED_REGIONS)
    true, found = (scored_regions(each.array[box])[:count] for each in (reference, predicted))
    (lesions, lesion_ml), (pieces, piece_ml) = (_pieces(each[0], grid) for each in (true, found))
    added, scores = _added_by_piece(pair, lesions, grid), []
    for number in sorted({*np.flatnonzero(lesion_ml >= SMALLEST_ML).tolist(), *added}):
        inside = lesions == number
        touching = np.isin(pieces, np.unique(pieces[inside & found[0]]))
        center = tuple(grid.to_ras(np.argwhere(inside).mean(0)).round(1).tolist())
        scores.append(
            LesionScore(
                center, round(float(lesion_ml[number]), 3), added.get(number), _dice(true & inside, found & touching)
            )
        )
    on_tumor: np.ndarray = pieces[true[0]]
    piece_ml[on_tumor] = 0
    values = np.flatnonzero(np.bincount(_as_stored(pair, predicted.array[box]).ravel())[1:]) + 1
    return CaseScore(
        pair.name, _dice(true, found), scores, piece_ml[piece_ml >= SMALLEST_ML].round(3).tolist(), values.tolist()
    )


def _as_stored(pair: Pair, labels: np.ndarray) -> np.ndarray:
    return labels if pair.scheme == OUTLINE else encode_labels(Volume(labels, np.eye(4)), pair.scheme).array


def _pieces(mask: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Each 26-connected piece has a number from 1, and at that place a volume in mL."""
    pieces = sitk.GetArrayFromImage(sitk.ConnectedComponent(_image(mask), True))
    return pieces, np.bincount(pieces[mask], minlength=1) * grid.voxel_mm3 / 1000


def _added_by_piece(pair: Pair, pieces: np.ndarray, grid: Grid) -> dict[int, Lesion]:
    """Foci that have grown together count as the larger one."""
    voxels, added = np.argwhere(pieces), {}
    for lesion in sorted(pair.record.lesions or (), key=lambda each: each.volumes_ml.whole) if len(voxels) else ():
        nearest = np.square((voxels - grid.to_index(lesion.center)) * grid.spacing_mm).sum(1).argmin()
        added[int(pieces[*voxels[nearest]])] = lesion
    return added


def _dice(true: np.ndarray, found: np.ndarray) -> dict[str, float]:
    overlap, dice = sitk.LabelOverlapMeasuresImageFilter(), {}
    for region, reference, prediction in zip(SCORED_REGIONS, true, found, strict=False):
        if reference.any():
            overlap.Execute(_image(prediction), _image(reference))
            dice[region] = round(overlap.GetDiceCoefficient(), 4)
    return dice


def _image(mask: np.ndarray) -> sitk.Image:
    return sitk.GetImageFromArray(mask.view(np.uint8))
