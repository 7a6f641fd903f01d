"""Kim et al.'s equation 9, and paired confidence intervals over patients."""

import warnings

import numpy as np

REGIONS = ("whole", "core", "enhancing")
METRICS = ("Dice", "sensitivity", "precision")
_RESAMPLES = 10_000


def scores(counts: np.ndarray) -> np.ndarray:
    """From (..., 3) voxels in both, in the prediction and in the reference, to (..., metric) in percent.

    A region that the reference lacks is NaN. An empty prediction has a precision of 0.
    """
    both, found, true = np.moveaxis(counts, -1, 0)
    true = np.where(true > 0, true, np.nan)
    return 100 * np.stack([2 * both / (found + true), both / true, both / np.maximum(found, 1) + 0 * true], -1)


def over_patients(values: np.ndarray, axis: int = 0) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mean of empty slice")  # A region that no patient has stays NaN.
        return np.nanmean(values, axis)


def mean_dice(dice: np.ndarray) -> np.ndarray:
    """Of (..., patient, region): over patients, and then over regions."""
    return over_patients(over_patients(dice, -2), -1)


def paired_gain(dice: np.ndarray, baseline: np.ndarray) -> list[float]:
    """The gain in `mean_dice` and its 95% interval, by the percentile bootstrap over patients."""
    gains = dice - baseline
    drawn = np.random.default_rng(0).integers(len(gains), size=(_RESAMPLES, len(gains)))
    means = [mean_dice(gains[some]) for some in np.array_split(drawn, 20)]
    return [float(mean_dice(gains)), *np.nanpercentile(np.concatenate(means), [2.5, 97.5]).tolist()]
