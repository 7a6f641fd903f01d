"""Runs the shape and paint networks on a scan."""

from functools import partial

import numpy as np
import torch

from ...compute.noise import tabled_noise
from ...compute.randomness import stream
from ...compute.tensors import kept_on, to_tensor
from ...domain.labels import nested_regions
from ...domain.tumor import Tumor
from ...domain.volume import Volume
from ...scans.scan import Scan
from ...scans.scanner_noise import grain_from
from ..displaced import displaced_on
from ..levels import host_traits
from ..mass_effect import Displacement
from ..method import Focus, ShapeAndPaint
from ..random_tumors import random_tumors
from . import paint, shape


class Volumetric03(ShapeAndPaint):
    box_multiple = paint.BOX_MULTIPLE

    def labels(self, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> Volume:
        return shape.shape_labels(self._shaper(scan, tumor, displacement), tumor, scan.anatomy.grid)

    def outline(self, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> Volume:
        return shape.outline(self._shaper(scan, tumor, displacement), tumor, scan.anatomy.grid)

    def random_tumors(self, scan: Scan, seed: int) -> list[Tumor]:
        return random_tumors(scan.anatomy, scan.anatomy.open_share, self.model.population.sampler, seed)

    def painting(
        self, scan: Scan, host: torch.Tensor, regions: torch.Tensor, focus: Focus, displacement: Displacement | None
    ) -> torch.Tensor:
        labels, seed, prominence = focus.labels, focus.seed, focus.prominence
        anatomy, (whole, core, necrosis) = scan.anatomy, regions
        _, core_count, necrosis_count = (int(np.count_nonzero(region)) for region in nested_regions(labels.array))
        levels = paint.draw_levels(
            self.model.population.intensities,
            host_traits({name: scale.spread for name, scale in anatomy.scales.items()}, anatomy.noise.tolist()),
            (core_count - necrosis_count) / max(core_count, 1),
            stream(seed, "levels"),
        )
        rng = stream(seed, "texture")
        grain = grain_from(kept_on(anatomy.grain, self.device), whole.shape, rng)
        apart = torch.stack([necrosis, whole - core, core - necrosis])
        response = kept_on(anatomy.response, self.device)
        conditions = (host, grain, apart, levels * prominence, anatomy.present, anatomy.noise, response)
        inputs = paint.paint_inputs(*(tensor.to(self.device)[None] for tensor in conditions))
        inputs |= {
            name: noise[None] for name, noise in paint.paint_noise(tabled_noise(rng, self.device), whole.shape).items()
        }
        return paint.painted(self._paint, inputs, self.dtype)[0]

    def _shaper(self, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> shape.Shaper:
        noise, fine_noise = (
            tabled_noise(stream(tumor.seed, purpose), self.device) for purpose in ("shape", "roughness")
        )
        sizes = np.reshape(self.model.population.lean, (2, 1))
        lean = to_tensor((sizes * stream(tumor.seed, "lean").standard_normal((2, 3))).cumsum(0))
        ground = kept_on(scan.anatomy.ground(np.array(tumor.center)), self.device)
        ground_on = partial(displaced_on, ground, scan.anatomy.grid, displacement)
        return shape.Shaper(self._shape, ground_on, noise, fine_noise, lean.to(self.device))
