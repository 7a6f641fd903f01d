"""Teaches the paint network to turn the draft of a patient's labels into a tumor that critics take for theirs."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from TumorSynthLib.compute.filters import blur, blur_each
from TumorSynthLib.compute.tensors import channels_last, kept_on
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.methods.fade import opacity
from TumorSynthLib.methods.volumetric.paint import CONTEXT_SIZE, INPUT_CHANNELS, NOISE_CHANNELS, paint_inputs, painted
from TumorSynthLib.models.manifest import Setup
from TumorSynthLib.scans.scanner_sharpness import BINS, response_of

from ..data.cache import Case
from ..data.patches import PATCH, drafted_patch, spectrum_of
from ..networks.content import ContentFeatures
from ..networks.critic import Critic, Critics
from ..networks.paint import PaintNetwork
from ..presets import TaskSetup
from .criticized import CriticizedTask, random_planes, random_voxels, slices_of
from .task import Batch, some_contrasts, with_images
from .texture import lattice_loss, texture_loss, zones

_SLICES = 8  # Of each example. VGG sees each in one contrast, in turn.
_PAD = 4  # The scanner's response wraps around this far into a patch.
_SIDE = PATCH - 2 * _PAD
_INNER = np.s_[..., _PAD:-_PAD, _PAD:-_PAD, _PAD:-_PAD]
_USUAL_RANGE = torch.tensor([2.2, 1.1, 2.0, 1.1]).view(-1, 1, 1)  # From white matter to a bright or dark tumor.


class PaintTask(CriticizedTask):
    name = "paint"
    network_class = PaintNetwork
    batch_size = 1
    validation_batches = 12
    learning_rate = 3e-4

    def __init__(self, device: torch.device, setup: TaskSetup) -> None:
        super().__init__(device, setup)
        # A critic of a pretrained network's features needs far fewer patients and steps than one of pixels.
        self.content = ContentFeatures(setup.content_weights, blocks=3).to(device)
        width, context = setup.width, CONTEXT_SIZE + len(CONTRASTS)
        critics = [
            Critic(16, context, [3 * width, 4 * width, 8 * width, 8 * width]),
            Critic(128 + 8, context, [4 * width, 6 * width], kernel=1),
            Critic(256 + 8, context, [6 * width, 8 * width], kernel=1),
        ]
        self.add_discriminator(Critics(critics), 5e-4)

    @classmethod
    def example(cls, setup: Setup, cases: list[Case], rng: np.random.Generator) -> Batch:
        case = with_images(cases, rng)
        # Turning the patch teaches thick slices in every direction.
        order = ((rng.permutation(3) if rng.random() < 0.5 else np.arange(3)) - 3).tolist()
        flips = [axis for axis in (-3, -2, -1) if rng.random() < 0.5]

        def turned(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.movedim(order, [-3, -2, -1]).flip(flips).contiguous()

        patch, scanner = drafted_patch(case, rng), _scanner(rng)
        # A flip leaves frequency 0 in the last place, and it belongs in the first.
        spectrum = turned(spectrum_of(case)).roll([1] * len(flips) or 0, flips or 0)
        return {name: turned(each.half()) if each.ndim > 1 else each for name, each in patch.items()} | {
            **scanner,
            "response": response_of(_blurred(spectrum, scanner["more_blur"])),
            "present": some_contrasts(case.measures.present, rng, keep_all=0.85),
        }

    @staticmethod
    def prepared(batch: Batch) -> Batch:
        target, host, change, grain, cover, regions, brain = (
            batch[name].float() for name in ("target", "host", "change", "grain", "cover", "regions", "brain")
        )
        gain = (batch["gain"] * batch["present"])[..., None, None, None]
        added = batch["more_noise"][..., None, None, None] * grain.roll((17, 23, 11), (2, 3, 4))
        target, host, grain = (blur_each(images + added, batch["more_blur"]) * gain for images in (target, host, grain))
        inputs = paint_inputs(
            host, cover, change * gain, regions, grain, batch["response"], batch["present"], batch["kind"]
        )
        weight = opacity(regions[:, :1]) * brain
        inner = {"target": target, "regions": regions, "opacity": weight, "draft": painted(None, inputs)}
        return (
            inputs | {name: each[_INNER].contiguous() for name, each in inner.items()} | {"present": batch["present"]}
        )

    @staticmethod
    def trace_inputs(setup: Setup, size: int) -> tuple[torch.Tensor, ...]:
        shape = np.array([size, size + 8, size + 16])
        return (
            torch.randn(1, INPUT_CHANNELS, *shape),
            torch.randn(1, NOISE_CHANNELS, *shape // 2),
            torch.randn(1, CONTEXT_SIZE),
            (torch.rand(*shape) < 0.3).nonzero(),
        )

    def losses(self, network: nn.Module, batch: Batch) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        target, present, regions = batch["target"], batch["present"], batch["regions"]
        output = self.mixed(network)(batch["image"], noise_for(batch), batch["context"])
        output = output.movedim(-1, 1).contiguous().float() * batch["needed"]
        weight = batch["opacity"] * present[:, :, None, None, None]
        result = torch.lerp(target, painted(output, batch)[_INNER], weight)
        parts = torch.cat([-regions.diff(dim=1), regions[:, 2:]], 1)
        error, inside = result - target, regions[:, :1]
        means = error.flatten(2) @ parts.flatten(2).mT / (parts.sum((2, 3, 4))[:, None] + 300)
        return {
            "levels": 2 * means.abs().mean(),
            # The draft knows the host's anatomy, which the critics cannot ask for.
            "draft": 1.5
            * (blur((result - batch["draft"]) * inside, 2.5)).abs().sum()
            / (weight * inside).sum().clamp_min(1),
            "surroundings": 3 * (error * (1 - inside)).abs().sum() / (weight * (1 - inside)).sum().clamp_min(1),
            "texture": 1.5 * texture_loss(result, target, zones(parts, batch["opacity"]), present),
            "lattice": 300 * lattice_loss(result, batch["opacity"]),
        }, result

    def evidence(self, batch: Batch, result: torch.Tensor) -> Batch:
        regions, count = batch["regions"], len(result) * _SLICES
        planes = random_planes(random_voxels(regions[:, 1] + 0.25 * regions[:, 0], _SLICES), _SIDE, _SIDE, 0.5)
        labels = slices_of(torch.cat([regions, batch["opacity"]], 1), planes)
        shown = F.one_hot(torch.arange(count, device=self.device) % len(CONTRASTS), len(CONTRASTS)).float()
        context = torch.cat([batch["context"].repeat_interleave(_SLICES, 0), shown], 1)
        # Resampled slices hold no power at all in some bands, and show where each slice lay. No painting can match
        # that, and a critic that finds it teaches nothing else. A veil of noise hides it.
        veil = 0.006 * torch.randn(count, len(CONTRASTS), _SIDE, _SIDE, device=self.device)
        scale = torch.exp(0.2 * torch.randn_like(veil[..., :1, :1])) / kept_on(_USUAL_RANGE, self.device)
        real, fake = ((slices_of(images, planes) + veil) * scale for images in (batch["target"], result))
        evidence = {"context": context, "weight": labels[:, 3:] * (0.6 + 0.4 * labels[:, 1:2])}
        features = []
        for name, slices in (("real", real), ("fake", fake)):
            smooth = blur(slices[:, :, None], (0, 1, 1))[:, :, 0]
            bands = [
                2 * slices,
                8 * (smooth - blur(smooth[:, :, None], (0, 3, 3))[:, :, 0]),
                (40 * (slices - smooth)).asinh(),
            ]
            evidence[f"{name} pixels"] = channels_last(torch.cat([*bands, labels], 1).to(self.dtype))
            gray = (slices * shown[:, :, None, None]).sum(1, keepdim=True)
            features.append(self.mixed(self.content)(3 * gray)[1:])
        for level, pair in enumerate(zip(*features, strict=True)):
            unit = (pair[0].float().square().mean((0, 2, 3), keepdim=True) + 0.1).rsqrt().to(self.dtype)
            where = F.adaptive_avg_pool2d(labels, pair[0].shape[-1]).repeat(1, 2, 1, 1).to(self.dtype)
            for name, each in zip(("real", "fake"), pair, strict=True):
                evidence[f"{name} {level}"] = channels_last(torch.cat([each * unit, where], 1))
        return evidence

    def adversarial_losses(self, discriminator: nn.Module, evidence: Batch) -> dict[str, torch.Tensor]:
        """With how far VGG's features are from the real ones on average, in each contrast."""
        gaps = []
        for level in (0, 1):
            gap = (evidence[f"fake {level}"] - evidence[f"real {level}"]).float()
            weight = F.adaptive_avg_pool2d(evidence["weight"], gap.shape[-1])
            sums, total = (
                each.sum((2, 3)).view(-1, len(CONTRASTS), each.shape[1]).sum(0) for each in (gap * weight, weight)
            )
            gaps.append((sums / (total + 10)).abs().mean())
        return super().adversarial_losses(discriminator, evidence) | {"features": 6 * torch.stack(gaps).sum()}

    def picture(self, batch: Batch, result: torch.Tensor) -> torch.Tensor:
        return super().picture(batch, torch.cat([batch["draft"], result], 1))


def noise_for(batch: Batch) -> torch.Tensor:
    image = batch["image"]
    return channels_last(torch.randn(len(image), NOISE_CHANNELS, *[PATCH // 2] * 3, device=image.device))


def _blurred(spectrum: torch.Tensor, sigmas_voxels: torch.Tensor) -> torch.Tensor:
    """The spectrum after `blur_each`."""
    impulse = torch.zeros_like(spectrum)
    impulse[..., BINS // 2, BINS // 2, BINS // 2] = 1
    return spectrum * torch.fft.fftn(blur_each(impulse, sigmas_voxels), dim=(-3, -2, -1)).abs().square()


def _scanner(rng: np.random.Generator) -> Batch:
    """How another scanner would have shown the patient: each contrast's gain, added noise and added blur."""
    sigmas = np.zeros((4, 3))
    if rng.random() < 0.3:
        sigmas += rng.uniform(0, 0.7, (4, 1)) * (rng.random((4, 1)) < 0.5)
        # Slices of 2 to 7 mm, mostly in one direction for all contrasts.
        axes = np.where(rng.random(4) < 0.7, rng.integers(3), rng.integers(3, size=4))
        sigmas[range(4), axes] += rng.uniform(0.6, 2.4, 4) * (rng.random(4) < 0.6)
    drawn = {
        "gain": np.exp(0.18 * rng.standard_normal(4)),
        "more_noise": rng.uniform(0, 1.3, 4) * (rng.random() < 0.2),
        "more_blur": sigmas,
    }
    return {name: torch.from_numpy(values).float() for name, values in drawn.items()}
