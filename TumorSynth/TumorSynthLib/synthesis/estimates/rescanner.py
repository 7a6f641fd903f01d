"""Shows the fill network's output as one of the training patients' scanners would.

The network gives the average of all that a contrast might look like: soft, flat, and without noise or vessels.
"""

from collections.abc import Container, Iterator, Mapping
from functools import partial

import numpy as np
import torch

from ...compute.filters import blur
from ...compute.randomness import stream
from ...compute.resampling import resample
from ...compute.tensors import flat_indices
from ...domain.contrasts import CONTRASTS
from ...models.atlas import Atlas
from ...models.scanner_table import ContrastLook, ScannerTable
from ...scans.anatomy import Anatomy
from .dura import sinuses_and_falx, tentorium
from .noise import noise_at
from .tissue_levels import middle_slab, pure_tissues, tissue_levels
from .unevenness import Unevenness
from .ventricles import deep_fluid, near_the_base
from .vessels import Vessels

_SHARPENING, _DETAIL_VOXELS = 0.8, 1.2
_FLAIR_FROM_TISSUE = 0.6
_FLOW_SIGNAL = 0.7
_LEAST_BLOOD, _PLEXUS_SHARE = 1.9, 0.75


class Rescanner:
    """signals: the network's, on the anatomy's grid, 1 at the brain's median.
    atlas: to find the tentorium, which the network does not show, and the cerebellum.

    It keeps only the voxels in and just around the brain, as flat tensors.
    """

    def __init__(
        self, anatomy: Anatomy, signals: Mapping[str, torch.Tensor], table: ScannerTable, atlas: Atlas | None = None
    ) -> None:
        self._table, self._shape = table, anatomy.grid.shape
        near_brain = blur(anatomy.brain.float(), _DETAIL_VOXELS)
        self._voxels = flat_indices(near_brain > 0.1).int()
        self._flat = partial(_picked, self._voxels)
        middle = partial(resample, source=anatomy.grid, target=middle_slab(anatomy.grid))
        pure, guide = pure_tissues(middle(anatomy.tissue), middle(anatomy.healthy)), _guide(anatomy, signals)
        csf, gray, _ = tissue_levels(middle(guide), pure).tolist()
        solid = ((guide - csf) / (gray - csf or 1)).clamp_(0, 1)
        # In a brain with little fluid the tissue map takes dark cortex for it, so the guide must agree.
        mix = [(1 - solid.maximum(2 * anatomy.tissue)).clamp_min_(0) ** 2, ((anatomy.tissue - 0.58) * 3).clamp_(0, 1)]
        self._mix, self._free = [self._kept(share) for share in mix], self._flat(anatomy.free)
        self._signals, self._levels, self._vessels = {}, {}, None
        ventricles, plexus = deep_fluid(anatomy, solid)
        self._unevenness = Unevenness(anatomy, self._flat, self._mix[1], ventricles, atlas)
        for contrast, signal in _sharpened(signals, guide, anatomy.brain.float(), near_brain):
            levels = tissue_levels(middle(signal), pure).clip(0.02)
            if contrast == "flair":
                # The network dims the cortex, which thick slices mix with fluid, and so hides its ribbon.
                signal.lerp_(_mixed(mix, levels * [0.5, 1.1, 1]), _FLAIR_FROM_TISSUE * anatomy.free)
                levels = tissue_levels(middle(signal), pure).clip(0.02)
                self._flowing = self._kept(near_the_base(anatomy))
            elif contrast == "t1c":
                excess = (signal - _mixed(mix, levels) - 0.1).clamp_min_(0) * (1 - 2 * mix[1]).clamp_min_(0)
                signal -= excess * anatomy.free
                blood = sinuses_and_falx(excess, near_brain).maximum(_PLEXUS_SHARE * plexus)
                self._blood = self._kept(blood if atlas is None else blood.maximum(tentorium(anatomy, atlas)))
                self._vessels = Vessels(anatomy, solid, ventricles)
            self._signals[contrast], self._levels[contrast] = self._kept(signal), levels

    def draw(self, seed: int) -> dict[str, torch.Tensor]:
        """The signals as the scanner that the seed picks shows them, 1 at the brain's median."""
        patients = [self._table.patients[row] for row in stream(seed, "scanner").permutation(len(self._table.patients))]
        vessels = None if self._vessels is None else self._flat(self._vessels.draw(stream(seed, "vessels")))
        mix, signals = [share.float() for share in self._mix], {}
        for contrast, kept in self._signals.items():
            look = next((patient[contrast] for patient in patients if contrast in patient), None)
            look = look or _as_it_is(self._levels[contrast])
            signal = _mixed(mix, np.array([look.csf, look.gray, 1]) / self._levels[contrast]).mul_(kept)
            if vessels is not None and contrast == "t1c":
                blood = vessels.maximum(self._blood.float()).mul_(self._free)
                signal.lerp_(torch.tensor(max(look.brightest, _LEAST_BLOOD)), blood)
            elif vessels is not None and contrast == "t2":  # Fast blood, as in the wider vessels, gives no signal.
                signal.mul_(1 - 0.7 * vessels**3 * self._free)
            gain, patches = self._unevenness.draw(seed, contrast, look.shading)
            if contrast == "flair":  # Fluid that flows is not nulled, as in the cisterns.
                signal.addcmul_(mix[0] * self._flowing, (patches + 0.3).clamp_(0, 1), value=_FLOW_SIGNAL)
            rng = stream(seed, "noise", CONTRASTS.index(contrast))
            signal.mul_(gain).add_(noise_at(self._voxels, self._shape, look.smoothing, rng), alpha=look.noise)
            # A magnitude image: where the signal is weak, noise only adds to it.
            signal.square_().add_(look.noise**2).sqrt_()
            signal.div_(signal[::61][self._free[::61]].median())
            volume = torch.zeros(self._shape)
            signals[contrast] = volume.view(-1).index_add_(0, self._voxels, signal).view_as(volume)
        return signals

    def _kept(self, volume: torch.Tensor) -> torch.Tensor:
        return self._flat(volume).half()


def _picked(voxels: torch.Tensor, volume: torch.Tensor) -> torch.Tensor:
    return volume.flatten().index_select(0, voxels)


def _as_it_is(levels: np.ndarray) -> ContrastLook:
    """For a contrast that no training patient had."""
    csf, gray, _ = (levels / levels[2]).tolist()
    return ContrastLook(csf, gray, brightest=0, noise=0, smoothing=(0, 0, 0), shading=0)


def _guide(anatomy: Anatomy, missing: Container[str]) -> torch.Tensor:
    """The measured contrast that shows the anatomy best."""
    given = [name for name in ("t1", "t2", "flair", "t1c") if name not in missing]
    return anatomy.images[CONTRASTS.index(min(given, key=lambda name: name in anatomy.coverage))]


def _sharpened(
    signals: Mapping[str, torch.Tensor], guide: torch.Tensor, brain: torch.Tensor, near_brain: torch.Tensor
) -> Iterator[tuple[str, torch.Tensor]]:
    """With the edges of `guide`, in the direction in which the two vary together (a guided filter).

    Outside the brain they carry on smoothly, for grids that are finer than the mask.
    """
    near_brain = near_brain.clamp_min(1e-6)

    def split(image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        mean = blur(image * brain, _DETAIL_VOXELS).div_(near_brain)
        return mean, (image - mean).mul_(brain)

    _, guide = split(guide)
    over_power = guide / blur(guide.square(), _DETAIL_VOXELS).add_(0.002)
    for contrast, signal in signals.items():
        mean, detail = split(signal)
        edges = blur(detail * guide, _DETAIL_VOXELS).mul_(over_power).add_(detail, alpha=0.5)
        yield contrast, mean.add_(detail).add_(edges, alpha=_SHARPENING).clamp_min_(0.02)


def _mixed(mix: list[torch.Tensor], levels: np.ndarray) -> torch.Tensor:
    """Each voxel's level, from those of CSF, gray and white matter. `mix` has the shares of the first and last."""
    csf, gray, white = levels.tolist()
    return (mix[0] * (csf - gray)).add_(mix[1], alpha=white - gray).add_(gray)
