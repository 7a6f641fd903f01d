"""Summarizes the training patients as the tables that the volumetric method draws from."""

from dataclasses import astuple, replace

import numpy as np

from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.domain.labels import EDEMA, ENHANCING
from TumorSynthLib.methods.levels import host_traits
from TumorSynthLib.models.manifest import LevelTable, Population, SamplerTable
from TumorSynthLib.models.styles import Look, Style

from .data.cache import Case
from .data.styles import as_drawn, kind_of, looks_of, outline_of
from .scanners import scanner_table

_RANDOM_PROMINENCE, _RANDOM_ROOM, _LEVEL_JITTER, _FAINTEST_PERCENTILE = (0.8, 1.25), 0.64, 0.35, 10
# Raters draw a rim by a threshold, which frays it. Asked for their measures, the shape network breaks it into beads.
# It falls short of their lobes, however.
_RAGGEDNESS_OF_LABELS, _MOST_RAGGED = (0.3, -0.3, -0.1, 0.8, 0.3, 0.7, 0), (0.8, 2, 2, 0.2, 0.8, 0, 2)
_CORE_ROOM = 0.76
_BRAIN_SPREAD_MM = (32, 39, 28)  # The usual units of a `BrainFrame`.
_TYPICAL_BLACK = {"flair": -1.15, "t1": -1.4, "t1c": -1.4, "t2": -0.55}


def population_of(cases: list[Case]) -> Population:
    imaged = [case for case in cases if case.has_images]
    measured = [looks_of(case) for case in imaged]
    levels = [[region and region[0] for region in each] for each in measured]
    table = _level_table(imaged, levels, _LEVEL_JITTER, _FAINTEST_PERCENTILE)
    # For a region that a patient lacks, and a user may yet ask of their style.
    usual = [_mean_look([each[1] for each in region if each]) for region in zip(*measured, strict=True)]
    styles = [
        _style(case, [own[1] if own else other for own, other in zip(regions, usual, strict=True)])
        for case, regions in zip(imaged, measured, strict=True)
    ]
    foci = [[as_drawn(focus.radii) for focus in case.facts.foci] for case in cases]
    sampler = SamplerTable(foci, _places_of_cores(imaged), _RANDOM_ROOM, _RANDOM_PROMINENCE, _CORE_ROOM)
    return Population(table, sampler, _black_levels(imaged), styles=tuple(styles), scanners=scanner_table(imaged))


def population_03_of(cases: list[Case]) -> Population:
    """For the networks of release 0.3, with the numbers that they were made for."""
    imaged = [case for case in cases if case.has_images]
    table = _level_table(imaged, [case.measures.levels for case in imaged], jitter=0.4, faintest_percentile=20)
    foci = [np.round([focus.radii for focus in case.facts.foci], 1).tolist() for case in cases]
    sampler = SamplerTable(foci, _places(imaged), room=0.9, prominence=(0.7, 1.3))
    return Population(table, sampler, _black_levels(imaged), lean=(0.2, 0.25))


def _style(case: Case, looks: list[Look]) -> Style:
    outline = outline_of(case)
    outer, core, necrosis = as_drawn(outline.radii)
    form = np.minimum(np.subtract(outline.form, _RAGGEDNESS_OF_LABELS), _MOST_RAGGED).round(2).tolist()
    lopsidedness = round(float(np.linalg.norm(outline.core_offset_ras)) / outer, 2)
    return Style(kind_of(case), (outer, core, necrosis), form, lopsidedness, round(outline.fingers, 2), looks)


def _mean_look(looks: list[Look]) -> Look:
    mean = Look(*(np.mean(values, 0).round(3).tolist() for values in zip(*map(astuple, looks), strict=True)))
    return replace(mean, second=looks[0].second)  # Its sign is arbitrary, so its mean is 0.


def _places(cases: list[Case]) -> list[list[float]]:
    places: list[list[float]] = np.round([case.measures.place for case in cases], 2).tolist()
    return places


def _places_of_cores(cases: list[Case]) -> list[list[float]]:
    """The circles' center is the core's, which lies nearer to the surface than that of the whole tumor."""
    offsets = np.array([outline_of(case).core_offset_ras for case in cases]) / _BRAIN_SPREAD_MM
    places: list[list[float]] = (_places(cases) + offsets).round(2).tolist()
    return places


def _black_levels(cases: list[Case]) -> dict[str, float]:
    known = [case.measures.black_levels for case in cases]
    black = {name: float(np.median([levels[name] for levels in known if name in levels])) for name in CONTRASTS}
    # Training data that was z-scored has lost its zero.
    return {name: round(min(black[name], _TYPICAL_BLACK[name]), 3) for name in CONTRASTS}


def _level_table(
    cases: list[Case], measured: list[list[list[float] | None]], jitter: float, faintest_percentile: float
) -> LevelTable:
    measures = [case.measures for case in cases]
    levels = np.array([[level or [np.nan] * 4 for level in each] for each in measured])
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
        jitter=jitter,
        limits=_level_limits(levels, faintest_percentile).round(3).tolist(),
    )


def _level_limits(levels: np.ndarray, faintest_percentile: float) -> np.ndarray:
    """The patients' range. Only what makes a tumor show has a higher floor, as a user who places one expects it to."""
    limits: np.ndarray = np.percentile(levels, [1, 99], axis=0)
    for label, contrast in ((EDEMA, "flair"), (EDEMA, "t2"), (ENHANCING, "t1c")):
        region, channel = label - 1, CONTRASTS.index(contrast)
        faintest: float = np.percentile(levels[:, region, channel], faintest_percentile)
        limits[0, region, channel] = faintest
    return limits
