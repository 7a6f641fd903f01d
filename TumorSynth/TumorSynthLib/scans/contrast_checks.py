"""Tells from the image itself that it is not the contrast which it is given as.

The limits lie well outside the range measured in 290 correctly named volumes of patients and volunteers, each also with
thicker slices and more noise. Where one sign varies much between scanners, a second must agree.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ..compute.filters import blur, blur_within
from ..compute.tensors import to_array, to_tensor
from ..domain.contrasts import CONTRAST_TITLES, CONTRASTS
from ..domain.errors import TumorSynthError
from ..domain.volume import Volume
from .anatomy import Anatomy

_DARK_FLUID, _VERY_DARK_FLUID = 0.0, -0.25  # T2 measures from 0.13.
_BRIGHT_FLUID = 0.45  # The others measure up to 0.25.
_DARK_WHITE, _BRIGHT_WHITE = -0.05, 0.75  # T1 and T1c measure from 0.26, and FLAIR up to 0.66.
_NO_BRIGHT_DETAIL, _LITTLE_BRIGHT_DETAIL = 1.15, 1.6  # A typical T1 measures 1.0 and FLAIR 1.7; T2 from 1.7.
_ENHANCED, _T1C_OVER_T1 = 2.3, 0.5  # T1 measures up to 2.1, and the same person's T1c from 0.9 times that.
_SWAP_MARGIN = 0.3
_AIR_SOFT_BONE = ((-1100, -900), (0, 80), (300, 4000))  # In Hounsfield units.


@dataclass(frozen=True)
class _Signs:
    """
    fluid: above 0 if what stands out of the tissue is bright, and below if it is dark.
    white: how much brighter the smooth, deep tissue is than the cortex.
    vessels: how far the brightest fine detail stands out, over how far the sulci do.
    """

    fluid: float
    white: float
    vessels: float


def check_not_ct(contrast: str, volume: Volume) -> None:
    values = volume.array[::4, ::4, ::4].astype(np.float32)
    air, soft, bone = (np.mean((values > low) & (values < high)) for low, high in _AIR_SOFT_BONE)
    if air > 0.1 and soft > 0.03 and bone > 0.005:
        raise TumorSynthError(f"The {CONTRAST_TITLES[contrast]} is a CT: its air is at -1000. TumorSynth needs an MRI.")


def check_contrasts(anatomy: Anatomy) -> None:
    images, brain = anatomy.images[:, ::2, ::2, ::2], (anatomy.healthy & anatomy.covered)[::2, ::2, ::2]
    inner = blur(brain.float(), 1) > 0.9
    signs = {name: _signs(images[CONTRASTS.index(name)].contiguous(), brain, inner) for name in anatomy.scales}
    if pair := next(_swapped(signs), None):
        first, second = (CONTRAST_TITLES[name] for name in pair)
        raise TumorSynthError(f"The {first} and the {second} look swapped; give each as the contrast that it is.")
    for name in signs:
        if reason := _mismatch(name, signs):
            title = CONTRAST_TITLES[name]
            raise TumorSynthError(f"The {title} does not look like one: {reason}. Give it as the contrast that it is.")


def _swapped(signs: dict[str, _Signs]) -> Iterator[tuple[str, str]]:
    """Two contrasts of one person tell more against each other than either does alone."""
    dark_fluid = {name for name, sign in signs.items() if sign.fluid < _BRIGHT_FLUID}
    if "t2" in signs:
        yield from ((name, "t2") for name, sign in signs.items() if sign.fluid > signs["t2"].fluid + _SWAP_MARGIN)
    for name in ("t1", "t1c"):
        if {name, "flair"} <= dark_fluid and signs["flair"].white > signs[name].white + _SWAP_MARGIN:
            yield "flair", name
    if {"t1", "t1c"} <= dark_fluid and signs["t1"].vessels > max(_ENHANCED, signs["t1c"].vessels / _T1C_OVER_T1):
        yield "t1", "t1c"


def _mismatch(contrast: str, signs: dict[str, _Signs]) -> str | None:
    sign = signs[contrast]
    if contrast == "t2":
        limit = _DARK_FLUID if sign.vessels < _LITTLE_BRIGHT_DETAIL else _VERY_DARK_FLUID
        return "its fluid is dark" if sign.fluid < limit else None
    if sign.fluid > _BRIGHT_FLUID:
        return "its fluid is bright, as on T2"
    if "flair" in signs and signs.keys() & {"t1", "t1c"}:  # They have been held against each other.
        return None
    if contrast == "flair":
        like_t1 = sign.white > _BRIGHT_WHITE and sign.vessels < _NO_BRIGHT_DETAIL
        return "its white matter is bright, as on T1" if like_t1 else None
    return "its white matter is no brighter than its cortex" if sign.white < _DARK_WHITE else None


def _signs(image: torch.Tensor, brain: torch.Tensor, inner: torch.Tensor) -> _Signs:
    """On voxels of about 2 mm."""
    inside = to_array(inner)
    detail = to_array(image - blur_within(image, inner, 2.5))
    usual = np.percentile(to_array(image)[inside], [10, 90]).tolist()
    flat = to_array(image - blur_within(image.clamp(*usual), inner, 8))  # Without the coil's shading.
    darkest, lower, upper = np.percentile(flat[inside], [8, 25, 75])
    # Cortex lies next to the darkest voxels, which on T1 and FLAIR are fluid, and white matter far from them.
    dark = (flat < darkest) | ~to_array(brain)
    nearness = to_array(blur(to_tensor(dark), 1.5))
    deep, cortex = flat[inside & (nearness < 0.01)], flat[inside & ~dark & (nearness > 0.08) & (nearness < 0.2)]
    step = (np.median(deep) - np.median(cortex)) / (upper - lower) if len(deep) and len(cortex) else np.nan
    # The smoothest places are white matter, too.
    roughness = to_array(blur(to_tensor(np.abs(detail) * inside), 1))[inside]
    smooth_rank = np.mean(flat[inside] < np.median(flat[inside][roughness <= np.percentile(roughness, 20)]))
    detail_skew, (sulci, brightest) = _skew(detail[inside], 5), np.percentile(detail[inside], [5, 99.5])
    return _Signs(
        fluid=detail_skew + _skew(flat[inside], 15),
        white=float(step + 3 * (smooth_rank - 0.5)) - detail_skew,
        vessels=float(brightest / -sulci),
    )


def _skew(values: np.ndarray, percent: float) -> float:
    low, middle, high = np.percentile(values, [percent, 50, 100 - percent])
    return float((low + high - 2 * middle) / (high - low))
