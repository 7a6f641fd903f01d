"""The atlas, fitted to one scan: its regions, and the dura and cisterns that part them."""

from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.utils.weak import WeakIdKeyDictionary

from ...compute.filters import blur
from ...compute.resampling import indices_in, resample, sample
from ...compute.tensors import to_array
from ...domain.regions import LOBES, REGIONS
from ...domain.volume import RAS, Grid, bounding_box
from ...models.atlas import Atlas
from ..anatomy import Anatomy
from ..barriers import BLOCKED, ground_map, is_open
from ..medium import Medium
from ..tissue import CSF_BELOW
from .registration import CoarseBrain, Registration

# The lobes are one compartment, and each other region is its own.
_CEREBRUM, _DEEP, _CEREBELLUM, _BRAINSTEM = range(4)
_OPEN_TO = {
    _CEREBRUM: [_CEREBRUM, _DEEP],
    _DEEP: [_CEREBRUM, _DEEP, _BRAINSTEM],
    _CEREBELLUM: [_CEREBELLUM, _BRAINSTEM],
    _BRAINSTEM: [_DEEP, _CEREBELLUM, _BRAINSTEM],
}
_OPEN_ABOVE = 0.6  # Over a half, since a tumor that stops short of the tentorium is possible, and one beyond it is not.
_CISTERN_ABOVE = 0.15  # Where two compartments both have this share, the cistern between them lies.
_PEDUNCLE_ABOVE = 0.6  # In `tissue_map`, where the peduncles can be darker than the white matter of the lobes.
_FALX_MM, _VERTEX_MM = (3, 7), (28, 42)  # From the midline and from the top: where all is held, and where nothing.

_fits = WeakIdKeyDictionary()


@dataclass(frozen=True, eq=False)
class _Fit:
    """What is kept of a scan. It refers to neither the anatomy, its tissue nor the atlas, so it ends with them.

    box: the voxels of the anatomy beyond which there are only lobes.
    shares: of each compartment in that box, on `grid`, of 2 mm.
    """

    registration: Registration
    medium: Medium
    box: tuple[slice, ...]
    grid: Grid
    shares: torch.Tensor
    grounds: dict[tuple[int, bool], tuple[torch.Tensor, torch.Tensor]] = field(default_factory=dict)
    region_shares: list[torch.Tensor] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Compartments:
    """`ground`, `open_share` and `medium` are those of `Anatomy`, with the dura and the cisterns in them."""

    anatomy: Anatomy
    atlas: Atlas
    _fit: _Fit

    @property
    def medium(self) -> Medium:
        """With the falx and the tentorium stiff."""
        return self._fit.medium

    def ground(self, center_ras: ArrayLike) -> torch.Tensor:
        """BLOCKED also beyond the tentorium and the cisterns. No falx parts the cerebellum or the brainstem."""
        return self._around(center_ras)[0]

    def open_share(self, center_ras: ArrayLike) -> torch.Tensor:
        """How much of each cell of `medium` is open in `ground`."""
        return self._around(center_ras)[1]

    def open_in_lobes(self, side_ras: np.ndarray) -> torch.Tensor:
        """`open_share` for the lobes on the side of that point, wherever it lies."""
        return self._kept(_CEREBRUM, bool(self.anatomy.midline.offset_mm(side_ras) > 0))[1]

    def shares_on(self, grid: Grid) -> torch.Tensor:
        """(len(REGIONS), *grid.shape): how much of each voxel is brain of that region. Ventricles go to the nearest."""
        brain = resample(self.anatomy.brain.float(), self.anatomy.grid, grid)
        inside, shares = brain > 0, torch.zeros(len(REGIONS), *grid.shape)
        if inside.any():
            found = sample(self.atlas.shares, self._fit.registration.indices_in(self.atlas.grid, grid)[:, inside])
            shares[:, inside] = found * (brain[inside] / found.sum(0))
        return shares

    @property
    def region_shares(self) -> torch.Tensor:
        """`shares_on` the cells of `medium`."""
        if not self._fit.region_shares:
            self._fit.region_shares.append(self.shares_on(self.medium.grid))
        return self._fit.region_shares[0]

    def region_at(self, center_ras: ArrayLike) -> str:
        """One of REGIONS; outside the brain, a near one."""
        grid = self._fit.registration.grid
        point = grid.lattice(grid.to_index(center_ras), 1)
        shares = sample(self.atlas.shares, self._fit.registration.indices_in(self.atlas.grid, point)).flatten()
        compartment = int(_by_compartment(shares).argmax())
        if compartment == _CEREBRUM:
            return LOBES[int(shares[: len(LOBES)].argmax())]
        return REGIONS[len(LOBES) - 1 + compartment]

    def warm_up(self) -> list[torch.Tensor]:
        """Does now what the first tumor in the lobes of each hemisphere would have to wait for. Gives their grounds."""
        _ = self.anatomy.noise, self.anatomy.response
        return [self._kept(_CEREBRUM, right)[0] for right in (False, True)]

    def _around(self, center_ras: ArrayLike) -> tuple[torch.Tensor, torch.Tensor]:
        compartment = max(REGIONS.index(self.region_at(center_ras)) - len(LOBES) + 1, _CEREBRUM)
        right = compartment in (_CEREBRUM, _DEEP) and bool(self.anatomy.midline.offset_mm(np.asarray(center_ras)) > 0)
        return self._kept(compartment, right)

    def _kept(self, compartment: int, right: bool) -> tuple[torch.Tensor, torch.Tensor]:
        grounds = self._fit.grounds
        if (compartment, right) not in grounds:
            ground = self._undivided(compartment, right)
            ground[self._fit.box].masked_fill_(self._closed_to(compartment), BLOCKED)
            grounds[compartment, right] = ground, resample(is_open(ground).float(), self.anatomy.grid, self.medium.grid)
        return grounds[compartment, right]

    def _undivided(self, compartment: int, right: bool) -> torch.Tensor:
        """A new ground map that lacks only the barriers within the fit's box."""
        anatomy, box = self.anatomy, self._fit.box
        if compartment in (_CEREBRUM, _DEEP):
            return ground_map(anatomy.tissue, anatomy.free, anatomy.grid, anatomy.midline, right)
        ground, tissue = torch.full(anatomy.grid.shape, BLOCKED), anatomy.tissue[box]
        ground[box] = torch.where(anatomy.free[box] & (blur(tissue, 1) > CSF_BELOW), tissue, BLOCKED)
        return ground

    def _closed_to(self, compartment: int) -> torch.Tensor:
        """The voxels of the fit's box in which a tumor of that compartment cannot grow."""
        fit = self._fit

        def share(*compartments: int) -> torch.Tensor:
            return resample(fit.shares[list(compartments)].sum(0), fit.grid, self.anatomy.grid.part(fit.box))

        closed = share(*_OPEN_TO[compartment]) < _OPEN_ABOVE
        if compartment == _DEEP:  # It reaches the midbrain from above, and not around through the temporal lobe.
            between = share(_CEREBRUM).minimum(share(_BRAINSTEM)) > _CISTERN_ABOVE
            closed |= between & (share(_DEEP) < _CISTERN_ABOVE)
        elif compartment != _CEREBRUM:  # Only white matter joins these two: the peduncles.
            between = share(_CEREBELLUM).minimum(share(_BRAINSTEM)) > _CISTERN_ABOVE
            closed |= between & (self.anatomy.tissue[fit.box] < _PEDUNCLE_ABOVE)
        return closed


def compartments_of(anatomy: Anatomy, atlas: Atlas) -> Compartments:
    """The fit is made once, for all anatomies that share their `tissue`, and lives as long as that does."""
    fits: WeakKeyDictionary[Atlas, _Fit] = _fits.setdefault(anatomy.tissue, WeakKeyDictionary())
    if atlas not in fits:
        fits[atlas] = _fitted(anatomy, atlas)
    return Compartments(anatomy, atlas, fits[atlas])


def _fitted(anatomy: Anatomy, atlas: Atlas) -> _Fit:
    brain, shares = CoarseBrain.of(anatomy), _by_compartment(atlas.shares)
    registration = Registration.fit(brain, atlas.tissue, atlas.grid)
    maps = torch.stack([atlas.stiffness, shares[_CEREBRUM]])
    stiffness, lobes = sample(maps, registration.indices_in(atlas.grid, brain.grid))
    stiffness = stiffness.maximum(_falx_at_the_vertex(anatomy))
    medium = replace(anatomy.medium, mobility=anatomy.medium.mobility * (1 - stiffness).clamp_min(0))
    others = to_array((lobes < 1 - _CISTERN_ABOVE) & (brain.tissue > 0))
    # A slab may hold nothing but lobes, and then any box will do.
    cells = bounding_box(others) if others.any() else (slice(0, 1),) * 3
    box = anatomy.grid.box_covering(brain.grid.part(cells), margin=4)
    halved = anatomy.grid.coarsened(2)
    grid = halved.around(halved.box_covering(anatomy.grid.part(box)), margin=1)
    return _Fit(registration, medium, box, grid, sample(shares, registration.indices_in(atlas.grid, grid)))


def _falx_at_the_vertex(anatomy: Anatomy) -> torch.Tensor:
    """A stiffness. There the falx hangs from the skull, and the scan's own midline places it better than the atlas."""
    cells = anatomy.medium.grid
    height = indices_in(RAS, cells)[2]
    below_top = height[resample(anatomy.brain.float(), anatomy.grid, cells) > 0.5].max() - height
    near = ((_FALX_MM[1] - anatomy.midline.offsets_on(cells).abs()) / (_FALX_MM[1] - _FALX_MM[0])).clamp(0, 1)
    return near * ((_VERTEX_MM[1] - below_top) / (_VERTEX_MM[1] - _VERTEX_MM[0])).clamp(0, 1)


def _by_compartment(shares: torch.Tensor) -> torch.Tensor:
    return torch.cat([shares[: len(LOBES)].sum(0, keepdim=True), shares[len(LOBES) :]])
