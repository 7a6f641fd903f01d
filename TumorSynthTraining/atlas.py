"""Derives the atlas from healthy heads with MUSE labels."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from TumorSynthLib.compute.filters import blur
from TumorSynthLib.compute.resampling import resample, resample_volume
from TumorSynthLib.compute.tensors import to_array, to_tensor
from TumorSynthLib.domain.errors import TumorSynthError, first_line
from TumorSynthLib.domain.regions import LOBES, REGIONS
from TumorSynthLib.domain.volume import RAS, Grid, Volume
from TumorSynthLib.files.volumes import read_volume
from TumorSynthLib.models.atlas import Atlas
from TumorSynthLib.scans.anatomy import Anatomy
from TumorSynthLib.scans.regions.registration import CoarseBrain, Registration

CREDIT = (
    "An average of {count} healthy heads of the IXI data set (https://brain-development.org/ixi-dataset/), with "
    "automatic MUSE labels grouped into regions. IXI's terms are CC BY-SA 3.0 "
    "(https://creativecommons.org/licenses/by-sa/3.0/), known second-hand; this atlas is shared on the same terms."
)
GRID = RAS.lattice((-82.5, -105, -96), (56, 70, 60), 3)
# Each region's rows of the MUSE table. The ventral diencephalon is mostly midbrain, with the cerebral peduncles.
MUSE_ROWS = {
    "frontal": (504, 100, 101, 138, 139),  # With the anterior and middle cingulate gyri.
    "temporal": (508, 307, 31, 32, 47, 48),  # With the medial temporal cortex, amygdala and hippocampus.
    "parietal": (507, 166, 167),  # With the posterior cingulate gyri.
    "occipital": (506,),
    "deep": (401, 402, 75, 76, 91, 92, 93, 94),  # Basal ganglia, thalami, basal forebrain and internal capsules.
    "cerebellum": (502,),
    "brainstem": (35, 61, 62),
    "callosum": (501,),  # No region, but the falx ends above it.
}
_ROUNDS = 3
# The labels do not show the falx. Its free edge touches the splenium, and in front leaves the cingulate gyrus bare.
_FALX_GAP_MM = (0, 10)  # From the corpus callosum, at its back and at its front.
_FALX_BENDING_MM = 14  # It is rigid from this far beyond its edge.
# The falx sends all flow under its edge. With this stiffness there, the midline shifts about as far as in patients.
_BELOW_FALX = 0.5
_HELD_MM, _FREE_MM = 2, 12  # Tissue this near to the dura is held, and this far from it moves freely.


@dataclass(frozen=True, eq=False)
class _Host:
    """On `grid`, the labels' own: the tissue, the nearest of REGIONS by its index, and the corpus callosum."""

    brain: CoarseBrain
    grid: Grid
    tissue: np.ndarray
    regions: np.ndarray
    callosum: np.ndarray


def derive_atlas(hosts: Path, muse_table: Path) -> Atlas:
    """From the folders in `hosts`, each with a t1.nii.gz and its MUSE labels as ref_labels.nii.gz."""
    groups = read_muse_groups(muse_table)
    folders = sorted(path.parent for path in hosts.glob("*/ref_labels.nii.gz"))
    if not folders:
        raise TumorSynthError(f"No folder in {hosts} has a ref_labels.nii.gz.")
    heads = [_read_host(folder, groups) for folder in folders]
    # The heads as they lay in the scanner give a blurred start that favors none of them. Each round sharpens it.
    fits = [
        Registration(head.brain.grid, head.brain.upright(), torch.zeros(3, *head.brain.grid.shape)) for head in heads
    ]
    for _ in range(_ROUNDS):
        tissue = _averages(heads, fits)[0]
        fits = [Registration.fit(head.brain, tissue, GRID) for head in heads]
    maps = _averages(heads, fits)
    tissue, callosum, shares = maps[0], maps[1], maps[2:]
    return Atlas(GRID, tissue, _stiffness(shares, callosum), shares, CREDIT.format(count=len(heads)))


def read_muse_groups(table: Path) -> dict[str, list[int]]:
    """The labels of each key of MUSE_ROWS. A row of the table is a number, a name and the labels that it joins."""
    try:
        lines = csv.reader(table.read_text(encoding="utf-8").splitlines())
        rows = {int(row[0]): [int(label) for label in row[2:] if label] for row in lines if row}
        return {name: [label for row in chosen for label in rows[row]] for name, chosen in MUSE_ROWS.items()}
    except KeyError as error:
        raise TumorSynthError(f"The MUSE table {table} has no row {error}.") from error
    except (OSError, ValueError) as error:
        raise TumorSynthError(f"Cannot read the MUSE table {table}: {first_line(error)}") from error


def _read_host(folder: Path, groups: Mapping[str, list[int]]) -> _Host:
    t1, labels = read_volume(folder / "t1.nii.gz"), read_volume(folder / "ref_labels.nii.gz").canonical()
    anatomy = Anatomy.measure({"t1": t1}, t1.canonical().grid, Volume(labels.array > 0, labels.affine), None, ())
    masks = {name: Volume(np.isin(labels.array, group), labels.affine) for name, group in groups.items()}
    if missing := [name for name, mask in masks.items() if not mask.array.any()]:
        raise TumorSynthError(f"The labels in {folder} are not MUSE's: they have no {missing[0]} region.")
    grid = labels.grid.part(labels.grid.box_covering(anatomy.grid))
    *shares, callosum = (to_array(resample_volume(mask, grid)) for mask in masks.values())
    nearest = _nearest(np.sum(shares, 0) > 0.5)
    tissue = to_array(resample(anatomy.tissue, anatomy.grid, grid))
    return _Host(CoarseBrain.of(anatomy), grid, tissue, np.argmax(shares, 0).astype(np.uint8)[nearest], callosum > 0.5)


def _nearest(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    """For every voxel, the index of the nearest one in `mask`."""
    return tuple(ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True))


def _averages(heads: Sequence[_Host], fits: Sequence[Registration]) -> torch.Tensor:
    """The tissue, the corpus callosum and each region's share on GRID, over the heads and their mirror images."""
    size = int(np.prod(GRID.shape))
    sums = np.zeros((2 + len(REGIONS), size))
    for head, fit in zip(heads, fits, strict=True):
        indices = to_array(fit.indices_in(GRID, head.grid).round().long()).reshape(3, -1)
        cells = np.ravel_multi_index(tuple(indices), GRID.shape)
        sums[0] += np.bincount(cells, head.tissue.ravel(), size)
        sums[1] += np.bincount(cells, head.callosum.ravel(), size)
        in_region = cells + size * head.regions.ravel().astype(int)
        sums[2:] += np.bincount(in_region, minlength=size * len(REGIONS)).reshape(-1, size)
    maps = sums.reshape(-1, *GRID.shape)
    maps = maps + maps[:, ::-1]
    counts = maps[2:].sum(0)
    i, j, k = _nearest(counts > 0)
    means = (maps / counts.clip(1))[:, i, j, k]
    return to_tensor((means + means[:, ::-1]) / 2)


def _stiffness(shares: torch.Tensor, callosum: torch.Tensor) -> torch.Tensor:
    """The tentorium lies between the cerebellum and the lobes, and the falx in the midline between the lobes."""
    nearest, step_mm = to_array(shares.argmax(0)), float(GRID.spacing_mm[0])
    lobes, cerebellum = nearest < len(LOBES), nearest == REGIONS.index("cerebellum")

    def distance_mm(mask: np.ndarray) -> np.ndarray:
        return np.asarray(ndimage.distance_transform_edt(~mask, sampling=step_mm))

    def held(from_dura_mm: np.ndarray) -> np.ndarray:
        return 1 - _ramp((from_dura_mm - _HELD_MM) / (_FREE_MM - _HELD_MM))

    tentorium = held(np.maximum(distance_mm(lobes), distance_mm(cerebellum)) - step_mm / 2)
    middle = GRID.shape[0] // 2
    arch = to_array(callosum[middle] > 0.5 * callosum[middle].max())
    along = np.flatnonzero(arch.any(1))
    gap_mm = np.interp(np.arange(len(arch)), (along[0], along[len(along) // 2]), _FALX_GAP_MM)[:, None]
    under = np.logical_or.accumulate(arch[:, ::-1], 1)[:, ::-1]
    in_falx = _ramp((distance_mm(under) - gap_mm) / _FALX_BENDING_MM)
    above_tentorium = to_array(blur(to_tensor(nearest <= REGIONS.index("deep")), 1)[middle])
    sheet = (_BELOW_FALX + (1 - _BELOW_FALX) * in_falx) * above_tentorium
    falx = sheet * held(np.abs(np.arange(GRID.shape[0]) - middle + 0.5) * step_mm)[:, None, None]
    return to_tensor(np.maximum(falx, tentorium))


def _ramp(values: np.ndarray) -> np.ndarray:
    """From 0 to 1 as they do, with no kink at either end."""
    values = values.clip(0, 1)
    return np.asarray(values**2 * (3 - 2 * values))
