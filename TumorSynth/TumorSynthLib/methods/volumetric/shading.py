"""The white matter nearby, from which a tumor's intensities are counted, so that coil shading carries through it."""

from dataclasses import dataclass

import numpy as np
import torch

from ...compute.filters import blur
from ...compute.resampling import resample
from ...domain.volume import Grid

_STRIDE = 4
EVERY = np.s_[..., ::_STRIDE, ::_STRIDE, ::_STRIDE]
_PURE_WHITE = 0.85
_SIGMA_CELLS = 3.0
CSF_LEVELS = (-1.0, -1.0, -1.0, 1.0)  # In normalized intensity, for FLAIR, T1, T1c and T2.
_EDGE_OF_TISSUE = (0.08, 0.27, 0.2, 0.22)  # On the way from white matter to CSF.
_GAINS = (0.3, 3.0)


@dataclass(frozen=True, eq=False)
class Shading:
    """In normalized intensity, for each contrast. A signal is its distance from `black`.

    white: on `grid`. typical: its mean over the brain.
    """

    grid: Grid
    white: torch.Tensor
    typical: torch.Tensor
    black: torch.Tensor

    @classmethod
    def of(cls, images: torch.Tensor, tissue: torch.Tensor, free: torch.Tensor, grid: Grid) -> "Shading":
        """From the voxels `EVERY` of an `Anatomy`'s maps, whose own grid is `grid`."""
        weight = ((tissue > _PURE_WHITE) & free) * (images != 0) + 1e-9
        typical = (images * weight).sum((1, 2, 3), keepdim=True) / weight.sum((1, 2, 3), keepdim=True)
        white = typical
        # The wide average stands in where a tumor or the cortex leaves little white matter nearby.
        for sigma in (3 * _SIGMA_CELLS, _SIGMA_CELLS):
            white = white + blur((images - white) * weight, sigma) / (blur(weight, sigma) + 0.01)
        # The darkest voxels tell where zero lies, even after a scan was z-scored.
        darkest = images.flatten(1).amin(1).view_as(typical)
        return cls(grid.lattice(0, images.shape[1:], _STRIDE), white, typical, darkest.minimum(typical - 0.3))

    def white_on(self, grid: Grid, device: torch.device) -> torch.Tensor:
        return resample((self.white - self.typical).to(device), self.grid, grid).add_(self.typical.to(device))

    def edge_on(self, grid: Grid, device: torch.device) -> torch.Tensor:
        """Where tissue ends in each contrast, and a mixture with CSF begins."""
        fluid = torch.tensor(CSF_LEVELS).view_as(self.typical).maximum(self.black)
        edge = torch.lerp(self.typical, fluid, torch.tensor(_EDGE_OF_TISSUE).view_as(fluid))
        gain = self.gain(self.white.flatten(1)).view_as(self.white)
        return resample((self.black + (edge - self.black) * gain).to(device), self.grid, grid)

    def gain(self, white: torch.Tensor) -> torch.Tensor:
        """By how much the coil brightens the points where white matter has the (contrast, point) intensities."""
        typical, black = (each.view(-1, 1).to(white.device) for each in (self.typical, self.black))
        return ((white - black) / (typical - black)).clamp_(*_GAINS)
