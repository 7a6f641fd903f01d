"""Things that no glioma does. Each check says whether a tumor does it."""

import numpy as np
from scipy import ndimage

from TumorSynthLib import Volume
from TumorSynthLib.compute.ranking import trimmed
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.scans.anatomy import Anatomy

from ..patients import displaced_points
from .shapes import pieces
from .signs import Signs

# In MUSE's numbers. Lobes start at 81; the temporal lobe is taken with its amygdala, hippocampus and medial cortex.
CEREBELLUM, BRAINSTEM, LOBES = (38, 39, 40, 41, 71, 72, 73), (35,), tuple(range(81, 208))
_TEMPORAL_PAIRS = (31, 47, 87, 116, 122, 132, 154, 170, 180, 184, 200, 202, 206)  # Right, and the next is left.
TEMPORAL = tuple(right + side for right in _TEMPORAL_PAIRS for side in (0, 1))

_LEAST_CROSSING_ML = 0.25  # Less may be an error of the automatic regions.
_T1_TOLERANCE = 0.02  # Of white matter. Tissue that takes up no contrast agent is only about as bright on both.
_VERTEX_MM, _MOST_FALX_SHIFT_MM = 25, 3


def impossible_tissue(signs: Signs) -> dict[str, bool]:
    t1, t1c = (signs.level("necrosis", contrast) for contrast in ("t1", "t1c"))
    fluid = dict(zip(CONTRASTS, signs.fluid.tolist(), strict=True))
    edema, enhancing, necrosis = (int(signs.regions[name].sum()) / 1000 for name in ("edema", "enhancing", "necrosis"))
    whole = edema + enhancing + necrosis
    is_necrotic = min(enhancing, necrosis) >= 1
    return {
        "necrosis brighter on T1 than on T1c": t1 > t1c + _T1_TOLERANCE,
        "necrosis darker than CSF on T1 or T1c": t1 < fluid["t1"] or t1c < fluid["t1c"],
        "150 mL of necrotic tumor with under 5% edema": is_necrotic and whole >= 150 and edema < 0.05 * whole,
    }


def impossible_crossings(labels: Volume, displacement: Volume, muse: Volume) -> dict[str, bool]:
    """Whether one piece of core takes the place of tissue from both sides of a barrier, by the host's own regions."""
    part = trimmed(labels)
    parts, count = pieces(nested_regions(part.array)[1])
    sources = displaced_points(part.grid.to_ras(np.argwhere(parts)), displacement)
    under = ndimage.map_coordinates(muse.array, muse.grid.to_index(sources).T, order=0)

    def reaches(region: tuple[int, ...]) -> np.ndarray:
        voxels = np.bincount(parts[parts > 0][np.isin(under, region)], minlength=count + 1)
        return voxels * part.grid.voxel_mm3 / 1000 >= _LEAST_CROSSING_ML

    return {
        "core through the tentorium": bool((reaches(CEREBELLUM) & reaches(LOBES)).any()),
        "core from the temporal lobe into the midbrain": bool((reaches(TEMPORAL) & reaches(BRAINSTEM)).any()),
    }


def impossible_falx(anatomy: Anatomy, displacement: Volume) -> dict[str, bool]:
    """The falx hangs from the skull, so only its free edge can give way."""
    midline, brain = anatomy.midline, anatomy.grid.to_ras(2 * np.argwhere(anatomy.brain.numpy()[::2, ::2, ::2]))
    offsets = midline.offset_mm(brain)
    near = (np.abs(offsets) < 4) & (brain[:, 2] > brain[:, 2].max() - _VERTEX_MM)
    falx = brain[near] - offsets[near, None] * midline.normal
    shift = np.abs(midline.offset_mm(displaced_points(falx, displacement))).max(initial=0)
    return {"falx bent near the vertex": bool(shift > _MOST_FALX_SHIFT_MM)}
