"""Measures of texture inside a tumor, the same for real and synthetic images."""

import itertools

import numpy as np
import torch
from scipy import ndimage, stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from TumorSynthLib.compute.filters import blur, high_pass
from TumorSynthLib.domain.labels import EDEMA, ENHANCING, NECROSIS

PERIODS = (2, 4, 8)
PATCH, PATCHES = 7, 200
_FEWEST_VOXELS = 1000


def zones_of(labels: np.ndarray, inner_brain: np.ndarray) -> dict[str, np.ndarray]:
    """Each region, and 2 mm on each side of the outline, away from the brain's own edge."""
    whole = labels > 0
    outline = ndimage.binary_dilation(whole, iterations=2) & ~ndimage.binary_erosion(whole, iterations=2)
    masks = {"edema": labels == EDEMA, "enhancing": labels == ENHANCING, "necrosis": labels == NECROSIS}
    return {name: mask & inner_brain for name, mask in (masks | {"outline": outline}).items()}


def texture_sd(images: torch.Tensor, zones: dict[str, np.ndarray]) -> np.ndarray:
    """(zone, part, contrast): the high-pass SD in all of a zone, then in its back and front halves. NaN under 1 mL."""
    texture, values = high_pass(images).numpy(), np.full((len(zones), 3, len(images)), np.nan)
    for index, zone in enumerate(zones.values()):
        if zone.sum() >= _FEWEST_VOXELS:
            inside = texture[:, zone][:, np.argsort(np.nonzero(zone)[1], kind="stable")]
            values[index] = [part.std(1) for part in (inside, *np.array_split(inside, 2, axis=1))]
    return values


def periodicity(images: torch.Tensor, tumor: np.ndarray) -> np.ndarray:
    """For each of PERIODS, the strongest wave along any axis in any contrast's texture or its strength, in SDs."""
    texture = high_pass(images).numpy()[:, tumor]
    signals = stats.zscore(np.vstack([texture, np.abs(texture)]), axis=1)
    waves = [np.exp(2j * np.pi * np.argwhere(tumor) / period) for period in PERIODS]
    return np.array([np.abs(signals @ wave).max() / len(wave) for wave in waves])


def patch_centers(tumor: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of patches that lie wholly in the tumor, from back to front."""
    candidates = np.argwhere(ndimage.minimum_filter(tumor, PATCH))
    chosen = rng.permutation(candidates)[:PATCHES]
    return chosen[np.argsort(chosen[:, 1], kind="stable")]


def patch_features(images: torch.Tensor, centers: np.ndarray) -> np.ndarray:
    """Per contrast: two bands' strength, skew, kurtosis and smoothness along each axis; and how contrasts correlate."""
    offsets = np.moveaxis(np.indices((PATCH,) * 3) - PATCH // 2, 0, -1)
    index = (slice(None), *np.moveaxis(centers[:, None, None, None] + offsets, -1, 0))
    fine, band = high_pass(images).numpy()[index], (blur(images, 1) - blur(images, 2)).numpy()[index]
    space = (2, 3, 4)
    sd = fine.std(space) + 1e-6
    unit = (fine - fine.mean(space, keepdims=True)) / sd[..., None, None, None]
    features = [
        np.log(sd),
        np.log(band.std(space) + 1e-6),
        (unit**3).mean(space),
        np.log((unit**4).mean(space) + 1e-6),
    ]
    features += [np.log(np.square(np.diff(unit, axis=axis)).mean(space) + 1e-6) for axis in space]
    features += [(a * b).mean((1, 2, 3))[None] for a, b in itertools.combinations(unit, 2)]
    return np.vstack(features).T


def classifier_auc(first: list[np.ndarray], second: list[np.ndarray]) -> float:
    """How well the better of two classifiers tells the two sets of features apart, in patients it has not seen."""
    sets = [(kind, patient, rows) for kind, side in enumerate((first, second)) for patient, rows in enumerate(side)]
    kinds = np.concatenate([np.full(len(rows), kind) for kind, _, rows in sets])
    patients = np.concatenate([np.full(len(rows), patient) for _, patient, rows in sets])
    features, folds = np.vstack([rows for *_, rows in sets]), GroupKFold(min(5, len(set(patients))))
    classifiers = (
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
        HistGradientBoostingClassifier(random_state=0),
    )
    scores = [
        cross_val_predict(c, features, kinds, groups=patients, cv=folds, method="predict_proba") for c in classifiers
    ]
    return max(float(roc_auc_score(kinds, score[:, 1])) for score in scores)
