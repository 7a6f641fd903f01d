"""Kim et al.'s equation 9, and paired confidence intervals over patients and seeds."""

import warnings

import numpy as np

METRICS = ("Dice", "sensitivity", "precision")
_ROUNDS, _RESAMPLES = 20, 500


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
    """Of (seed, patient, region), in the seeds that both have: the gain in `mean_dice`, and its 95% interval.

    The percentile bootstrap draws both the patients and the seeds anew.
    """
    seeds, rng = min(len(dice), len(baseline)), np.random.default_rng(0)
    gains, means = dice[:seeds] - baseline[:seeds], []
    for _ in range(_ROUNDS):
        runs, patients = (rng.integers(size, size=(_RESAMPLES, size)) for size in gains.shape[:2])
        means.append(mean_dice(gains[runs[:, :, None], patients[:, None]].mean(1)))
    return [float(mean_dice(gains.mean(0))), *np.nanpercentile(np.concatenate(means), [2.5, 97.5]).tolist()]
