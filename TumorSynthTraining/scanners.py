"""Measures how each training patient's scanner shows normal brain, for estimated contrasts to draw from."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from TumorSynthLib.compute.filters import blur_within, high_pass, soft_clip
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.models.scanner_table import ContrastLook, ScannerTable
from TumorSynthLib.scans.tissue import tissue_map
from TumorSynthLib.synthesis.estimates.noise import MOST_SMOOTHING, noise_kernel
from TumorSynthLib.synthesis.estimates.tissue_levels import middle_slab, pure_tissues, tissue_levels

from .data.cache import Case

_MOST_PATIENTS = 200
_CLEAREST_SHARE = {"flair": 0.8, "t1": 0.8, "t1c": 0.9, "t2": 1.0}
_SMOOTHINGS = np.linspace(0, MOST_SMOOTHING, 15)


def scanner_table(cases: list[Case]) -> ScannerTable:
    imaged = [case for case in cases if case.has_images]
    patients = [_looks(case) for case in imaged[:: 1 + len(imaged) // _MOST_PATIENTS]]
    for contrast, share in _CLEAREST_SHARE.items():
        if rows := [patient for patient in patients if contrast in patient]:
            csf = _among_clearest([row[contrast].csf for row in rows], share)
            gray = _among_clearest([row[contrast].gray for row in rows], share)
            for row, its_csf, its_gray in zip(rows, csf, gray, strict=True):
                row[contrast] = replace(row[contrast], csf=its_csf, gray=its_gray)
    return ScannerTable(patients)


def _among_clearest(levels: list[float], share: float) -> list[float]:
    """In the same order, but spread over the `share` of them that lies farthest from white matter.

    Thick slices and misalignment mix the tissues, so the flattest levels are not what a sharp scan would show.
    """
    ranks = (np.argsort(np.argsort(levels)) + 0.5) / len(levels)
    start = 1 - share if np.median(levels) > 1 else 0
    spread: list[float] = np.quantile(levels, start + share * ranks).round(3).tolist()
    return spread


def _looks(case: Case) -> dict[str, ContrastLook]:
    slab = middle_slab(case.grid("images"))
    images, brain, healthy = (case.crop(name, slab).contiguous() for name in ("images", "brain", "healthy"))
    given = {name: images[CONTRASTS.index(name)].float() for name in case.measures.black_levels}
    pure = pure_tissues(tissue_map(given, brain, healthy), healthy)
    return {name: _look(image, case.measures.black_levels[name], healthy, pure) for name, image in given.items()}


def _look(image: torch.Tensor, black: float, healthy: torch.Tensor, pure: list[torch.Tensor]) -> ContrastLook:
    darkest, brightest = np.percentile(image[::2, ::2, ::2][healthy[::2, ::2, ::2]].numpy(), [0.01, 99.8])
    black = min(black, darkest)  # Data that was z-scored has lost its zero.
    csf, gray, white = tissue_levels(image, pure) - black
    signal, deep = (image - black) / white, pure[2]
    texture = high_pass(signal)
    # Lesions and perivascular spaces are no noise.
    texture = soft_clip(texture, 10 * float(texture[deep].abs().median()) + 1e-6) * deep
    coarse, inside = signal[::4, ::4, ::4], deep[::4, ::4, ::4]
    first, second, third = (_smoothing(texture, deep, axis) for axis in range(3))
    return ContrastLook(
        csf=round(float(csf / white), 3),
        gray=round(float(gray / white), 3),
        brightest=round(float((brightest - black) / white), 3),
        noise=round(float(texture[deep].std()), 4),
        smoothing=(first, second, third),
        shading=round(float(blur_within(coarse, inside, 4)[inside].std().nan_to_num()), 3),
    )


def _smoothing(texture: torch.Tensor, deep: torch.Tensor, axis: int) -> float:
    """That which makes neighbors along `axis` as alike as they are in `texture`."""
    return round(float(np.interp(_likeness(texture, deep, axis), _likeness_by_smoothing(), _SMOOTHINGS)), 2)


def _likeness(texture: torch.Tensor, inside: torch.Tensor, axis: int) -> float:
    """The correlation of neighbors. `texture` is 0 where it is not `inside`."""
    power = (texture.square() * inside.roll(1, axis)).sum()
    return float((texture * texture.roll(1, axis)).sum() / power.clamp_min(1e-12))


@cache
def _likeness_by_smoothing() -> list[float]:
    kernels = [high_pass(noise_kernel((each,) * 3)) for each in _SMOOTHINGS.tolist()]
    return [_likeness(kernel, torch.ones_like(kernel), 0) for kernel in kernels]
