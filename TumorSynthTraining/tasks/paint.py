"""Teaches the paint network to put a patient's tumor into their other hemisphere, or back where it was."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.filters import blur, high_pass
from TumorSynthLib.grain import MIN_NOISE, grain_from
from TumorSynthLib.labels import nested_regions
from TumorSynthLib.paint import NOISE_CHANNELS, one_hot, opacity, paint_inputs, painted
from TumorSynthLib.volume import Grid

from ..data.cache import Case
from ..networks.paint import PaintNetwork, SliceDiscriminator
from .task import Batch, Learner, Task, some_contrasts, with_images
from .texture import lattice_loss, seam_loss, texture_loss, zones

PATCH = 40
SLICES_PER_PLANE = 4


class PaintTask(Task):
    name = "paint"
    network_class = PaintNetwork
    batch_size = 2
    validation_batches = 16
    learning_rate = 5e-4
    betas = (0.5, 0.99)

    def __init__(self, device: torch.device, width: int) -> None:
        super().__init__(device, width)
        self.critic = Learner(SliceDiscriminator(16, 16, 3 * width // 2), device, 8e-4, self.betas)
        self.learners["discriminator"] = self.critic

    @staticmethod
    def example(cases: list[Case], rng: np.random.Generator) -> Batch:
        case = with_images(cases, rng)
        labels = np.asarray(case.array("labels"))
        # Half of the patches center on the core, which is small and has the most to learn.
        whole, core, _ = nested_regions(labels[::2, ::2, ::2])
        candidates = np.argwhere(core if core.any() and rng.random() < 0.5 else whole)
        center = 2 * rng.choice(candidates) + rng.integers(2, size=3) if len(candidates) else np.zeros(3)
        start = np.clip(center - PATCH // 2, 0, np.maximum(np.array(labels.shape) - PATCH, 0))
        grid = case.grid("labels").lattice(start, PATCH)
        # Turning the patch teaches thick slices in every direction.
        order = (rng.permutation(3) if rng.random() < 0.3 else np.arange(3)) - 3
        flips = [axis for axis in (-3, -2, -1) if rng.random() < 0.5]

        def turned(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.movedim(order.tolist(), [-3, -2, -1]).flip(flips).contiguous()

        def patch(name: str, where: Grid = grid) -> torch.Tensor:
            return turned(case.on(name, where))

        # A patient's own tissue beside the tumor hints at what lies within, and a network that leans on that
        # exaggerates a healthy host's sulci. So, where it can be, the host is often the other hemisphere.
        whole_grid = case.grid("images")
        first = whole_grid.to_index(grid.affine[:3, 3]).round()
        opposite = whole_grid.lattice([whole_grid.shape[0] - 1 - first[0], *first[1:]], PATCH, [-1, 1, 1])
        brain, healthy = patch("brain"), patch("healthy", opposite)
        mirrored = rng.random() < 0.7 and (brain * healthy).sum() > 0.9 * brain.sum()
        mirrored = mirrored and healthy.sum() > 0.99 * patch("brain", opposite).sum()
        host, brain = (patch("images", opposite), brain * healthy) if mirrored else (patch("host"), brain)
        present = some_contrasts(case.facts["present"], rng, keep_all=0.7)
        gain = present * torch.from_numpy(np.exp(0.12 * rng.standard_normal(4))).float()
        grain = turned(grain_from(torch.from_numpy(np.array(case.array("grain"))), grid.shape, rng).float())
        target, host, grain = (x * gain.view(-1, 1, 1, 1) for x in (patch("images"), host, grain))
        regions = one_hot(patch("labels")) * brain
        levels = torch.tensor([level or [0.0] * 4 for level in case.facts["levels"]]) * gain
        noise = (torch.tensor(case.facts["noise"]) * gain).clamp_min(MIN_NOISE)
        return paint_inputs(rng, host, grain, regions, levels, present, noise) | {
            "target": target,
            "opacity": (opacity(regions.sum(0)) * brain)[None],
            "backdrop": host if mirrored else target,
            "present": present,
            "noise": noise,
        }

    @staticmethod
    def trace_inputs(size: int) -> tuple[torch.Tensor, ...]:
        shape = np.array([size, size + 8, size + 16])
        return torch.randn(1, 16, *shape), torch.randn(1, NOISE_CHANNELS, *shape // 2), torch.randn(1, 8)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        target, present = batch["target"], batch["present"]
        weight = batch["opacity"] * present[:, :, None, None, None]
        result = torch.lerp(batch["backdrop"], painted(self.mixed(network), batch, self.dtype), weight)
        inside = batch["regions"].sum(1, keepdim=True)
        error, total = (result - target) * inside, weight.sum().clamp_min(1)
        # Around the tumor, paint may add a glow but should leave the host's own detail alone.
        overpainted = high_pass(result - batch["host"]) * weight * (inside < 0.1)
        return {
            "lattice": 600 * lattice_loss(result, batch["opacity"]),
            "voxels": error.abs().sum() / total,
            "averages": blur(error, 4).abs().sum() / total,
            "host's detail": 4 * overpainted.abs().sum() / total,
            "seam": 2 * seam_loss(result, target, weight * (inside < 0.5)),
            "texture": 3 * texture_loss(result, target, zones(batch["regions"], batch["opacity"]), present),
        }, result

    def train_step(self, batch: Batch) -> dict[str, torch.Tensor]:
        losses, result = self.losses(self.learner.shared, batch)
        positions = torch.randint(2, PATCH - 2, (3, SLICES_PER_PLANE), device=self.device)
        fake, real = _evidence(result, batch, positions), _evidence(batch["target"], batch, positions)
        context, weight = _slice_context(batch), _slices(batch["opacity"], positions)

        def mean_in_tumor(maps: list[torch.Tensor]) -> torch.Tensor:
            weights = [F.adaptive_avg_pool2d(weight, values.shape[-1]) for values in maps]
            return torch.stack(
                [(m * w).sum() / w.sum().clamp_min(1) for m, w in zip(maps, weights, strict=True)]
            ).mean()

        scores = self.mixed(self.critic.shared)(torch.cat([real, fake.detach()]), context.repeat(2, 1))
        critic_loss = mean_in_tumor([F.softplus(-s[: len(real)]) + F.softplus(s[len(real) :]) for s in scores])
        self.critic.descend(critic_loss)

        self.critic.network.requires_grad_(False)
        scores = self.mixed(self.critic.network)(fake, context)
        losses["adversarial"] = 0.7 * mean_in_tumor([F.softplus(-score) for score in scores])
        self.learner.descend(torch.stack(list(losses.values())).sum())
        self.critic.network.requires_grad_(True)
        return losses | {"discriminator": critic_loss}


def _slices(volumes: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """(plane x batch x slice, channels, row, column), in all three planes."""
    planes = [volumes.index_select(2 + axis, positions[axis]).movedim(2 + axis, 1) for axis in range(3)]
    return torch.cat(planes).flatten(0, 1)


def _evidence(images: torch.Tensor, batch: Batch, positions: torch.Tensor) -> torch.Tensor:
    """What the discriminator sees: the departure from the flat fill, the texture, and the conditions."""
    flat, regions, fade = (_slices(batch[name], positions) for name in ("flat", "regions", "opacity"))
    texture = _slices(high_pass(images) / batch["noise"][:, :, None, None, None], positions).asinh()
    sliced = _slices(images, positions)
    # Outside the tumor the flat fill is the real scan itself, which would give the answer away.
    departure = 4 * (sliced - flat) * regions.sum(1, keepdim=True)
    evidence = torch.cat([1.5 * sliced, departure, texture, regions, fade], 1)
    return evidence.contiguous(memory_format=torch.channels_last)


def _slice_context(batch: Batch) -> torch.Tensor:
    """For each of `_slices`: the network's context, and how sharp the host is along rows and columns."""
    grain = batch["grain"] / batch["noise"][:, :, None, None, None]
    sharpness = [3 * grain.diff(dim=2 + axis).abs().mean((2, 3, 4)) - 2.5 * batch["present"] for axis in range(3)]
    planes = [torch.cat([batch["context"], *sharpness[:axis], *sharpness[axis + 1 :]], 1) for axis in range(3)]
    return torch.cat(planes).repeat_interleave(SLICES_PER_PLANE, 0)
