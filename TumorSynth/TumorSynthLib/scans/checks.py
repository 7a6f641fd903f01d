"""Refuses scans that would give a wrong result without a word."""

import numpy as np
from scipy.special import entr

from ..compute.tensors import to_array
from ..domain.contrasts import CONTRAST_TITLES, CONTRASTS
from ..domain.errors import TumorSynthError
from .anatomy import Anatomy

_SHIFT_VOXELS = 5
_BINS = 12


def check_brain_like(anatomy: Anatomy) -> None:
    """In a brain, neighboring voxels are alike and voxels a gyrus apart are not. Noise and ramps fail."""
    points = _inner_points(anatomy)
    for contrast in anatomy.scales:
        near, far = (_likeness(anatomy, contrast, points, distance) for distance in (3, _SHIFT_VOXELS))
        if not (near > 0.08 and far < 0.95):
            raise TumorSynthError(f"The {CONTRAST_TITLES[contrast]} holds no brain: it shows no anatomy in the mask.")


def check_aligned(anatomy: Anatomy, reference: str) -> None:
    """Aligned contrasts tell clearly more about each other in place than a few millimeters off."""
    points = _inner_points(anatomy)
    fixed = _binned(_at(anatomy, reference, points))
    for contrast in anatomy.scales.keys() - {reference}:
        shifts = _SHIFT_VOXELS * np.vstack([np.zeros(3, int), np.eye(3, dtype=int), -np.eye(3, dtype=int)])
        in_place, *off = (_shared_information(fixed, _binned(_at(anatomy, contrast, points + s))) for s in shifts)
        # Among 106 pairs of BraTS contrasts this ratio was at least 1.20, and at most 1.09 when 10 mm off.
        if in_place < 1.12 * np.mean(off):
            raise TumorSynthError(
                f"The {CONTRAST_TITLES[contrast]} is not aligned with the {CONTRAST_TITLES[reference]}; "
                "register the contrasts to each other first."
            )


def _inner_points(anatomy: Anatomy) -> np.ndarray:
    """A sample of voxels that stay in the brain under every shift."""
    brain = to_array(anatomy.covered)
    points = 4 * np.argwhere(brain[::4, ::4, ::4])
    for shift in _SHIFT_VOXELS * np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)]):
        points = points[brain[tuple((points + shift).T)]]
    if len(points) < 500:
        raise TumorSynthError(
            "The brain, as far as all contrasts show it, is too thin or too scattered; check the mask."
        )
    return points


def _at(anatomy: Anatomy, contrast: str, points: np.ndarray) -> np.ndarray:
    return to_array(anatomy.images[CONTRASTS.index(contrast)])[tuple(points.T)]


def _likeness(anatomy: Anatomy, contrast: str, points: np.ndarray, distance: int) -> float:
    here = _at(anatomy, contrast, points)
    shifts = distance * np.eye(3, dtype=int)
    return float(np.mean([np.corrcoef(here, _at(anatomy, contrast, points + shift))[0, 1] for shift in shifts]))


def _binned(values: np.ndarray) -> np.ndarray:
    return np.digitize(values, np.quantile(values, np.arange(1, _BINS) / _BINS))


def _shared_information(first: np.ndarray, second: np.ndarray) -> float:
    joint = np.bincount(first * _BINS + second, minlength=_BINS**2).reshape(_BINS, _BINS) / len(first)
    return float(entr(joint.sum(0)).sum() + entr(joint.sum(1)).sum() - entr(joint).sum())
