"""Teaches the shape network with a proper scoring rule.

Two shapes are drawn for each real tumor. The energy score rewards being near the real one and far
from each other, so its optimum is the real variety, where a voxelwise loss would settle on a ball.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.compute.filters import smooth_noise
from TumorSynthLib.compute.noise import tabled_noise
from TumorSynthLib.compute.resampling import resample
from TumorSynthLib.compute.tensors import channels_last, to_tensor
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.domain.volume import RAS
from TumorSynthLib.methods.volumetric.shape import (
    CELLS,
    ROUGHNESS_MM,
    detailed,
    leaning,
    necrosis_field,
    positions,
    shape_grid,
    shape_inputs,
)
from TumorSynthLib.models.manifest import Setup
from TumorSynthLib.scans.barriers import BLOCKED, is_open
from TumorSynthLib.scans.tissue import CSF_BELOW, WHITE_ABOVE

from ..data.cache import TISSUE_STEPS, Case
from ..networks.shape import ShapeNetwork
from .task import Batch, Task, with_images

LEAN = 0.2
_SOFTNESS = 0.02
_MOST_SQUARED = (3.5, 1.5, 2.0)
_FRAME = slice(4, CELLS - 4)  # Tumors hardly reach the cube's faces, and a third of the work lies there.


class ShapeTask(Task):
    name = "shape"
    network_class = ShapeNetwork
    batch_size = 2
    validation_batches = 10
    learning_rate = 1e-3

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        case = cases[rng.integers(len(cases))]
        # A label map without images borrows another patient's surroundings, and teaches only its statistics.
        host = case if case.has_images else with_images(cases, rng)
        radii = tuple(case.facts.foci[0].radii)
        cube, surroundings = (
            shape_grid(each.grid("labels"), np.array(each.facts.foci[0].center), radii[0]) for each in (case, host)
        )
        order, flips = (
            (rng.permutation(3) - 3).tolist(),
            [axis for axis in (-3, -2, -1) if rng.random() < 0.5],
        )

        def turned(array: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(array).float().movedim(order, [-3, -2, -1]).flip(flips).contiguous()

        ground = turned(
            host.nearest("ground", surroundings, fill=round(TISSUE_STEPS * BLOCKED)) / np.float32(TISSUE_STEPS)
        )
        noise = tabled_noise(rng)
        images, contexts = zip(*(shape_inputs(ground, radii, noise) for _ in range(2)), strict=True)
        frame = (..., _FRAME, _FRAME, _FRAME)
        target = turned(nested_regions(case.nearest("labels", cube)))[frame]
        return {
            "image": torch.stack(images),
            "context": torch.stack(contexts),
            "roughness": smooth_noise(noise, (2, *target.shape), ROUGHNESS_MM / cube.spacing_mm[0]),
            "lean": to_tensor(LEAN * rng.standard_normal((2, 1, 3))),
            "ground": ground[frame],
            "target": target,
            "cell_mm": torch.tensor(cube.spacing_mm[0]),
            "paired": torch.tensor(float(host is case)),
        }

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        return torch.randn(1, 12, size, size + 8, size + 16), torch.randn(1, 3)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        target, ground = batch["target"], batch["ground"].repeat_interleave(2, 0)
        output = self.mixed(network)(channels_last(batch["image"].flatten(0, 1)), batch["context"].flatten(0, 1))
        cube = shape_grid(RAS, np.zeros(3), 1)
        output = leaning(output.contiguous(), batch["lean"].flatten(0, 1))
        output = resample(output, cube.coarsened(2), cube.part((_FRAME,) * 3))
        fields = detailed(output, ground, batch["roughness"].flatten(0, 1))
        counts = target.sum((2, 3, 4)).repeat_interleave(2, 0)
        whole = _soft_top(fields[:, 0], counts[:, 0], is_open(ground).float())
        core = _soft_top(fields[:, 1], counts[:, 1], whole)
        cells_mm = batch["cell_mm"].repeat_interleave(2).tolist()
        field = torch.stack([necrosis_field(*each) for each in zip(fields, core, cells_mm, strict=True)])
        regions = torch.stack([whole, core, _soft_top(field, counts[:, 2], core)], 1)

        def energy(drawn: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
            """Over the last axis."""
            first, second = drawn[0::2], drawn[1::2]
            distances = [(d.square().sum(-1) + 1e-8).sqrt() for d in (first - real, second - real, first - second)]
            return (distances[0] + distances[1] - distances[2]) / 2

        def coarse(masks: torch.Tensor) -> torch.Tensor:
            return F.avg_pool3d(masks, 4).flatten(2) / (masks.detach().sum((2, 3, 4))[..., None] / 64 + 2).sqrt()

        dice = (whole[0::2] * whole[1::2]).sum((1, 2, 3)) / counts[0::2, 0].clamp_min(1)
        drawn, (real, defined) = _statistics(regions)[0], _statistics(target)
        return {
            "statistics": (energy(drawn[..., None], real[..., None]) * defined).mean(),
            "overlap": 1.5 * (energy(coarse(regions), coarse(target)).mean(1) * batch["paired"]).mean(),
            # Where the skull hems a tumor in, the score alone would let two seeds come out nearly alike.
            "variety": 8 * (dice - 0.7).relu().mean(),
            "anatomy": _anatomy_loss(regions, ground),
            # Ranking ignores a field's scale, which would grow until leaning and centering had no effect.
            "scale": (fields[:, :3].square().mean((0, 2, 3, 4)) / fields.new_tensor(_MOST_SQUARED)).log().relu().sum(),
        }, regions

    def picture(self, batch: Batch, result: torch.Tensor) -> torch.Tensor:
        shapes = torch.cat([batch["target"][:, None], result.unflatten(0, (-1, 2))], 1).mean(2)
        return super().picture({"target": 3 * shapes[:, :1] - 1}, 3 * shapes[:, 1:] - 1)


def _soft_top(field: torch.Tensor, counts: torch.Tensor, within: torch.Tensor) -> torch.Tensor:
    """`TumorSynthLib.compute.ranking.top` for a batch, with an edge soft enough for gradients."""
    with torch.no_grad():
        cuts = []
        for values, inside, count in zip(field, within > 0.5, counts, strict=True):
            values = values[inside] if inside.any() else values.flatten()
            cuts.append(values.kthvalue(int((len(values) - count).clamp(1, len(values)))).values)
        cut = torch.stack(cuts).view(-1, 1, 1, 1)
        edge = torch.sigmoid(((field - cut) / _SOFTNESS).clamp(-12, 12))
        edge = edge * (1 - edge) * within
    # The cut follows the field along the edge, since the volume is fixed.
    drift = (edge * field).sum((1, 2, 3), keepdim=True) / edge.sum((1, 2, 3), keepdim=True).clamp_min(1e-6)
    soft = torch.sigmoid(((field - (cut + drift - drift.detach())) / _SOFTNESS).clamp(-12, 12))
    return torch.minimum(soft * (counts > 0).view(-1, 1, 1, 1), within)


def _statistics(regions: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """(batch, statistic), each scaled to about its spread among patients, and whether it is defined."""
    volume = regions.sum((2, 3, 4)) + 1
    exists = (volume > 30).float()
    steps = [regions.diff(dim=axis) for axis in (2, 3, 4)]
    area = sum(step.abs().sum((2, 3, 4)) for step in steps) + torch.ones_like(volume)
    areas, pooled = [area], regions
    for _ in range(2):
        pooled = F.avg_pool3d(pooled, 2)
        areas.append(sum(pooled.diff(dim=axis).abs().sum((2, 3, 4)) for axis in (2, 3, 4)) + torch.ones_like(volume))
    # The share of the core's surface, and of the necrosis's, that the region around it leaves bare.
    bare = sum(torch.minimum(step[:, 1:].abs(), step[:, :-1].abs()).sum((2, 3, 4)) for step in steps) / area[:, 1:]
    place = F.avg_pool3d(positions(CELLS)[:, _FRAME, _FRAME, _FRAME].to(regions.device), 4).flatten(1)
    mass = pooled.flatten(2) * 64 / volume[..., None]
    centroid = mass @ place.T
    spread = (mass @ place.square().sum(0) - centroid.square().sum(2)).clamp_min(1e-3)
    offsets = (centroid.diff(dim=1, prepend=torch.zeros_like(centroid[:, :1])).square().sum(2) + 1e-6).sqrt()
    values = [*(4 * each.log() for each in areas), 3 * spread.log(), 10 * offsets, 5 * bare]
    return torch.cat(values, 1), torch.cat([exists] * 5 + [exists[:, 1:]], 1)


def _anatomy_loss(regions: torch.Tensor, ground: torch.Tensor) -> torch.Tensor:
    """Edema keeps to white matter, and the tumor out of fluid.

    A mirrored hemisphere matches the real one too loosely for the score alone to teach this.
    """

    def share(region: torch.Tensor, kind: torch.Tensor) -> torch.Tensor:
        return (region * kind).sum((1, 2, 3)) / region.sum((1, 2, 3)).clamp_min(1)

    near = positions(CELLS)[:, _FRAME, _FRAME, _FRAME].square().sum(0).to(ground.device) < 1.3
    white = ground > WHITE_ABOVE
    around = share((near & is_open(ground)).float(), white)
    lacking = around + 0.26 * (1 - around) - share(regions[:, 0] - regions[:, 1], white)
    return (2 * lacking.relu() + 10 * (share(regions[:, 0], ground < CSF_BELOW) - 0.01).relu()).mean()
