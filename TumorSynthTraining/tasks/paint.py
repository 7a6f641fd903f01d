"""Teaches the paint network to put a patient's tumor into their other hemisphere, or back where it was."""

from collections import deque
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.compute.filters import blur, blur_each, high_pass
from TumorSynthLib.compute.noise import tabled_noise
from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.domain.volume import Grid
from TumorSynthLib.methods.fade import opacity
from TumorSynthLib.methods.volumetric.paint import NOISE_CHANNELS, one_hot, paint_inputs, paint_noise, painted
from TumorSynthLib.models.manifest import Setup
from TumorSynthLib.scans.scanner_noise import MIN_NOISE, TILE
from TumorSynthLib.scans.scanner_sharpness import BINS, relative_spectrum, response_of

from ..data.cache import Case
from ..networks.paint import PaintNetwork, TwoScales
from ..presets import TaskSetup
from .task import AdversarialTask, Batch, some_contrasts, with_images
from .texture import character_loss, lattice_loss, ripple_loss, seam_loss, texture_loss, zones

PATCH = 48
_SLICES = {"fine": 3, "coarse": 5}  # In each plane.
_REMEMBERED_EXAMPLES = 12  # With many more, the discriminators lag and the intensities swing.
_PAD = 4


class PaintTask(AdversarialTask):
    name = "paint"
    network_class = PaintNetwork
    batch_size = 2
    validation_batches = 16
    learning_rate = 2e-4
    betas = (0.5, 0.99)
    rival = "discriminators"

    def __init__(self, device: torch.device, setup: TaskSetup) -> None:
        super().__init__(device, setup)
        self.add_discriminator(TwoScales(16, 16, 3 * setup.width // 2), 8e-4)
        self._recent: deque[Batch] = deque()

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        case = with_images(cases, rng)
        whole, core = _centers(case)
        # Half of the patches center on the core, which is small and has the most to learn.
        center = rng.choice(core if len(core) and rng.random() < 0.5 else whole) + rng.integers(3, size=3)
        tumor_grid, whole_grid = case.grid("labels"), case.grid("images")
        start = np.clip(center - PATCH // 2, 0, np.maximum(np.array(tumor_grid.shape) - PATCH, 0))
        grid = tumor_grid.lattice(start, PATCH)
        # Turning the patch teaches thick slices in every direction.
        order = ((rng.permutation(3) if rng.random() < 0.3 else np.arange(3)) - 3).tolist()
        flips = [axis for axis in (-3, -2, -1) if rng.random() < 0.5]

        def turned(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.movedim(order, [-3, -2, -1]).flip(flips).contiguous()

        def patch(name: str, where: Grid = grid) -> torch.Tensor:
            return turned(case.crop(name, where))

        def opposite(name: str) -> torch.Tensor:
            first = whole_grid.to_index(grid.affine[:3, 3]).round()
            first[0] = case.measures.twice_midline - first[0] - (PATCH - 1)
            return patch(name, whole_grid.lattice(first, PATCH)).flip(order.index(-3) - 3)

        # A patient's own tissue beside the tumor hints at what lies within, and a network that leans on that
        # exaggerates a healthy host's sulci. So, where it can be, the host is often the other hemisphere.
        brain, healthy = patch("brain"), opposite("healthy")
        mirrored = rng.random() < 0.8 and (brain & healthy).count_nonzero() > 0.85 * brain.count_nonzero()
        mirrored = mirrored and healthy.count_nonzero() > 0.98 * opposite("brain").count_nonzero()
        present = some_contrasts(case.measures.present, rng, keep_all=0.7)
        grain_grid = case.grid("grain").lattice(rng.integers(TILE - PATCH + 1, size=3), PATCH)
        return (
            paint_noise(tabled_noise(rng), grid.shape)
            | _scanner(rng)
            | {
                "target": patch("images"),
                "host": opposite("images") if mirrored else patch("host"),
                "brain": brain & healthy if mirrored else brain,
                "mirrored": torch.tensor(bool(mirrored)),
                "grain": patch("grain", grain_grid),
                # A flip leaves frequency 0 in the last place, and it belongs in the first.
                "spectrum": turned(_spectrum(case)).roll([1] * len(flips) or 0, flips or 0),
                "labels": patch("labels"),
                "levels": torch.tensor([level or [0.0] * 4 for level in case.measures.levels]),
                "present": present,
            }
        )

    def prepared(self, batch: Batch) -> Batch:
        gain, brain = batch["gain"] * batch["present"], batch["brain"][:, None]
        target, host, grain = (batch[name].float() for name in ("target", "host", "grain"))
        added = batch["more_noise"][..., None, None, None] * grain.roll((17, 23, 11), (2, 3, 4))
        target, host, grain = (
            blur_each(images, batch["more_blur"]) * gain[..., None, None, None]
            for images in (target + added * brain, host + added * brain, grain + added)
        )
        regions, noise = one_hot(batch["labels"]) * brain, grain.std((2, 3, 4)).clamp_min(MIN_NOISE)
        levels, response = batch["levels"] * gain[:, None], response_of(_blurred(batch["spectrum"], batch["more_blur"]))
        inputs = paint_inputs(host * brain, grain, regions, levels, batch["present"], noise, response=response)
        return (
            batch
            | inputs
            | {
                "target": target,
                "opacity": opacity(regions.sum(1, keepdim=True)) * brain,
                "backdrop": torch.where(batch["mirrored"].view(-1, 1, 1, 1, 1), host, target),
                "noise": noise,
            }
        )

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        shape = np.array([size, size + 8, size + 16])
        return torch.randn(1, 16, *shape), torch.randn(1, NOISE_CHANNELS, *shape // 2), torch.randn(1, 8)

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        target, present = batch["target"], batch["present"]
        weight = batch["opacity"] * present[:, :, None, None, None]
        result = torch.lerp(batch["backdrop"], painted(self.mixed(network), batch, self.dtype, _PAD), weight)
        inside = batch["regions"].sum(1, keepdim=True)
        error, total = (result - target) * inside, weight.sum().clamp_min(1)
        # Around the tumor, paint may add a glow but should leave the host's own detail alone.
        texture, real_texture = high_pass(result), high_pass(target)
        overpainted = (texture - high_pass(batch["host"])) * weight * (inside < 0.1)
        return {
            "lattice": 300 * lattice_loss(result, batch["opacity"]),
            "ripple": ripple_loss(texture, real_texture, inside * present[:, :, None, None, None]),
            "character": 2 * character_loss(texture, real_texture, batch["regions"]),
            "voxels": error.abs().sum() / total,
            "averages": blur(error, 4).abs().sum() / total,
            "host's detail": 4 * overpainted.abs().sum() / total,
            "seam": 2 * seam_loss(texture, real_texture, weight * (inside < 0.5)),
            "texture": 3 * texture_loss(result, target, zones(batch["regions"], batch["opacity"]), present),
        }, result

    def evidence(self, batch: Batch, result: torch.Tensor) -> Batch:
        noise = batch["noise"][:, :, None, None, None]
        # Resampled slices hold no power at all in some bands, and show where each slice lay. No painting can match
        # that, and a discriminator that finds it teaches nothing else. A veil of noise hides it.
        veil = 0.4 * noise * batch["present"][:, :, None, None, None] * torch.randn_like(result)
        fine = {name: batch[name] for name in ("flat", "regions", "opacity")} | {
            "real": batch["target"],
            "fake": result,
        }
        coarse = {name: F.avg_pool3d(volume, 2) for name, volume in fine.items()}
        fine |= {name: fine[name] + veil for name in ("real", "fake")}
        context = _slice_context(batch)
        return _evidence("fine", fine, noise, context) | _evidence("coarse", coarse, 0.04, context)

    def discriminator_loss(self, discriminator: nn.Module, evidence: Batch) -> torch.Tensor:
        evidence = self._among_recent(evidence)
        inputs = [
            (
                torch.cat([evidence[f"{scale} real"], evidence[f"{scale} fake"]]),
                evidence[f"{scale} context"].repeat(2, 1),
            )
            for scale in _SLICES
        ]
        scores = (score.chunk(2) for score in self.mixed(discriminator)(*inputs))
        return _means_in_tumor([F.softplus(-real) + F.softplus(fake) for real, fake in scores], evidence).mean()

    def adversarial_losses(self, discriminator: nn.Module, evidence: Batch) -> dict[str, torch.Tensor]:
        inputs = [(evidence[f"{scale} fake"], evidence[f"{scale} context"]) for scale in _SLICES]
        scores = self.mixed(discriminator)(*inputs)
        fine, coarse = _means_in_tumor([F.softplus(-score) for score in scores], evidence).view(2, 2).mean(1)
        return {"fine adversarial": 0.7 * fine, "coarse adversarial": 0.7 * coarse}

    def _among_recent(self, evidence: Batch) -> Batch:
        """As many slices, each from one of the last steps. A small batch's own are too alike to learn from."""
        examples = len(evidence["fine context"]) // (3 * _SLICES["fine"])
        self._recent.append(evidence)
        if (len(self._recent) - 1) * examples >= _REMEMBERED_EXAMPLES:
            self._recent.popleft()
        steps = torch.randint(len(self._recent), (len(evidence["coarse context"]),)).tolist()
        return {
            name: torch.cat([self._recent[steps[row]][name][row : row + 1] for row in range(len(rows))])
            for name, rows in evidence.items()
        }


def _means_in_tumor(maps: list[torch.Tensor], evidence: Batch) -> torch.Tensor:
    """Of the two fine maps and the two coarse ones."""
    fades = [evidence[f"{scale} weight"] for scale in ("fine", "fine", "coarse", "coarse")]
    weights = [F.adaptive_avg_pool2d(fade, values.shape[-1]) for fade, values in zip(fades, maps, strict=True)]
    return torch.stack([(m * w).sum() / w.sum().clamp_min(1) for m, w in zip(maps, weights, strict=True)])


@lru_cache(maxsize=256)
def _spectrum(case: Case) -> torch.Tensor:
    return relative_spectrum(*(case.crop(name, case.grid("images")) for name in ("images", "healthy")))


def _blurred(spectrum: torch.Tensor, sigmas_voxels: torch.Tensor) -> torch.Tensor:
    """The spectrum after `blur_each`."""
    impulse = torch.zeros_like(spectrum)
    impulse[..., BINS // 2, BINS // 2, BINS // 2] = 1
    return spectrum * torch.fft.fftn(blur_each(impulse, sigmas_voxels), dim=(2, 3, 4)).abs().square()


@lru_cache(maxsize=256)
def _centers(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Every third voxel of the whole tumor, and of the core."""
    whole, core, _ = nested_regions(np.asarray(case.array("labels"))[::3, ::3, ::3])
    return 3 * np.argwhere(whole if whole.any() else ~whole), 3 * np.argwhere(core)


def _scanner(rng: np.random.Generator) -> Batch:
    """How another scanner would have shown the patient: each contrast's gain, added noise and added blur."""
    sigmas = np.zeros((4, 3))
    if rng.random() < 0.55:
        sigmas += rng.uniform(0, 0.9, (4, 1)) * (rng.random((4, 1)) < 0.6)
        # Slices of 2 to 7 mm, mostly in one direction for all contrasts.
        axes = np.where(rng.random(4) < 0.7, rng.integers(3), rng.integers(3, size=4))
        sigmas[range(4), axes] += rng.uniform(0.6, 2.4, 4) * (rng.random(4) < 0.6)
    drawn = {
        "gain": np.exp(0.18 * rng.standard_normal(4)),
        "more_noise": rng.uniform(0, 1.3, 4) * (rng.random() < 0.25),
        "more_blur": sigmas,
    }
    return {name: torch.from_numpy(values).float() for name, values in drawn.items()}


def _slices(volumes: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """(plane x batch x slice, channels, row, column), in all three planes."""
    planes = [volumes.index_select(2 + axis, positions[axis]).movedim(2 + axis, 1) for axis in range(3)]
    return torch.cat(planes).flatten(0, 1)


def _evidence(scale: str, volumes: Batch, texture_unit: torch.Tensor | float, context: torch.Tensor) -> Batch:
    """What a discriminator sees of "real" and "fake": the departure from the flat fill, texture and conditions."""
    positions = torch.randint(2, volumes["flat"].shape[-1] - 2, (3, _SLICES[scale]), device=volumes["flat"].device)
    flat, regions, fade = (_slices(volumes[name], positions) for name in ("flat", "regions", "opacity"))
    evidence = {"weight": fade, "context": context.repeat_interleave(_SLICES[scale], 0)}
    for name in ("real", "fake"):
        texture = _slices(high_pass(volumes[name]) / texture_unit, positions).asinh()
        sliced = _slices(volumes[name], positions)
        # Outside the tumor the flat fill is the real scan itself, and beyond the fade the fake has another hemisphere.
        # Either would give the answer away.
        departure = 4 * (sliced - flat) * regions.sum(1, keepdim=True)
        evidence[name] = channels_last(torch.cat([1.5 * sliced * fade, departure, texture * fade, regions, fade], 1))
    return {f"{scale} {name}": each for name, each in evidence.items()}


def _slice_context(batch: Batch) -> torch.Tensor:
    """For each plane and example: the network's context, and how sharp the host is along rows and columns."""
    grain = batch["grain"] / batch["noise"][:, :, None, None, None]
    sharpness = [3 * grain.diff(dim=2 + axis).abs().mean((2, 3, 4)) - 2.5 * batch["present"] for axis in range(3)]
    planes = [torch.cat([batch["context"], *sharpness[:axis], *sharpness[axis + 1 :]], 1) for axis in range(3)]
    return torch.cat(planes)
