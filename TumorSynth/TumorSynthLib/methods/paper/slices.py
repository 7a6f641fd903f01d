"""Axial slices as the published 2D methods see them. Training builds its inputs with these same functions."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from ...compute.tensors import Network, channels_last, to_array
from ...domain.contrasts import CONTRASTS
from ...domain.volume import Grid
from ...models.manifest import WHOLE_SLICE
from ...scans.anatomy import Anatomy

SIZE = WHOLE_SLICE
CENTRAL_SLICES = 66
WINDOW_MARGIN = 4
LOWEST, HIGHEST = -0.5, 5.0
SAMPLE: Any = (..., *[slice(None, None, 4)] * 3)
_BRATS_FIELD_MM3 = 240 * 240 * 155
_SLICES_PER_PASS = 4


def slice_grid(grid: Grid, first: int, count: int = 1) -> Grid:
    """Slices of an anatomy's grid, SIZE voxels square, with the brain in the middle."""
    return grid.lattice([(grid.shape[0] - SIZE) // 2, (grid.shape[1] - SIZE) // 2, first], (SIZE, SIZE, count))


def central_slices(grid: Grid) -> range:
    """Kim et al., section 4.1: 66 slices, without the ends of the brain."""
    first = (grid.shape[2] - CENTRAL_SLICES) // 2
    return range(max(first, 0), min(first + CENTRAL_SLICES, grid.shape[2]))


@dataclass(frozen=True, eq=False)
class GaussianScale:
    """Kim et al., section 4.1: zero mean and unit variance over the whole image, clipped to [-0.5, 5].

    It converts from and to normalized intensity. Each field is (4, 1, 1, 1).
    """

    black: torch.Tensor
    mean: torch.Tensor
    sd: torch.Tensor

    @classmethod
    def fit(
        cls, images: torch.Tensor, brain: torch.Tensor, black_levels: Iterable[float], grid: Grid
    ) -> "GaussianScale":
        """From `SAMPLE` of an anatomy. The field of view is taken to be BraTS's, so cropping has no effect."""
        values = images[:, brain]
        black = torch.minimum(torch.tensor(list(black_levels)), values.amin(1))
        signal, count = values - black[:, None], _BRATS_FIELD_MM3 / (4**3 * grid.voxel_mm3)
        mean = signal.sum(1) / count
        sd = (signal.square().sum(1) / count - mean**2).sqrt()
        return cls(*(each.view(-1, 1, 1, 1) for each in (black, mean, sd)))

    @classmethod
    def of(cls, anatomy: Anatomy) -> "GaussianScale":
        black_levels = (anatomy.scales[contrast].black for contrast in CONTRASTS)
        return cls.fit(anatomy.images[SAMPLE], anatomy.brain[SAMPLE], black_levels, anatomy.grid)

    def standardize(self, images: torch.Tensor, brain: torch.Tensor) -> torch.Tensor:
        black, mean, sd = (each.to(images.device) for each in (self.black, self.mean, self.sd))
        return (((images - black) * brain - mean) / sd).clamp_(LOWEST, HIGHEST)

    def restore(self, images: torch.Tensor) -> torch.Tensor:
        black, mean, sd = (each.to(images.device) for each in (self.black, self.mean, self.sd))
        return images * sd + (mean + black)


def slice_by_slice(network: Network, *volumes: torch.Tensor) -> torch.Tensor:
    """Runs a 2D network over volumes of (channels, i, j, k), and stacks its outputs likewise."""
    passes = zip(*(volume.movedim(-1, 0).split(_SLICES_PER_PASS) for volume in volumes), strict=True)
    return torch.cat([network(*map(channels_last, inputs)).float() for inputs in passes]).movedim(0, -1)


def window_at(center: ArrayLike, side: int) -> tuple[slice, slice]:
    """The square of a slice that is nearest to being centered on a pixel. One of side SIZE is the whole slice."""
    i, j = np.clip(np.asarray(center).round().astype(int)[:2] - side // 2, 0, SIZE - side).tolist()
    return slice(i, i + side), slice(j, j + side)


def windows_over(tumor: torch.Tensor, side: int) -> list[tuple[slice, slice]]:
    """Squares that cover the tumor of a slice, with a margin: one if that is enough, or else some that overlap."""
    mask, centers = to_array(tumor), []
    for axis in (1, 0):
        first, last = np.flatnonzero(mask.any(axis))[[0, -1]]
        reach = max(last - first + 1 + 2 * WINDOW_MARGIN - side, 0) / 2 if side < SIZE else 0
        centers.append((first + last + 1) / 2 + np.linspace(-reach, reach, 1 + int(np.ceil(3 * reach / side))))
    return [window for center in itertools.product(*centers) if mask[window := window_at(center, side)].any()]
