"""Voxel arrays and where they lie in space. The only place that turns indices into millimeters."""

import hashlib
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .errors import TumorSynthError

MAX_VOXELS = 640**3
MAX_EXTENT_MM = 600


@dataclass(frozen=True, eq=False)
class Grid:
    """A lattice of voxel centers; `affine` maps (i, j, k, 1) to RAS millimeters."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    def to_ras(self, index: ArrayLike) -> np.ndarray:
        return np.asarray(index) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, ras: ArrayLike) -> np.ndarray:
        return (np.asarray(ras) - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def mapping_to(self, other: "Grid") -> np.ndarray:
        """The affine from this grid's indices to `other`'s."""
        return np.linalg.solve(other.affine, self.affine)

    def matches(self, other: "Grid") -> bool:
        return self.shape == other.shape and np.allclose(self.affine, other.affine, rtol=0, atol=1e-3)

    def shares_lattice(self, other: "Grid") -> bool:
        """Whether each of these voxels is one of `other`'s, extended."""
        mapping = self.mapping_to(other)
        start = mapping[:3, 3]
        return bool(np.abs(mapping[:3, :3] - np.eye(3)).max() < 1e-5 and np.abs(start - start.round()).max() < 2e-3)

    def lattice(self, start: ArrayLike, shape: ArrayLike, step: ArrayLike = 1) -> "Grid":
        """A grid along the same axes, with `start` and `step` in this grid's voxels."""
        relative = np.eye(4)
        relative[:3, :3] *= np.asarray(step)
        relative[:3, 3] = start
        return Grid(tuple(np.broadcast_to(shape, 3).astype(int).tolist()), self.affine @ relative)

    def coarsened(self, factor: int) -> "Grid":
        """The grid whose voxels are blocks of `factor` cubed of these."""
        return self.lattice((factor - 1) / 2, np.array(self.shape) // factor, factor)

    def isotropic(self) -> "Grid":
        """The same extent in voxels of 1 mm."""
        return self.lattice(0, np.ceil(np.round(self.shape * self.spacing_mm, 3)), 1 / self.spacing_mm)

    def part(self, box: tuple[slice, ...]) -> "Grid":
        return self.lattice([side.start for side in box], [side.stop - side.start for side in box])

    def around(self, box: tuple[slice, ...], margin: int, multiple: int = 1) -> "Grid":
        """`box` with a margin, and sides that are a multiple of `multiple`. It may overhang this grid."""
        size = np.array([side.stop - side.start for side in box])
        shape = -(-(size + 2 * margin) // multiple) * multiple
        return self.lattice([side.start for side in box] - (shape - size) // 2, shape)

    def box_covering(self, other: "Grid", margin: int = 0) -> tuple[slice, ...]:
        """The voxels of this grid that `other` reaches, as slices. Empty if they do not meet."""
        corners = list(itertools.product(*[(0, size - 1) for size in other.shape]))
        index = self.to_index(other.to_ras(corners)).round(3)
        starts = np.clip(np.floor(index.min(0)) - margin, 0, self.shape)
        stops = np.clip(np.ceil(index.max(0)) + margin + 1, 0, self.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))


RAS = Grid((1, 1, 1), np.eye(4))  # The grid whose indices are millimeters.


@dataclass(frozen=True, eq=False)
class SecondFrame:
    """Of a NIfTI file that places its voxels twice, in two places. nibabel takes its sform, and ITK often its qform."""

    sform_to_qform: np.ndarray
    qform_code: int
    sform_code: int


@dataclass(frozen=True, eq=False)
class Volume:
    """An array indexed (i, j, k), and the affine from those indices to RAS millimeters.

    path, second_frame: of the file that it was read from.
    """

    array: np.ndarray
    affine: np.ndarray
    path: Path | None = field(default=None, kw_only=True)
    second_frame: SecondFrame | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        affine = np.array(self.affine, dtype=np.float64)
        if affine.shape != (4, 4) or not np.isfinite(affine).all() or abs(np.linalg.det(affine)) < 1e-9:
            raise TumorSynthError("The volume's voxel-to-RAS affine is not an invertible 4 x 4 matrix.")
        if self.array.ndim < 3 or self.array.dtype.kind not in "biuf":
            raise TumorSynthError(
                f"A volume needs three axes of real numbers; got {self.array.dtype} of shape {self.array.shape}."
            )
        object.__setattr__(self, "affine", affine)

    @property
    def grid(self) -> Grid:
        return Grid(self.array.shape[:3], self.affine)

    def copy(self) -> "Volume":
        return Volume(self.array.copy(order="K"), self.affine)

    def part(self, box: tuple[slice, ...]) -> "Volume":
        return Volume(self.array[box], self.grid.part(box).affine)

    def canonical(self) -> "Volume":
        """A view of the same voxels with the axes running nearest to right, anterior and superior.

        All work is done on such views, so the order in which a file stores its axes has no effect.
        """
        cosines = self.affine[:3, :3] / self.grid.spacing_mm
        order = list(max(itertools.permutations(range(3)), key=lambda axes: np.abs(cosines[:, axes]).trace()))
        array = self.array.transpose(*order, *range(3, self.array.ndim))
        grid = Grid(array.shape[:3], self.affine[:, [*order, 3]])
        step = np.where(cosines[:, order].diagonal() < 0, -1, 1)
        flipped = grid.lattice((step < 0) * (np.array(grid.shape) - 1), grid.shape, step)
        return Volume(array[:: step[0], :: step[1], :: step[2]], flipped.affine)


def check_size(shape: tuple[int, ...], spacing_mm: ArrayLike = 0) -> None:
    """Refuses a volume past the limits, before memory is spent on it."""
    if math.prod(map(int, shape)) > MAX_VOXELS:
        raise TumorSynthError(f"A volume of {' x '.join(map(str, shape))} voxels is over the limit of {MAX_VOXELS:,}.")
    if (extent := np.max(np.array(shape) * np.asarray(spacing_mm))) > MAX_EXTENT_MM:
        raise TumorSynthError(f"A volume {extent:.0f} mm across is over the limit of {MAX_EXTENT_MM} mm.")


def fingerprint(volumes: Iterable[Volume]) -> str:
    """A quick checksum of voxels and geometry. It tells scans apart, and is no guard against forgery."""
    from isal.isal_zlib import crc32

    sums = [crc32(array.ravel(order="K")) for volume in volumes for array in (volume.array, volume.affine)]
    return hashlib.sha256(repr(sums).encode()).hexdigest()[:12]


def nearest(labels: Volume, grid: Grid) -> np.ndarray:
    """A label map's values at the voxels of `grid`, and 0 beyond it."""
    from scipy import ndimage

    mapping = grid.mapping_to(labels.grid)
    return ndimage.affine_transform(labels.array, mapping, output_shape=grid.shape, order=0, mode="grid-constant")


def bounding_box(mask: np.ndarray) -> tuple[slice, ...]:
    """The smallest box that holds every nonzero voxel. The mask must have one."""
    rows = np.asarray(mask.any(axis=2))
    hits = [np.flatnonzero(line) for line in (rows.any(axis=1), rows.any(axis=0), mask.any(axis=(0, 1)))]
    return tuple(slice(int(hit[0]), int(hit[-1]) + 1) for hit in hits)
