"""What is worked out once per scan: normalized images and tissues on a grid of about 1 mm."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
import torch

from ..compute.filters import blur
from ..compute.resampling import resample, resample_volume
from ..compute.tensors import to_array
from ..domain.contrasts import CONTRAST_TITLES, CONTRASTS
from ..domain.errors import TumorSynthError
from ..domain.volume import Grid, Volume, bounding_box
from .barriers import ground_map, is_open
from .coverage import partial_coverage
from .intensity import IntensityScale
from .medium import Medium
from .midline import Midline
from .scanner_noise import MIN_NOISE, TILE, grain_tile
from .scanner_sharpness import relative_spectrum, response_of
from .tissue import WHITE_ABOVE, tissue_map

BRAIN_RANGE_ML = (200, 3000)
_LEAST_COVERED = 0.05
_NATIVE_SPACING_MM = (0.85, 1.25)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Tensors on the CPU, all on `grid`.

    images: one channel for each of CONTRASTS; 0 outside the brain and for an absent contrast.
    healthy: the brain, less any tumor that the scan came with.
    coverage: for each contrast that shows only part of the brain, a mask of that part.
    """

    grid: Grid
    scales: dict[str, IntensityScale]
    images: torch.Tensor
    brain: torch.Tensor
    healthy: torch.Tensor
    estimated: tuple[str, ...]
    coverage: dict[str, torch.Tensor]
    _hemispheres: dict[bool, tuple[torch.Tensor, torch.Tensor]] = field(default_factory=dict, repr=False)

    @classmethod
    def measure(
        cls,
        volumes: Mapping[str, Volume],
        reference: Grid,
        brain_mask: Volume,
        tumor_mask: Volume | None,
        estimated: tuple[str, ...],
    ) -> "Anatomy":
        brain_ml = np.count_nonzero(brain_mask.array) * brain_mask.grid.voxel_mm3 / 1000
        if not BRAIN_RANGE_ML[0] <= brain_ml <= BRAIN_RANGE_ML[1]:
            raise TumorSynthError(
                f"The brain would be {brain_ml:.0f} mL, outside {BRAIN_RANGE_ML[0]} to {BRAIN_RANGE_ML[1]} mL; "
                "check the brain mask and the voxel size."
            )
        grid = _working_grid(reference, brain_mask.grid.part(bounding_box(brain_mask.array)))
        brain = resample_volume(brain_mask, grid) > 0.5
        healthy = brain if tumor_mask is None else brain & (resample_volume(tumor_mask, grid) < 0.01)
        # NumPy's zeros take no memory until they are written, and those of an absent contrast never are.
        images = torch.from_dlpack(np.zeros((len(CONTRASTS), *grid.shape), np.float32))
        anatomy = cls(grid, {}, images, brain, healthy, estimated, {})
        if not anatomy.inner.any():
            raise TumorSynthError("The brain mask does not overlap the scan.")
        for contrast, volume in volumes.items():
            anatomy._read(contrast, volume)
        return anatomy

    def with_estimates(self, estimates: Mapping[str, Volume]) -> "Anatomy":
        """With these in place of any earlier estimates. Tissues are shared, so a tumor's seed keeps its shape."""
        anatomy = replace(
            self,
            scales=dict(self.scales),
            images=self.images.clone(),
            estimated=tuple(contrast for contrast in CONTRASTS if contrast in (*self.estimated, *estimates)),
            coverage={contrast: mask for contrast, mask in self.coverage.items() if contrast not in estimates},
        )
        vars(anatomy).update({name: getattr(self, name) for name in ("inner", "tissue", "midline", "free", "medium")})
        for contrast, volume in estimates.items():
            anatomy._read(contrast, volume)
        return anatomy

    def _read(self, contrast: str, volume: Volume) -> None:
        """Fills in one contrast of an anatomy that is being made."""
        image, measured, shown = resample_volume(volume, self.grid), self.inner, self.brain
        if (covered := partial_coverage(volume, image, self.grid, self.inner)) is not None:
            # The last voxels of a slab mix with the emptiness beyond.
            self.coverage[contrast], measured = covered, self.inner & (blur(covered.float(), 2) > 0.9)
            shown = self.brain & covered & (image != 0)
            if measured.sum() < _LEAST_COVERED * self.inner.sum():
                raise TumorSynthError(f"The {CONTRAST_TITLES[contrast]} shows next to nothing of the brain.")
        values = to_array(image)[::2, ::2, ::2][to_array(measured)[::2, ::2, ::2]]
        scale = self.scales[contrast] = IntensityScale.fit(contrast, values)
        # `scale.normalize`, but in place: fresh memory would cost more than the arithmetic.
        torch.sub(image, scale.median, out=self.images[CONTRASTS.index(contrast)]).div_(scale.unit).mul_(shown)

    @cached_property
    def inner(self) -> torch.Tensor:
        """`healthy` without the outer millimeters, which mix with the background and would pass for CSF."""
        return (blur(self.brain.float(), 1) > 0.97) & self.healthy

    @property
    def measured(self) -> list[str]:
        return [contrast for contrast in self.scales if contrast not in self.estimated]

    @cached_property
    def present(self) -> torch.Tensor:
        """1 for each of CONTRASTS that the scan has, else 0."""
        return torch.tensor([float(contrast in self.scales) for contrast in CONTRASTS])

    @cached_property
    def covered(self) -> torch.Tensor:
        """The brain, as far as every contrast shows it."""
        return reduce(torch.logical_and, self.coverage.values(), self.brain)

    @cached_property
    def grain(self) -> torch.Tensor:
        """See `grain_tile`. It is taken just above the brain's center, where white matter is thickest."""
        center = torch.nonzero(self.covered[::4, ::4, ::4]).float().mean(0) * 4 + torch.tensor([0, 0, 12])
        tile = self.grid.lattice((center - TILE / 2).round().tolist(), TILE)
        volumes = (self.images, self.tissue, self.healthy & self.covered)
        images, tissue, healthy = (resample(volume, self.grid, tile) for volume in volumes)
        return grain_tile(images, healthy & (tissue > WHITE_ABOVE))

    @cached_property
    def noise(self) -> torch.Tensor:
        """The SD of each contrast's grain."""
        return self.grain.std((1, 2, 3)).clamp_min(MIN_NOISE)

    @cached_property
    def response(self) -> torch.Tensor:
        """See `response_of`."""
        return response_of(relative_spectrum(self.images, self.healthy & self.covered))

    @cached_property
    def tissue(self) -> torch.Tensor:
        """See `tissue_map`."""
        whole = [contrast for contrast in self.measured if contrast not in self.coverage]
        images = {contrast: self.images[CONTRASTS.index(contrast)] for contrast in whole or self.measured}
        return tissue_map(images, self.brain, self.healthy)

    @cached_property
    def midline(self) -> Midline:
        return Midline.fit(self.tissue + 0.25 * self.brain, self.grid)

    @cached_property
    def free(self) -> torch.Tensor:
        """The brain, at least a few millimeters from any tumor that it has."""
        old_tumor = self.brain & ~self.healthy
        return self.healthy & (blur(old_tumor.float(), 2) < 0.02) if old_tumor.any() else self.brain

    @cached_property
    def medium(self) -> Medium:
        return Medium.of(self.tissue, self.healthy, self.grid)

    def ground(self, center_ras: np.ndarray) -> torch.Tensor:
        """See `ground_map`, for the hemisphere that a point lies in."""
        return self._hemisphere(center_ras)[0]

    def open_share(self, center_ras: np.ndarray) -> torch.Tensor:
        """How much of each cell of `medium` is open in `ground`."""
        return self._hemisphere(center_ras)[1]

    def warm_up(self) -> None:
        """Does now what the first tumor in each hemisphere would have to wait for."""
        for side in (-1, 1):
            self.ground(self.midline.origin_ras + side * self.midline.normal)
        _ = self.noise, self.response

    def _hemisphere(self, center_ras: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        right = bool(self.midline.offset_mm(center_ras) > 0)
        if right not in self._hemispheres:
            ground = ground_map(self.tissue, self.free, self.grid, self.midline, right)
            self._hemispheres[right] = ground, resample(is_open(ground).float(), self.grid, self.medium.grid)
        return self._hemispheres[right]


def _working_grid(reference: Grid, brain_box: Grid) -> Grid:
    """Along the scan's own axes, and on its own voxels where they are near 1 mm, so that nothing blurs."""
    spacing = reference.spacing_mm
    step = np.where((spacing > _NATIVE_SPACING_MM[0]) & (spacing < _NATIVE_SPACING_MM[1]), 1, 1 / spacing)
    whole = reference.lattice(0, np.ceil(np.round(reference.shape / step, 3)), step)
    return whole.around(whole.box_covering(brain_box), margin=6, multiple=8)
