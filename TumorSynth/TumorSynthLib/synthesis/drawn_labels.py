"""Makes a user's own label map ready to be painted."""

import numpy as np
from scipy import ndimage

from ..compute.filters import smooth_noise
from ..compute.noise import tabled_noise
from ..compute.randomness import stream
from ..compute.ranking import top, trimmed
from ..compute.tensors import to_array
from ..domain.errors import TumorSynthError
from ..domain.labels import OUTLINE, LabelMap, labels_of, nested_regions
from ..domain.tumor import GLIOBLASTOMA_RADII
from ..domain.volume import Volume
from ..scans.scan import Scan

_MOST_OUTSIDE = 0.25
_LOBE_MM, _LOBE_DEPTH = 4.0, 0.12  # The size of a grown core's lobes, and their height as a share of its depth.


def paintable(scan: Scan, labels: LabelMap, seed: int) -> Volume:
    """Canonical, trimmed, and cut to the healthy brain. A bare outline gains a core."""
    if labels.array.ndim != 3 or not nested_regions(labels.array)[0].any():
        raise TumorSynthError("The label map marks no tumor.")
    part = trimmed(labels).canonical()
    regions = nested_regions(part.array)
    inside = regions & to_array(scan.changeable_on(part.grid))
    if (outside := 1 - inside[0].sum() / regions[0].sum()) > _MOST_OUTSIDE:
        raise TumorSynthError(
            f"{outside:.0%} of the label map lies outside the healthy brain; check that it is aligned with the scan."
        )
    if labels.read_as == OUTLINE:
        inside = _with_core(inside[0], part.grid.spacing_mm, seed)
    return trimmed(Volume(labels_of(inside), part.affine))


def _with_core(whole: np.ndarray, spacing_mm: np.ndarray, seed: int) -> np.ndarray:
    """Nested regions in a typical glioblastoma's proportions, each deep in the one around it."""
    noise, regions = tabled_noise(stream(seed, "core")), [whole]
    outer, *inner = GLIOBLASTOMA_RADII
    for radius in inner:
        depth = ndimage.distance_transform_edt(np.pad(regions[-1], 1), spacing_mm)[1:-1, 1:-1, 1:-1]
        lobes = to_array(smooth_noise(noise, whole.shape, _LOBE_MM / float(np.prod(spacing_mm) ** (1 / 3))))
        field = depth + _LOBE_DEPTH * depth.max() * lobes
        regions.append(top(field, round(whole.sum() * (radius / outer) ** 3), regions[-1]))
    return np.stack(regions)
