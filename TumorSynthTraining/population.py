"""Summarizes the training patients as the tables that the volumetric method draws from."""

import numpy as np

from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.domain.labels import EDEMA, ENHANCING
from TumorSynthLib.methods.volumetric.paint import host_traits
from TumorSynthLib.models.manifest import LevelTable, Population, SamplerTable

from .data.cache import Case
from .tasks.shape import LEAN

_RANDOM_PROMINENCE, _RANDOM_ROOM, _LEVEL_JITTER = (0.7, 1.3), 0.9, 0.4
# The shape network learns on cells too coarse to show the gaps in a thin rim, and without this leaves too few.
_NECROSIS_LEAN = 0.25
_TYPICAL_BLACK = {"flair": -1.15, "t1": -1.4, "t1c": -1.4, "t2": -0.55}


def population_of(cases: list[Case]) -> Population:
    imaged = [case for case in cases if case.has_images]
    intensities, known = _level_table(imaged), [case.measures.black_levels for case in imaged]
    black = {name: float(np.median([levels[name] for levels in known if name in levels])) for name in CONTRASTS}
    sampler = SamplerTable(
        foci=[np.round([focus.radii for focus in case.facts.foci], 1).tolist() for case in cases],
        places=np.round([case.measures.place for case in imaged], 2).tolist(),
        room=_RANDOM_ROOM,
        prominence=_RANDOM_PROMINENCE,
    )
    # Training data that was z-scored has lost its zero.
    black_levels = {name: round(min(black[name], _TYPICAL_BLACK[name]), 3) for name in CONTRASTS}
    return Population(intensities, sampler, black_levels, (LEAN, _NECROSIS_LEAN))


def _level_table(cases: list[Case]) -> LevelTable:
    measures = [case.measures for case in cases]
    levels = np.array([[level or [np.nan] * 4 for level in each.levels] for each in measures])
    levels = np.where(np.array([each.present for each in measures])[:, None] > 0, levels, np.nan)
    if np.isnan(levels).all(0).any():
        raise TumorSynthError("The training data must show each of the three regions in each of the four contrasts.")
    traits = np.array([host_traits(each.spreads, each.noise) for each in measures])
    levels, traits = (np.where(np.isnan(x), np.nanmedian(x, axis=0), x) for x in (levels, traits))
    _, core, necrosis = np.array([case.facts.foci[0].radii for case in cases]).T ** 3
    return LevelTable(
        levels=levels.round(3).tolist(),
        traits=traits.round(3).tolist(),
        enhancing_share=((core - necrosis) / np.maximum(core, 1)).round(3).tolist(),
        jitter=_LEVEL_JITTER,
        limits=_level_limits(levels).round(3).tolist(),
    )


def _level_limits(levels: np.ndarray) -> np.ndarray:
    """The patients' range. Only what makes a tumor show has a higher floor, as a user who places one expects it to."""
    limits: np.ndarray = np.percentile(levels, [1, 99], axis=0)
    for label, contrast in ((EDEMA, "flair"), (EDEMA, "t2"), (ENHANCING, "t1c")):
        region, channel = label - 1, CONTRASTS.index(contrast)
        limits[0, region, channel] = np.percentile(levels[:, region, channel], 20)
    return limits
