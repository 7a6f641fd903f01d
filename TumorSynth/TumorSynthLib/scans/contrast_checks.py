"""Tells from the image itself that it is not the contrast which it is given as.

The limits lie well outside the range measured in 290 correctly named volumes, of patients and volunteers, so that
only a clear mismatch is refused.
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

_T2_FLUID_FROM, _OTHER_FLUID_UP_TO = 0.0, 0.45  # Measured: from 0.15 on T2, and up to 0.25 on the others.
_T1_WHITE_FROM, _FLAIR_WHITE_UP_TO = 0.1, 0.75  # Measured: from 0.26 on T1 and T1c, and up to 0.57 on FLAIR.
_SWAP_MARGIN = 0.2
_T1C_VESSELS_FROM = 0.7  # Over those of the same person's T1. Measured: from 1.07.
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
    for name, sign in signs.items():
        if reason := _mismatch(name, sign):
            title = CONTRAST_TITLES[name]
            raise TumorSynthError(f"The {title} does not look like one: {reason}. Give it as the contrast that it is.")


def _swapped(signs: dict[str, _Signs]) -> Iterator[tuple[str, str]]:
    """Two contrasts of one person tell more against each other than either does alone."""
    dark_fluid = {name: sign for name, sign in signs.items() if sign.fluid < _OTHER_FLUID_UP_TO}
    if "t2" in signs:
        yield from ((name, "t2") for name, sign in signs.items() if sign.fluid > signs["t2"].fluid + _SWAP_MARGIN)
    for name in ("t1", "t1c"):
        if {name, "flair"} <= set(dark_fluid) and signs["flair"].white > signs[name].white + _SWAP_MARGIN:
            yield "flair", name
    if {"t1", "t1c"} <= set(dark_fluid) and signs["t1c"].vessels < _T1C_VESSELS_FROM * signs["t1"].vessels:
        yield "t1", "t1c"


def _mismatch(contrast: str, sign: _Signs) -> str | None:
    if contrast == "t2":
        return "its fluid is dark" if sign.fluid < _T2_FLUID_FROM else None
    if sign.fluid > _OTHER_FLUID_UP_TO:
        return "its fluid is bright, as on T2"
    if contrast == "flair":
        return "its white matter is bright, as on T1" if sign.white > _FLAIR_WHITE_UP_TO else None
    return "its white matter is no brighter than its cortex" if sign.white < _T1_WHITE_FROM else None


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
