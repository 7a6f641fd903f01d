"""The intensities that one tumor gets in one host."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...compute.randomness import stream
from ...compute.tensors import to_array, to_tensor
from ...domain.contrasts import CONTRASTS
from ...models.manifest import Population
from ...models.styles import PALETTE_KNOTS, Look
from ..levels import fitted_levels
from ..method import Focus
from .shading import CSF_LEVELS, Shading
from .style import style_row

_FLAIR, _T1, _T1C, _T2 = range(len(CONTRASTS))
_WET = [_FLAIR, _T2]
_FLOOR_OF_SMALL_TUMORS = (11, 20), (1, 0)  # By the outer radius, as a share of the patients' median edema.
_USUAL_FLUID_ON_T1S = (-1.25, -1.15)  # By how much it differs from white matter, on T1 and T1c.
_USUAL_FLUID_ON_T2 = 2.4  # By how much it exceeds white matter, over that signal.


@dataclass(frozen=True, eq=False)
class Palette:
    """What a tumor is painted with.

    levels: (3, 4), by how much necrosis, edema and enhancing tumor differ from white matter.
    darkest: (4), the same of CSF, where that is dark.
    fluids: (2, 4), the same of a cyst's fluid with little protein and with much.
    """

    kind: str
    levels: torch.Tensor
    looks: Sequence[Look]
    darkest: torch.Tensor
    fluids: torch.Tensor
    prominence: float
    seed: int


def palette_for(population: Population, focus: Focus, shading: Shading, traits: list[list[float]]) -> Palette:
    """traits: see `host_traits`."""
    row, rng = style_row(population.styles, focus.radii, focus.seed, [focus.kind]), stream(focus.seed, "levels")
    levels, looks = fitted_levels(population.intensities, row, traits, rng), list(population.styles[row].looks)
    white, black = (to_array(each).ravel() for each in (shading.typical, shading.black))
    fluid, signal, necrosis = CSF_LEVELS - white, white - black, levels[0]
    # Nobody would have found a small tumor that is faint, and the cortex around it would hide it.
    usual = np.median(population.intensities.levels, 0)[1] * np.interp(focus.radii[0], *_FLOOR_OF_SMALL_TUMORS)
    for wet in _WET:
        levels[1, wet] = max(levels[1, wet], usual[wet])
    levels[1, _T1] = min(levels[1, _T1], usual[_T1])
    if focus.kind == "non-enhancing":
        necrosis[_T1] = min(necrosis[_T1], levels[1, _T1])
        necrosis[_WET] = np.maximum(necrosis[_WET], [usual[_FLAIR] or -np.inf, 0.9 * levels[1, _T2]])
    # A sharp T1 sets white matter farther off from the rest than the patients' do, and so from tumor too.
    sharpness = np.maximum(fluid[[_T1, _T1C]] / _USUAL_FLUID_ON_T1S, 1)
    levels[:, _T1] *= sharpness[0]
    levels[0, _T1C] *= sharpness[1]
    # Edema is about as dark as gray matter, which such a scan sets off by more still.
    levels[1, [_T1, _T1C]] *= sharpness ** np.array([1, 2])
    fluids = fluids_in(shading, levels)
    # Where fluid outshines white matter far more than in the patients, tumor does so by less.
    dimming = min(_USUAL_FLUID_ON_T2 * signal[_T2] / fluid[_T2], 1)
    levels[:, _T2] *= dimming**0.7
    fluids[:, _T2] *= 0.9 * dimming
    if focus.kind == "cystic":
        necrosis[:] = to_array(torch.lerp(fluids[0], fluids[1], rng.random()))
        palette, second = (0.3 * np.array(each) for each in (looks[0].palette, looks[0].second))
        looks[0] = replace(looks[0], palette=palette.tolist(), second=second.tolist())
    darkest = darkest_in(shading)
    necrosis[:] = np.maximum(necrosis, 0.8 * to_array(darkest) / max(focus.prominence, 1))
    return Palette(str(focus.kind), to_tensor(levels), looks, darkest, fluids, focus.prominence, focus.seed)


def fluids_in(shading: Shading, levels: np.ndarray) -> torch.Tensor:
    """See `Palette`. Protein makes a cyst's fluid brighter than CSF on T1, and often bright on FLAIR."""
    fluids = (CSF_LEVELS - to_array(shading.typical).ravel()) * [[0.4, 0.74, 0.72, 1.0], [0, 0.45, 0.4, 0.85]]
    fluids[1, _FLAIR] = 1.4 * levels[1, _FLAIR]
    least: float = 1.3 * levels[1, _T2]
    fluids[:, _T2] = fluids[:, _T2].clip(least)
    return to_tensor(fluids)


def darkest_in(shading: Shading) -> torch.Tensor:
    """See `Palette`."""
    white, black = (to_array(each).ravel() for each in (shading.typical, shading.black))
    darkest = np.minimum(np.maximum(CSF_LEVELS, black) - white, -0.1)
    darkest[_T2] = 0.7 * (black - white)[_T2]
    return to_tensor(darkest)


def knot_shares(main: torch.Tensor) -> torch.Tensor:
    """(knot, point): how much each of PALETTE_KNOTS counts at these values of a region's main variation."""
    knots = to_tensor(PALETTE_KNOTS).to(main)[:, None]
    return (1 - (main.clamp(knots[0], knots[-1]) - knots).abs() / (knots[1] - knots[0])).clamp_min(0)


def shaded(
    palette: Palette,
    region: int,
    weight: torch.Tensor,
    near: Sequence[torch.Tensor],
    noise: torch.Tensor,
    second: torch.Tensor,
) -> torch.Tensor:
    """(contrast, point): one region's intensities, also a little beyond the points that `weight` gives it."""
    look = palette.looks[region]
    weight = (weight + 1e-6) / (weight + 1e-6).sum()

    def standard(values: torch.Tensor, least_sd: float) -> torch.Tensor:
        values = values - values @ weight
        return values * (values.square() @ weight + least_sd**2).rsqrt()

    following = sum(slope * standard(depth, 0.03) for slope, depth in zip(look.along_depth, near, strict=True))
    rest = max(1 - float(np.square(look.along_depth).sum()), 0.25) ** 0.5
    # A patient's region also fades at its edge because the scanner blurs it, and that is done later.
    main = 1.1 * standard(0.8 * following + rest * standard(noise, 0.3), 0.1)
    colors, seconds = (to_tensor(each).to(main) for each in (look.palette, look.second))
    values = torch.addmm(palette.levels[region, :, None].to(main), colors.T, knot_shares(main))
    return values.addcmul_(seconds[:, None], second)
