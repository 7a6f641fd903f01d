"""Patients' cores on the shape network's fine cube."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from TumorSynthLib.compute.filters import blur
from TumorSynthLib.compute.ranking import largest_piece, top
from TumorSynthLib.compute.resampling import indices_in, sample
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.domain.tumor import ball_radius_mm
from TumorSynthLib.domain.volume import RAS, bounding_box
from TumorSynthLib.methods.volumetric.core import CELLS, HALF_SIDE_RADII

from .cache import Case

FINE_CELLS = 2 * CELLS
CORE_CELLS = round(4 / 3 * np.pi * (FINE_CELLS / 2 / HALF_SIDE_RADII) ** 3)
_FEWEST_VOXELS = 200


@dataclass(frozen=True, eq=False)
class RealCore:
    """regions: the core's largest piece and its necrosis, a little blurred. center: their centroid, in voxels."""

    regions: torch.Tensor
    center: torch.Tensor
    radius_mm: float
    necrotic_share: float

    def on_cube(self, linear: np.ndarray | None = None) -> torch.Tensor:
        """Both masks, with the volumes that the network's would have. `linear` turns and stretches them."""
        points = self.radius_mm * unit_points()
        if linear is not None:
            points = torch.tensordot(torch.from_numpy(linear).float(), points, 1)
        shares = sample(self.regions.float(), points + self.center.view(3, 1, 1, 1)).numpy()
        core = top(shares[0], CORE_CELLS, shares[0] > 0.05)
        necrosis = top(shares[1] / shares[0].clip(0.05), round(self.necrotic_share * core.sum()), core)
        return torch.from_numpy(np.stack([core, necrosis]))


@lru_cache(maxsize=1)
def unit_points() -> torch.Tensor:
    """The fine cube's cells, in radii from its center."""
    return indices_in(
        RAS, RAS.lattice(-HALF_SIDE_RADII * (1 - 1 / FINE_CELLS), FINE_CELLS, 2 * HALF_SIDE_RADII / FINE_CELLS)
    )


@lru_cache(maxsize=2048)
def core_of(case: Case) -> RealCore | None:
    """None if it is too small to have a form."""
    _, core, necrosis = nested_regions(np.array(case.array("labels")))
    if (core := largest_piece(core)).sum() < _FEWEST_VOXELS:
        return None
    masks = np.pad(np.stack([core, necrosis & core])[:, *bounding_box(core)], [(0, 0), *[(2, 2)] * 3])
    return RealCore(
        blur(torch.from_numpy(masks).float(), 0.5).half(),
        torch.from_numpy(np.argwhere(masks[0]).mean(0)).float(),
        ball_radius_mm(float(masks[0].sum())),
        float(masks[1].sum() / masks[0].sum()),
    )
