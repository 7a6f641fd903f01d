"""Regions of an exact size: the top-ranked voxels of a field."""

import numpy as np
import torch
from scipy import ndimage

from ..domain.labels import labels_of, nested_regions
from ..domain.volume import Grid, Volume, bounding_box
from .resampling import resample
from .tensors import to_array, to_tensor


def top(field: np.ndarray, count: int, within: np.ndarray) -> np.ndarray:
    """The `count` highest voxels of `within`, or all of them if it has no more."""
    values = field[within]
    if count >= len(values):
        return within.copy()
    if count <= 0:
        return np.zeros_like(within)
    cut = np.partition(values, -count)[-count]
    chosen = within & (field > cut)
    chosen.flat[np.flatnonzero(within & (field == cut))[: count - np.count_nonzero(chosen)]] = True
    return chosen


def largest_piece(mask: np.ndarray) -> np.ndarray:
    """The largest set of the mask's voxels that touch by their faces."""
    if not mask.any():
        return mask
    parts, found = ndimage.label(mask[box := bounding_box(np.atleast_3d(mask))[: mask.ndim]])
    if found == 1:
        return mask
    largest = np.zeros_like(mask)
    largest[box] = parts == np.bincount(parts[mask[box]]).argmax()
    return largest


def top_connected(field: np.ndarray, count: int, within: np.ndarray) -> np.ndarray:
    """`top` in one piece: islands are struck out, and the largest piece grows by as much."""
    region = top(field, count, within)
    for attempt in range(1, 5):
        main = largest_piece(region)
        if np.count_nonzero(main) >= min(0.995 * count, int(region.sum())):
            break
        # Later tries also confine the growth, which would otherwise keep seeding new islands.
        near = ndimage.maximum_filter(main, 15 - 3 * attempt)
        allowed = within & near & (main | ~region)
        if np.count_nonzero(allowed) < count:
            allowed = within & (main | ~region)
        if np.count_nonzero(allowed) < count:
            break
        within, region = allowed, top(field, count, allowed)
    return region


def in_one_piece(region: np.ndarray, field: np.ndarray, count: int, within: np.ndarray) -> np.ndarray:
    """A result of `top_connected` without its last specks: the main piece takes as many of its best neighbors."""
    region = largest_piece(region)
    while (lacking := count - int(np.count_nonzero(region))) > 0:
        beside = _grown(region) & within & ~region
        if not beside.any():
            break
        region = region | top(field, lacking, beside)
    return region


def regrid_labels(labels: Volume, target: Grid, allowed: torch.Tensor) -> np.ndarray:
    """A canonical label map on `target`, within `allowed`, each region as near to its volume as can be."""
    if target.shares_lattice(labels.grid):
        return to_array(resample(to_tensor(labels.array, np.uint8), labels.grid, target) * allowed)
    shares = to_array(resample(to_tensor(nested_regions(labels.array)), labels.grid, target))
    within, regions = to_array(allowed), []
    for share in shares:
        within = top(share, round(float(share.sum(dtype=np.float64))), within & (share > 1e-3))
        regions.append(within)
    return labels_of(np.stack(regions))


def trimmed(labels: Volume) -> Volume:
    """The smallest part of a non-empty label map that holds all its labels."""
    return labels.part(bounding_box(labels.array))


def top_without_specks(field: np.ndarray, count: int, within: np.ndarray, smallest: int) -> np.ndarray:
    """`top`, where neither it nor the rest of `within` has a piece under `smallest` voxels beside a larger one."""
    region = top(field, count, within)
    for _ in range(2):
        inside, outside = _specks(region, smallest), _specks(within & ~region, smallest)
        if not (inside.any() or outside.any()):
            return region
        field = np.where(inside, -np.inf, np.where(outside, np.inf, field))
        region = top(field, count, within)
    tidied = (region & ~_specks(region, smallest)) | _specks(within & ~region, smallest)
    return tidied if abs(np.count_nonzero(tidied) - count) <= 0.02 * count else region


def _grown(mask: np.ndarray) -> np.ndarray:
    """With the neighbors across its faces. SciPy's dilation takes twenty times as long."""
    grown = mask.copy()
    for axis in range(3):
        to, of = np.moveaxis(grown, axis, 0), np.moveaxis(mask, axis, 0)
        to[1:] |= of[:-1]
        to[:-1] |= of[1:]
    return grown


def _specks(mask: np.ndarray, smallest: int) -> np.ndarray:
    parts, found = ndimage.label(mask, np.ones((3, 3, 3)))
    if found <= 1:
        return np.zeros_like(mask)
    sizes = np.bincount(parts[mask])
    return mask & (sizes < min(smallest, int(sizes.max())))[parts]
