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
from .shading import Shading
from .style import style_row

_FLAIR, _T1, _T1C, _T2 = range(len(CONTRASTS))
_CSF = np.array([-1, -1, -1, 1])  # In normalized intensity.
_USUAL_FLUID_ON_T2 = 2.4  # By how much it exceeds white matter, over that signal.


def palette_for(population: Population, focus: Focus, shading: Shading, traits: list[list[float]]) -> Palette:
    """traits: see `host_traits`."""
    row, rng = style_row(population.styles, focus.radii, focus.seed, [focus.kind]), stream(focus.seed, "levels")
    levels, looks = fitted_levels(population.intensities, row, traits, rng), list(population.styles[row].looks)
    white, black = (to_array(each).ravel() for each in (shading.typical, shading.black))
    fluid, signal, necrosis = _CSF - white, white - black, levels[0]
    # Where fluid outshines white matter far more than in the patients, tumor does so by less.
    levels[:, _T2] *= min(_USUAL_FLUID_ON_T2 * signal[_T2] / fluid[_T2], 1) ** 0.7
    if focus.kind == "cystic":  # Protein makes a cyst's fluid brighter than CSF on T1, and often bright on FLAIR.
        protein = rng.uniform(0.15, 1)
        necrosis[[_T1, _T1C]] = (0.8 - 0.4 * protein) * fluid[[_T1, _T1C]]
        necrosis[_FLAIR] = np.interp(protein, (0, 1), (0.6 * fluid[_FLAIR], 1.3 * levels[1, _FLAIR]))
        necrosis[_T2] = max(rng.uniform(0.85, 1.05) * fluid[_T2], 1.3 * levels[1, _T2])
        palette, second = (0.3 * np.array(each) for each in (looks[0].palette, looks[0].second))
        looks[0] = replace(looks[0], palette=palette.tolist(), second=second.tolist())
    # Necrosis is no darker than CSF, and a contrast agent darkens nothing.
    darkest = darkest_in(shading)
    if not np.isnan(np.array(traits)[[_T1, _T1C]]).any():
        excess = max(necrosis[_T1] / signal[_T1] - necrosis[_T1C] / signal[_T1C] + 0.07, 0)
        necrosis[[_T1, _T1C]] += excess * signal[[_T1, _T1C]] * (-0.6, 0.4)
    necrosis[:] = np.maximum(necrosis, 0.8 * to_array(darkest) / max(focus.prominence, 1))
    return Palette(str(focus.kind), to_tensor(levels), looks, darkest, focus.prominence, focus.seed)


def darkest_in(shading: Shading) -> torch.Tensor:
    """See `Palette`."""
    white, black = (to_array(each).ravel() for each in (shading.typical, shading.black))
    darkest = np.minimum(np.maximum(_CSF, black) - white, -0.1)
    darkest[_T2] = 0.7 * (black - white)[_T2]
    return to_tensor(darkest)
