"""An average brain, coarse and left-right symmetric, as a model file stores it."""

import zlib
from dataclasses import dataclass

import msgspec
import numpy as np
import torch

from ..compute.tensors import to_array, to_tensor
from ..domain.errors import TumorSynthError, first_line
from ..domain.regions import REGIONS
from ..domain.volume import Grid

_LEVELS = 63  # Finer steps would only store the average's noise.


class _Stored(msgspec.Struct, frozen=True):
    """maps: the left half of the tissue, the stiffness and each region's share, as deflated bytes."""

    credit: str
    regions: tuple[str, ...]
    shape: tuple[int, int, int]
    affine: list[list[float]]
    maps: bytes


@dataclass(frozen=True, eq=False)
class Atlas:
    """Maps from 0 to 1 on `grid`, whose first axis has an even length and is mirrored about R = 0.

    tissue: the mean of `tissue_map`, by which the atlas is fitted to a scan.
    stiffness: 1 where the falx or the tentorium holds tissue still, and 0 away from them.
    shares: a channel for each of REGIONS. Fluid, and the space around the brain, go to the nearest region.
    credit: whose data the maps come from, and on what terms.
    """

    grid: Grid
    tissue: torch.Tensor
    stiffness: torch.Tensor
    shares: torch.Tensor
    credit: str

    def to_bytes(self) -> bytes:
        width, length, height = self.grid.shape
        left = torch.cat([self.tissue[None], self.stiffness[None], self.shares])[:, : width // 2]
        maps = zlib.compress(to_array((left * _LEVELS).round()).astype(np.uint8).tobytes(), 9)
        stored = _Stored(self.credit, REGIONS, (width, length, height), self.grid.affine.tolist(), maps)
        return msgspec.msgpack.encode(stored)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Atlas":
        try:
            stored = msgspec.msgpack.decode(content, type=_Stored)
            if stored.regions != REGIONS:
                raise ValueError(f"its regions are not {', '.join(REGIONS)}")
            width, length, height = stored.shape
            levels = np.frombuffer(zlib.decompress(stored.maps), np.uint8)
            left = to_tensor(levels.reshape(2 + len(REGIONS), width // 2, length, height)) / _LEVELS
            grid = Grid(stored.shape, np.reshape(stored.affine, (4, 4)))
        except (msgspec.DecodeError, zlib.error, ValueError) as error:
            raise TumorSynthError(f"The model's atlas is damaged: {first_line(error)}.") from error
        maps = torch.cat([left, left.flip(1)], 1)
        return cls(grid, maps[0], maps[1], maps[2:], stored.credit)
