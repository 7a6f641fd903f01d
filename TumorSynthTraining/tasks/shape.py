"""Teaches the shape network to give a core the form of the patient whose style it takes.

A loss on voxels would teach the average tumor, a ball. So a critic judges slices, and the network is told a few
measures of the whole shape that it has to reach, which makes its tumors vary as the patients' do.
"""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial.transform import Rotation
from torch import nn

from TumorSynthLib.compute.clouds import Clouds
from TumorSynthLib.compute.filters import blur
from TumorSynthLib.compute.resampling import resample
from TumorSynthLib.compute.tensors import CPU, channels_last
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.domain.volume import RAS, Grid
from TumorSynthLib.methods.volumetric import core
from TumorSynthLib.methods.volumetric.ground import with_sulci_closed
from TumorSynthLib.methods.volumetric.site import Site
from TumorSynthLib.models.manifest import Setup
from TumorSynthLib.scans.barriers import BLOCKED, is_open

from ..data.cache import TISSUE_STEPS, Case
from ..data.cores import CORE_CELLS, FINE_CELLS, RealCore, core_of, unit_points
from ..data.form import form_of
from ..networks.blocks import upsample
from ..networks.critic import Critic, Critics
from ..networks.shape import ShapeNetwork
from ..presets import TaskSetup
from .criticized import CriticizedTask, random_planes, random_voxels, slices_of
from .task import Batch, with_images

_RADII_MM = (5, 30)
_SIDE = 96  # Of the ground around a center, in voxels of 1 mm.
_GROUND = RAS.lattice(-(_SIDE - 1) / 2, _SIDE)
_SOFTNESS = (0.03, 0.08)  # Of the edges of core and necrosis, in their fields' units.
_SLICES = 6
_TRIES = 20


class ShapeTask(CriticizedTask):
    name = "shape"
    network_class = ShapeNetwork
    batch_size = 2
    validation_batches = 8
    learning_rate = 3e-4

    def __init__(self, device: torch.device, setup: TaskSetup) -> None:
        super().__init__(device, setup)
        widths = [setup.width * each for each in (1, 2, 4, 6)]
        self.add_discriminator(Critics([Critic(2, core.CONTEXT_SIZE, widths)]), 5e-4)

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        real = _some_core(cases, rng)
        stretch = np.exp(0.08 * rng.standard_normal(3)) * rng.choice([-1, 1], 3)
        turns = Rotation.from_quat(rng.standard_normal((2, 4))).as_matrix()
        target = real.on_cube(turns[0] * (stretch / abs(stretch.prod()) ** (1 / 3)) @ turns[1])
        radius = float(np.clip(real.radius_mm * np.exp(0.12 * rng.standard_normal()), *_RADII_MM))
        site = Site(
            (0, 0, 0), _GROUND, partial(_ground_on, _some_ground(cases, rng)), Clouds(int(rng.integers(2**31))), CPU
        )
        radii = (radius, radius, radius * real.necrotic_share ** (1 / 3))
        _, image, context = core.shape_inputs(site, radii, form_of(*target.float()).clamp(-3, 3).tolist())
        points = radius * unit_points()
        return {
            "image": image,
            "context": context,
            "bumps": core.bumps(site.clouds, points).half(),
            "lumps": core.lumps(site.clouds, points, radius).half(),
            "room": is_open(site.ground_on(site.cube(FINE_CELLS, core.HALF_SIDE_RADII * radius))),
            "cell_mm": torch.full((3,), 2 * core.HALF_SIDE_RADII * radius / FINE_CELLS),
            "target": target,
        }

    def prepared(self, batch: Batch) -> Batch:
        sizes, form = batch["context"].tensor_split([-core.FORM_SIZE], 1)
        # A style's form comes with other circles than its patient's, so the network must not know them by it.
        context = torch.cat([sizes, form + 0.25 * torch.randn_like(form)], 1)
        return batch | {"target": batch["target"].float(), "form": form, "context": context}

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        image, noise = (
            torch.randn(1, each, size, size + 8, size + 16) for each in (core.INPUT_CHANNELS, core.NOISE_CHANNELS)
        )
        return image, noise, torch.randn(1, core.CONTEXT_SIZE)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        image, counts = batch["image"], batch["target"].sum((2, 3, 4)).long()
        noise = torch.randn_like(image[:, : core.NOISE_CHANNELS])
        output = upsample(self.mixed(network)(channels_last(image), channels_last(noise), batch["context"]))
        solid = _soft_top(core.core_field(output, batch["bumps"]), counts[:, 0], batch["room"], _SOFTNESS[0])
        inside = solid.detach() > 0.5
        field = core.necrosis_field(output, core.depths_in(inside.float(), batch["cell_mm"]), batch["lumps"])
        result = torch.stack([solid, solid * _soft_top(field, counts[:, 1], inside, _SOFTNESS[1])], 1)
        error = F.smooth_l1_loss(form_of(*result.unbind(1)), batch["form"], beta=1.0)
        return {"form": 0.5 * error}, result

    def evidence(self, batch: Batch, result: torch.Tensor) -> Batch:
        evidence = {"context": batch["context"].repeat_interleave(_SLICES, 0)}
        for name, masks in (("real", batch["target"]), ("fake", result)):
            planes = random_planes(random_voxels(masks[:, 0].detach(), _SLICES), FINE_CELLS, FINE_CELLS, 1)
            # With soft edges, where an edge lies changes smoothly, and the critic can tell which way it should move.
            solid, dead = slices_of(blur(masks, 0.6), planes).unbind(1)
            evidence[name] = channels_last(2 * torch.stack([solid, solid - dead], 1))
        near = F.max_pool2d(evidence["real"][:, :1] + evidence["fake"][:, :1].detach(), 4).clamp_max(1)
        return evidence | {"weight": F.interpolate(near, scale_factor=2.0)}

    def picture(self, batch: Batch, result: torch.Tensor) -> torch.Tensor:
        planes = [masks.select(axis, FINE_CELLS // 2) for masks in (batch["target"], result) for axis in (2, 3, 4)]
        solid, dead = torch.cat(planes, 3).unbind(1)
        return (solid - 0.6 * dead).flatten(0, 1)


def _some_core(cases: list[Case], rng: np.random.Generator) -> RealCore:
    for row in rng.permutation(len(cases)):
        if real := core_of(cases[row]):
            return real
    raise TumorSynthError("The shape network needs training and validation cases with a core.")


def _some_ground(cases: list[Case], rng: np.random.Generator) -> torch.Tensor:
    """Around a patient's tumor, had the brain been healthy. A center in a ventricle is passed over."""
    for _ in range(_TRIES):
        host = with_images(cases, rng)
        grid = host.grid("ground")
        center = grid.to_index(host.facts.foci[0].center) + rng.normal(0, 4, 3)
        if (host.nearest("ground", grid.lattice(center.round() - 6, 4, 4), -TISSUE_STEPS) >= 0).mean() > 0.85:
            break
    ground = host.nearest("ground", grid.lattice(center.round() - _SIDE // 2, _SIDE), round(TISSUE_STEPS * BLOCKED))
    return with_sulci_closed(torch.from_numpy(ground).flip([0] if rng.random() < 0.5 else []) / TISSUE_STEPS)


def _ground_on(ground: torch.Tensor, grid: Grid) -> torch.Tensor:
    return resample(ground - BLOCKED, _GROUND, grid) + BLOCKED


def _soft_top(field: torch.Tensor, counts: torch.Tensor, within: torch.Tensor, softness: float) -> torch.Tensor:
    """`TumorSynthLib.compute.ranking.top` for a batch. Its values are hard, and its gradient is a soft edge's."""
    with torch.no_grad():
        allowed = field.masked_fill(~within, -1e3)
        highest = allowed.flatten(1).topk(CORE_CELLS + 1).values
        cut = highest.gather(1, counts[:, None]).view(-1, 1, 1, 1)
        edge = torch.sigmoid(((allowed - cut) / softness).clamp(-12, 12))
        edge = edge * (1 - edge) * within
    # The cut follows the field along the edge, since the volume is fixed.
    level = (edge * field).sum((1, 2, 3), keepdim=True) / edge.sum((1, 2, 3), keepdim=True).clamp_min(1e-6)
    change = edge / softness * (field - level)
    return (allowed > cut) + (change - change.detach())
