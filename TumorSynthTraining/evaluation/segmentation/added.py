"""The cases that an arm adds: made in healthy heads, or from its own patients."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from TumorSynthLib import Scan, Synthesizer, Volume
from TumorSynthLib.cohorts.scan_files import ScanFiles
from TumorSynthLib.compute.randomness import stream
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.labels import LabelMap
from TumorSynthLib.methods.fade import opacity
from TumorSynthLib.models.catalog import METHODS

from ...augment import Augmenter
from ...data.cache import Case
from ...data.mirror import Mirror, is_one_sided
from ..patients import mirrored_host
from .arms import GENERATORS
from .stored import store, store_result

_PASTE_JITTER_VOXELS = 6


@dataclass(frozen=True)
class Order:
    """One case to make from a patient. `donor` lends its tumor when the generator is "paste"."""

    folder: Path
    generator: str
    model: Path | None
    donor: Case
    number: int


def needs_host(generator: str) -> bool:
    """CB-GAN and pix2pix draw the whole brain. The others put a tumor into a healthy one."""
    return generator == "paste" or METHODS[GENERATORS[generator][0]].adds_tumors


def can_host(case: Case) -> bool:
    """Whether the tumor keeps to one side, but for a speck that is cut out of the host."""
    return is_one_sided(case.measures.share_across_midline)


def make_in_head(files: ScanFiles, model: Path, seeds: dict[Path, int], device: str) -> None:
    """As `tumorsynth batch --fill-missing` makes them. seeds: of each case, by its folder."""
    synthesizer, scan = _synthesizer(model, device), files.load(device=device)
    for folder, seed in seeds.items():
        scan = synthesizer.fill_missing(scan, seed)
        store_result(folder, synthesizer.add(scan, synthesizer.random_tumors(scan, seed)))


def make_in_patient(case: Case, orders: list[Order], device: str) -> None:
    patient, host = cache(partial(_patient_of, case)), cache(partial(_host_of, case))
    for order in orders:
        rng = stream(0, "added", order.number)
        if order.generator == "paste":
            _paste(order, host(), rng)
        elif needs_host(order.generator):
            synthesizer = _synthesizer(order.model, device)
            tumors = synthesizer.random_tumors(host(), int(rng.integers(2**62)))
            store_result(order.folder, synthesizer.add(host(), tumors))
        else:
            store_result(order.folder, _augmenter(order.model, device)(patient(), rng))


def _paste(order: Order, host: Scan, rng: np.random.Generator) -> None:
    """The donor's tumor, near its own place in the brain and on either side, with a soft edge."""
    anatomy, whole = host.anatomy, order.donor.grid("images")
    shift = rng.integers(-_PASTE_JITTER_VOXELS, _PASTE_JITTER_VOXELS + 1, 3)
    grid = whole.lattice((np.array(whole.shape) - anatomy.grid.shape) // 2 + shift, anatomy.grid.shape)
    flips = [-3] if rng.random() < 0.5 else []
    images, brain, labels = (order.donor.crop(name, grid).flip(flips) for name in ("images", "brain", "labels"))
    labels = labels * anatomy.brain
    weight = opacity((labels > 0).float()) * brain
    parts = (anatomy.brain, labels, *torch.lerp(anatomy.images, images.float(), weight))
    mask, marked, *volumes = (Volume(each.numpy(), anatomy.grid.affine) for each in parts)
    store(order.folder, volumes, mask, marked)


def _patient_of(case: Case) -> Scan:
    grid = case.grid("images")
    volumes = {contrast: Volume(image.numpy(), grid.affine) for contrast, image in _signal(case, "brain").items()}
    brain, labels = (case.crop(name, grid).numpy() for name in ("brain", "labels"))
    return Scan(volumes, brain_mask=Volume(brain, grid.affine), labels=LabelMap(labels, grid.affine))


def _host_of(case: Case) -> Scan:
    grid = case.grid("images")
    across = np.nonzero(case.crop("labels", grid).numpy())[0]
    mirror = Mirror(case.measures.twice_midline, tumor_is_right=bool(2 * across.mean() > case.measures.twice_midline))
    return mirrored_host(_signal(case, "healthy"), case.crop("healthy", grid), mirror, grid)


def _signal(case: Case, mask: str) -> dict[str, torch.Tensor]:
    """The cached contrasts as the scanner gave them, up to a gain, and 0 outside the mask."""
    images, inside = (case.crop(name, case.grid("images")) for name in ("images", mask))
    return {
        contrast: (image.float() - case.measures.black_levels[contrast]) * inside
        for contrast, image in zip(CONTRASTS, images, strict=True)
    }


_synthesizer, _augmenter = cache(Synthesizer), cache(Augmenter)
