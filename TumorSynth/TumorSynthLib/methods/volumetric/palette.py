"""The intensities that one tumor gets in one host."""

from dataclasses import replace

import numpy as np
import torch

from ...compute.randomness import stream
from ...compute.tensors import to_array, to_tensor
from ...domain.contrasts import CONTRASTS
from ...models.manifest import Population
from ..levels import fitted_levels
from ..method import Focus
from .draft import Palette
from .shading import CSF_LEVELS, Shading
from .style import style_row

_FLAIR, _T1, _T1C, _T2 = range(len(CONTRASTS))
_WET = [_FLAIR, _T2]
_FLOOR_OF_SMALL_TUMORS = (11, 20), (1, 0)  # By the outer radius, as a share of the patients' median edema.
_USUAL_FLUID_ON_T2 = 2.4  # By how much it exceeds white matter, over that signal.


def palette_for(population: Population, focus: Focus, shading: Shading, traits: list[list[float]]) -> Palette:
    """traits: see `host_traits`."""
    row, rng = style_row(population.styles, focus.radii, focus.seed, [focus.kind]), stream(focus.seed, "levels")
    levels, looks = fitted_levels(population.intensities, row, traits, rng), list(population.styles[row].looks)
    white, black = (to_array(each).ravel() for each in (shading.typical, shading.black))
    fluid, signal, necrosis = CSF_LEVELS - white, white - black, levels[0]
    # Nobody would have found a small tumor that is faint, and the cortex around it would hide it.
    usual = np.median(population.intensities.levels, 0)[1] * np.interp(focus.radii[0], *_FLOOR_OF_SMALL_TUMORS)
    levels[1, _WET] = np.maximum(levels[1, _WET], usual[_WET])
    levels[1, _T1] = min(levels[1, _T1], usual[_T1])
    if focus.kind == "non-enhancing":
        necrosis[_T1] = min(necrosis[_T1], levels[1, _T1])
        necrosis[_WET] = np.maximum(necrosis[_WET], [usual[_FLAIR] or -np.inf, 0.9 * levels[1, _T2]])
    fluids = fluids_in(shading, levels)
    # Where fluid outshines white matter far more than in the patients, tumor does so by less.
    dimming = min(_USUAL_FLUID_ON_T2 * signal[_T2] / fluid[_T2], 1)
    levels[:, _T2] *= dimming**0.7
    fluids[:, _T2] *= 0.9 * dimming
    if focus.kind == "cystic":
        necrosis[:] = to_array(torch.lerp(fluids[0], fluids[1], rng.random()))
        palette, second = (0.3 * np.array(each) for each in (looks[0].palette, looks[0].second))
        looks[0] = replace(looks[0], palette=palette.tolist(), second=second.tolist())
    darkest, has_both_t1 = darkest_in(shading), not np.isnan(np.array(traits)[[_T1, _T1C]]).any()
    necrosis[:] = np.maximum(necrosis, 0.8 * to_array(darkest) / max(focus.prominence, 1))
    return Palette(
        str(focus.kind), to_tensor(levels), looks, darkest, fluids, focus.prominence, focus.seed, has_both_t1
    )


def fluids_in(shading: Shading, levels: np.ndarray) -> torch.Tensor:
    """See `Palette`. Protein makes a cyst's fluid brighter than CSF on T1, and often bright on FLAIR."""
    fluids = (CSF_LEVELS - to_array(shading.typical).ravel()) * [[0.4, 0.74, 0.72, 1.0], [0, 0.45, 0.4, 0.85]]
    fluids[1, _FLAIR] = 1.4 * levels[1, _FLAIR]
    fluids[:, _T2] = np.maximum(fluids[:, _T2], 1.3 * levels[1, _T2])
    return to_tensor(fluids)


def darkest_in(shading: Shading) -> torch.Tensor:
    """See `Palette`."""
    white, black = (to_array(each).ravel() for each in (shading.typical, shading.black))
    darkest = np.minimum(np.maximum(CSF_LEVELS, black) - white, -0.1)
    darkest[_T2] = 0.7 * (black - white)[_T2]
    return to_tensor(darkest)
