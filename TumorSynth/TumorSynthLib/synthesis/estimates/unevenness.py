"""How a contrast's signal varies over centimeters, in ways that the given contrasts cannot tell.

A segmenter that never sees this takes every such difference between the contrasts for tumor.
"""

from collections.abc import Callable

import numpy as np
import torch

from ...compute.filters import blur, smooth_noise
from ...compute.noise import tabled_noise
from ...compute.randomness import stream
from ...compute.resampling import resample
from ...compute.tensors import to_tensor
from ...domain.contrasts import CONTRASTS
from ...domain.regions import REGIONS
from ...models.atlas import Atlas
from ...scans.anatomy import Anatomy
from ...scans.regions.compartments import compartments_of

_PATCH_CELLS, _MOST_SHADING, _FLAIR_PATCHES = (1.3, 4), 0.1, 0.02
# These two are in the log of the signal, and give about the patients' spread.
_OUTWARD = 0.14  # The SD of its rise from the center to the surface.
_CEREBELLUM = {"flair": (0.04, 0.09), "t1": (-0.05, 0.09), "t1c": (-0.05, 0.1), "t2": (0.08, 0.14)}  # Mean, SD.
_HAZE = (-0.1, 0.13)  # By this much deep white matter is brighter on FLAIR and T2.


class Unevenness:
    """flat: picks the voxels that are drawn from a volume on the anatomy's grid. white: their share of white matter."""

    def __init__(
        self,
        anatomy: Anatomy,
        flat: Callable[[torch.Tensor], torch.Tensor],
        white: torch.Tensor,
        ventricles: torch.Tensor,
        atlas: Atlas | None,
    ) -> None:
        self._grid, self._flat, self._white, cells = anatomy.grid, flat, white, anatomy.medium.grid

        def at_voxels(coarse: torch.Tensor) -> torch.Tensor:
            return flat(resample(coarse, cells, anatomy.grid)).half()

        tissue, near_fluid = (resample(each.float(), anatomy.grid, cells) for each in (anatomy.tissue, ventricles))
        self._deep = (
            at_voxels(blur((blur(6 * tissue - 4.5, 0.8).clamp_min_(0) + near_fluid).clamp_max_(1.3), 0.8)) * white
        )
        self._cerebellum = torch.zeros(())
        if atlas is not None:
            self._cerebellum = at_voxels(compartments_of(anatomy, atlas).region_shares[REGIONS.index("cerebellum")])

    def draw(self, seed: int, contrast: str, shading: float) -> tuple[torch.Tensor, torch.Tensor]:
        """A gain for each voxel, and the patches in it, whose SD is near 1. shading: see `ContrastLook`."""
        own, shared = stream(seed, "patches", CONTRASTS.index(contrast)), stream(seed, "shading")
        shading, patches = min(shading, _MOST_SHADING), self._patches(own)
        # The contrasts share a coil and a head, but not how strongly either shows.
        outward, cerebellum = 0.7 * (shared.standard_normal(2) + own.standard_normal(2))
        first, second, third = (
            to_tensor(
                1.4
                * shading
                * shared.standard_normal()
                * np.cos(np.linspace(0, np.pi, size) + shared.uniform(0, np.pi))
                + _OUTWARD * outward * np.linspace(-1.1, 1.1, size) ** 2
            )
            for size in self._grid.shape
        )
        gain = self._flat(first[:, None, None] + second[:, None] + third)
        gain.add_(self._cerebellum, alpha=np.dot(_CEREBELLUM[contrast], (1, cerebellum)))
        # White matter is the most even tissue.
        gain.addcmul_(patches, 1 - 0.6 * self._white.float(), value=shading + _FLAIR_PATCHES * (contrast == "flair"))
        if contrast in ("flair", "t2"):
            gain.addcmul_(self._deep.float(), 1 + 0.4 * patches, value=shared.uniform(*_HAZE))
        return gain.exp_(), patches

    def _patches(self, rng: np.random.Generator) -> torch.Tensor:
        coarse, noise = self._grid.lattice(0, np.add(self._grid.shape, 7) // 4, 4), tabled_noise(rng)
        small, large = (smooth_noise(noise, coarse.shape, sigma) for sigma in _PATCH_CELLS)
        return self._flat(resample(0.7 * small + 0.7 * large, coarse, self._grid))
