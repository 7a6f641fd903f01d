"""How tumors treat an atlas whose tissues were labeled independently of this project."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from TumorSynthLib import Scan, Synthesizer, Tumor, Volume
from TumorSynthLib.compute.tensors import to_tensor
from TumorSynthLib.domain.labels import EDEMA
from TumorSynthLib.domain.tumor import ball_radius_mm
from TumorSynthLib.files.volumes import read_volume
from TumorSynthLib.methods.mass_effect import smallest_jacobian

from ..patients import displaced_points

CSF, WHITE = 1, 3
TRIALS = 10
SHIFT_VOLUMES_ML = (10, 50, 100, 150)


@dataclass(frozen=True, eq=False)
class Atlas:
    """A healthy T1 and its tissues: 1 CSF, 2 gray, 3 white."""

    scan: Scan
    tissues: Volume

    @classmethod
    def load(cls, folder: Path) -> "Atlas":
        return cls(Scan.load(t1=folder / "t1.nii.gz"), read_volume(folder / "tissues.nii.gz").canonical())

    def tissue_at(self, points_ras: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(self.tissues.array, self.tissues.grid.to_index(points_ras).T, order=0)


def anatomy_measures(synthesizer: Synthesizer, atlas: Atlas) -> dict[str, float]:
    """Over 25 mm tumors beside a ventricle and as many beside the falx."""
    grid, tissues, midline = atlas.tissues.grid, atlas.tissues.array, atlas.scan.anatomy.midline
    rng = np.random.default_rng(0)
    white = np.argwhere(tissues == WHITE)
    points = grid.to_ras(white)
    lateral, height = np.abs(midline.offset_mm(points)), points[:, 2] - midline.origin_ras[2]
    deep = ndimage.distance_transform_edt(tissues[::2, ::2, ::2] > 0, 2 * grid.spacing_mm) > 30
    ventricles = ndimage.binary_opening(tissues[::2, ::2, ::2] == CSF) & deep
    away = ndimage.distance_transform_edt(~ventricles, 2 * grid.spacing_mm)[tuple(white.T // 2)]
    by_ventricle = rng.choice(points[(away > 3) & (away < 7) & (lateral > 18) & (height > 0)], TRIALS)
    by_falx = rng.choice(points[(lateral > 9) & (lateral < 14) & (height > 35)], TRIALS)
    tumors = [Tumor(tuple(c), (25, 17, 11), seed) for seed, c in enumerate([*by_ventricle, *by_falx])]
    near_white = Atlas(atlas.scan, Volume(ndimage.maximum_filter(tissues, (1, 5, 5)), atlas.tissues.affine))

    in_csf, white_gain, crossed = [], [], []
    for tumor in tumors:
        result = synthesizer.add(atlas.scan, tumor)
        labels = result.labels
        sources = displaced_points(labels.grid.to_ras(np.argwhere(labels.array)), result.displacement())
        under = atlas.tissue_at(sources)
        in_csf.append(np.mean(under == CSF))
        edema = labels.array[labels.array > 0] == EDEMA
        white_gain.append(np.mean(under[edema] == WHITE) - _white_share_of_shell(atlas, tumor))
        # The falx is the midline, but for 2 mm around the white matter that crosses it.
        on_midline = sources[np.abs(midline.offset_mm(sources)) < 0.5]
        crossed.append(np.count_nonzero(near_white.tissue_at(on_midline) != WHITE) >= 10)
    return {
        "in CSF beside a ventricle, median %": 100 * float(np.median(in_csf[:TRIALS])),
        "in CSF beside a ventricle, worst %": 100 * float(np.max(in_csf[:TRIALS])),
        "edema's white share over the shell's, points": 100 * float(np.median(white_gain)),
        f"tumors of {2 * TRIALS} that cross the falx": float(np.sum(crossed)),
    }


def mass_effect_measures(synthesizer: Synthesizer, scan: Scan) -> dict[str, float]:
    """The midline shift by a deep tumor of each volume, and the smallest Jacobian among them."""
    midline, measures, jacobians = scan.anatomy.midline, {}, []
    center = midline.origin_ras + 27 * midline.normal + (0, 10, 10)
    for milliliters in SHIFT_VOLUMES_ML:
        radii = ball_radius_mm(1000 * milliliters) * np.array([1, 0.68, 0.44])
        field = synthesizer.add(scan, Tumor(tuple(center), tuple(radii))).displacement()
        points = field.grid.to_ras(np.indices([2 * size for size in field.grid.shape]).reshape(3, -1).T / 2)
        points = points[np.abs(midline.offset_mm(points)) < 25]
        source_offsets = midline.offset_mm(displaced_points(points, field))
        shifts = np.abs(source_offsets - midline.offset_mm(points))[np.abs(source_offsets) < 0.5]
        measures[f"midline shift at {milliliters} mL, mm"] = float(shifts.max(initial=0))
        jacobians.append(least_jacobian(field))
    return measures | {"smallest Jacobian": min(jacobians)}


def least_jacobian(displacement: Volume) -> float:
    """Of a `Result.displacement`, which is invertible if this is positive."""
    in_cells = displacement.array @ np.linalg.inv(displacement.affine[:3, :3]).T
    return smallest_jacobian(to_tensor(np.moveaxis(in_cells, 3, 0)))


def _white_share_of_shell(atlas: Atlas, tumor: Tumor) -> float:
    offsets = np.indices((61, 61, 61)).reshape(3, -1).T - 30
    distance = np.linalg.norm(offsets, axis=1)
    under = atlas.tissue_at(tumor.center + offsets[(distance <= tumor.radii[0]) & (distance > tumor.radii[1])])
    return float(np.mean(under[under > 0] == WHITE))
