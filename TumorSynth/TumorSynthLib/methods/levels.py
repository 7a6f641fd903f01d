"""Each region's intensity in each contrast: a training patient's, fitted to the host."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..domain.contrasts import CONTRASTS
from ..models.manifest import LevelTable

_TRUSTED_PERCENTILES = (15, 85)  # A template has less noise than any patient, so the regression is not taken far.


def host_traits(spreads: Mapping[str, float], noise: Sequence[float]) -> list[list[float]]:
    """For each contrast, what predicts a tumor's levels in it: its tissues' contrast and its noise. NaN if absent."""
    pairs = [(spreads.get(contrast, np.nan), sd) for contrast, sd in zip(CONTRASTS, noise, strict=True)]
    traits: list[list[float]] = np.log(np.maximum(pairs, 1e-3)).tolist()
    return traits


def fitted_levels(table: LevelTable, row: int, traits: list[list[float]], rng: np.random.Generator) -> np.ndarray:
    """(3, 4): that patient's levels, jittered as they vary together between patients, and fitted to `host_traits`."""
    levels, known = np.array(table.levels), np.array(table.traits)
    varying = levels - levels.mean(0)
    jitter = np.tensordot(rng.standard_normal(len(levels)), varying, 1) / np.sqrt(len(levels))
    drawn = levels[row] + table.jitter * jitter
    low, high = np.percentile(known, _TRUSTED_PERCENTILES, axis=0)
    trusted: np.ndarray = np.clip(traits, low, high)
    shift = np.nan_to_num(trusted - known[row])
    for contrast in range(len(CONTRASTS)):
        slopes = np.linalg.lstsq((known - known.mean(0))[:, contrast], varying[:, :, contrast], rcond=None)[0]
        drawn[:, contrast] += shift[contrast] @ slopes
    fitted: np.ndarray = np.clip(drawn, *np.array(table.limits))
    return fitted
