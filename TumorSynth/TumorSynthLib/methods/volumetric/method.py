"""Runs the stages of the volumetric method on a scan."""

from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import ArrayLike

from ...compute.clouds import Clouds
from ...compute.noise import tabled_noise
from ...compute.randomness import stream
from ...compute.resampling import resample
from ...compute.tensors import kept_on, to_array, to_tensor
from ...domain.contrasts import CONTRASTS
from ...domain.labels import labels_of
from ...domain.tumor import KINDS, Tumor
from ...domain.volume import Grid, Volume
from ...models.styles import Style
from ...scans.anatomy import Anatomy
from ...scans.medium import Medium
from ...scans.regions.compartments import Compartments, compartments_of
from ...scans.scan import Scan
from ...scans.scanner_noise import grain_from
from ..centering import voxel_count
from ..displaced import displaced_on
from ..levels import host_traits
from ..mass_effect import Displacement
from ..method import Change, Focus, ShapeAndPaint, ball_on
from ..random_tumors import random_tumors
from . import core, edema, paint
from .draft import Host, draft
from .effacement import effacement
from .ground import ground_of, tissue_of
from .palette import palette_for
from .shading import EVERY, Shading
from .site import Site
from .style import kind_for, style_row

_OUTLINE_CELLS_PER_RADIUS = 14
# Edema swells a wide region a little. Swelling its own ball more would blow up the gyri that it should run into.
_CORE_SWELLING, _EDEMA_REACH = 0.85, 1.2
_RADII_MM, _EDEMA_SWELLING = (24, 33), (0.4, 0.58)  # The largest tumors shift the midline as far as in patients.

_shadings: WeakKeyDictionary[Anatomy, Shading] = WeakKeyDictionary()


class Volumetric(ShapeAndPaint):
    box_multiple = paint.BOX_MULTIPLE

    def kind_of(self, radii_mm: tuple[float, ...], seed: int, kind: str | None) -> str:
        return kind or kind_for(self.model.population.styles, radii_mm, seed)

    def medium(self, scan: Scan) -> Medium:
        return self._compartments(scan).medium

    def source(self, scan: Scan, tumor: Tumor) -> torch.Tensor:
        grid, (outer, radius, _) = self.medium(scan).grid, tumor.radii
        swelling = float(np.interp(outer, _RADII_MM, _EDEMA_SWELLING)) * ball_on(
            grid, tumor.center, _EDEMA_REACH * outer
        )
        swelling = swelling.maximum(_CORE_SWELLING * ball_on(grid, tumor.center, radius) * (radius > 0))
        return swelling * self._compartments(scan).open_share(np.array(tumor.center))

    def labels(self, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> Volume:
        return self._labels(scan, tumor, displacement, scan.anatomy.grid)

    def outline(self, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> Volume:
        step = max(1, tumor.radii[0] / _OUTLINE_CELLS_PER_RADIUS)
        return self._labels(scan, tumor, displacement, scan.anatomy.grid.lattice(0, 1, step))

    def random_tumors(self, scan: Scan, seed: int) -> list[Tumor]:
        return random_tumors(scan.anatomy, self._compartments(scan).open_in_lobes, self.model.population.sampler, seed)

    def warm_up(self, scan: Scan) -> None:
        for ground in self._compartments(scan).warm_up():
            ground_of(scan.anatomy, ground)

    def swelling(self, scan: Scan, foci: list[Focus], mass_effect: float) -> Change | None:
        grounds = [(focus.labels, self._ground(scan, focus.center_ras())) for focus in foci]
        return effacement(scan.anatomy, _shading(scan.anatomy), grounds, min(mass_effect, 1.5), self.device)

    def painting(
        self, scan: Scan, host: torch.Tensor, regions: torch.Tensor, focus: Focus, displacement: Displacement | None
    ) -> torch.Tensor:
        anatomy, grid = scan.anatomy, self.box(scan, focus.labels.grid)
        shading = _shading(anatomy)
        tissue = displaced_on(kept_on(tissue_of(anatomy), self.device), anatomy.grid, displacement, grid)
        white = shading.white_on(grid, self.device)
        brain = resample(kept_on(anatomy.brain, self.device), anatomy.grid, grid)
        under = Host(torch.lerp(white, host, brain.float()), white, tissue, shading)
        traits = host_traits({name: scale.spread for name, scale in anatomy.scales.items()}, anatomy.noise.tolist())
        # An estimate is smoother than its scanner would be, above all on a coarse grid, and would get faint tumors.
        traits = [
            [np.nan] * 2 if name in anatomy.estimated else own for name, own in zip(CONTRASTS, traits, strict=True)
        ]
        cover, change = draft(regions, under, palette_for(self.model.population, focus, shading, traits))
        rng = stream(focus.seed, "texture")
        grain = grain_from(kept_on(anatomy.grain, self.device), grid.shape, rng)
        kind = to_tensor([focus.kind == each for each in KINDS]).to(self.device)
        scanner = (kept_on(each, self.device) for each in (anatomy.response, anatomy.present))
        parts = (under.images - white, cover[None], change, regions, grain, *scanner, kind)
        inputs = paint.paint_inputs(*(part[None] for part in parts))
        noise = tabled_noise(rng, self.device)(1, paint.NOISE_CHANNELS, *(size // 2 for size in grid.shape))
        images = paint.painted(paint.output_of(self._paint, inputs, noise), inputs)[0].add_(white)
        if {"t1", "t1c"} <= anatomy.scales.keys():
            paint.reconcile_t1s(images, regions[2], white, shading)
        return images

    def _compartments(self, scan: Scan) -> Compartments:
        return compartments_of(scan.anatomy, self.model.atlas)

    def _ground(self, scan: Scan, center_ras: ArrayLike) -> torch.Tensor:
        return ground_of(scan.anatomy, self._compartments(scan).ground(center_ras))

    def _style(self, tumor: Tumor) -> Style:
        styles = self.model.population.styles
        return styles[style_row(styles, tumor.radii, tumor.seed, [tumor.kind])]

    def _labels(self, scan: Scan, tumor: Tumor, displacement: Displacement | None, lattice: Grid) -> Volume:
        ground = kept_on(self._ground(scan, tumor.center), self.device)
        ground_on = partial(displaced_on, ground, scan.anatomy.grid, displacement)
        site, style = Site(tumor.center, lattice, ground_on, Clouds(tumor.seed), self.device), self._style(tumor)
        (outer, radius, necrosis), infiltrates = tumor.radii, tumor.kind == "non-enhancing"
        if voxel_count(radius, lattice) == 0:
            whole = edema.whole_tumor(site, style, outer, None, infiltrates)
            return Volume(labels_of(whole.array[None]), whole.affine)
        sketch, grid = core.sketched(
            site, self._shape, tumor.radii, style.form, tabled_noise(stream(tumor.seed, "shape"))
        )
        inner = core.core_regions(site, sketch, grid, necrosis, tumor.kind == "cystic")
        whole = Volume(inner[0], grid.affine)
        if voxel_count(outer, lattice) > voxel_count(radius, lattice):
            whole = edema.whole_tumor(site, style, outer, whole, infiltrates)
        inner = to_array(resample(to_tensor(inner, np.uint8), grid, whole.grid)) > 0
        return Volume(labels_of(np.concatenate([whole.array[None], inner])), whole.affine)


def _shading(anatomy: Anatomy) -> Shading:
    if anatomy not in _shadings:
        _shadings[anatomy] = Shading.of(anatomy.images[EVERY], anatomy.tissue[EVERY], anatomy.free[EVERY], anatomy.grid)
    return _shadings[anatomy]
