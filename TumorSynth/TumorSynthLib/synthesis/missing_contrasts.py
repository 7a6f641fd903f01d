"""Estimates the contrasts that a scan lacks from those that it has."""

from functools import partial

import numpy as np
import torch

from ..compute.filters import blur, blur_within
from ..compute.resampling import resample, resample_volume
from ..compute.tensors import channels_last, to_array
from ..domain.contrasts import CONTRASTS
from ..domain.volume import Volume
from ..models.model_file import Model
from ..scans.anatomy import Anatomy
from ..scans.scan import Estimator, Scan
from .estimates.rescanner import Rescanner

ESTIMATED_MEDIAN = 500
STRIDE = 6


def surroundings(images: torch.Tensor, healthy: torch.Tensor) -> torch.Tensor:
    """What a small window cannot tell the network, from every STRIDE-th voxel of `Anatomy.images` and `healthy`.

    The channels are each contrast's coil shading, the depth below the surface, and the place in the brain.
    """
    lines = [torch.linspace(-1.5, 1.5, size) for size in healthy.shape]
    side, front, height = torch.meshgrid(*lines, indexing="ij")
    depth = 4 * blur(healthy.float(), 1.5) - 3
    shading = blur_within(images.clamp(-0.4, 0.4), healthy, 3)
    return torch.cat([shading, torch.stack([depth, 2 * side.abs() - 1, front, height])])


def fill_input(images: torch.Tensor, brain: torch.Tensor, around: torch.Tensor, given: torch.Tensor) -> torch.Tensor:
    """The network's image, without a batch axis. `around` is `surroundings` on the same grid."""
    given = given.view(-1, 1, 1, 1)
    image = torch.cat([images, around, brain[None].to(images)])
    image[:4].sub_(image[4:8]).mul_(3 * given)
    image[4:8].mul_(5 * given)
    return image.mul_(brain.to(images))


def with_all_contrasts(scan: Scan, model: Model, device: torch.device, dtype: torch.dtype, seed: int | None) -> Scan:
    """The scan with its missing contrasts added on the labels' grid, as int16 with 0 outside the brain.

    Without a seed, or a table of scanners, they are the network's output as it is.
    """
    if len(scan.anatomy.measured) == len(CONTRASTS):
        return scan
    seed = None if model.population.scanners is None else seed
    if (key := (model.checksum, device, dtype, seed is None)) not in scan.known_estimators:
        scan.known_estimators[key] = _estimator(scan.anatomy, model, device, dtype, plain=seed is None)
    estimator = scan.known_estimators[key]
    if estimator is scan.estimator and seed == scan.estimate_seed:
        return scan
    return _with_signals(scan, estimator, seed)


def network_output(anatomy: Anatomy, model: Model, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    """From the measured contrasts. It is normalized, like `Anatomy.images`."""
    given = torch.tensor([float(contrast in anatomy.measured) for contrast in CONTRASTS], device=device)
    image = channels_last(_whole_input(anatomy, given)[None])
    return (
        model.network("fill", device, dtype)(image, given[None])[0].float().contiguous().mul_(anatomy.brain.to(device))
    )


def _whole_input(anatomy: Anatomy, given: torch.Tensor) -> torch.Tensor:
    every = np.s_[..., ::STRIDE, ::STRIDE, ::STRIDE]
    coarse = surroundings(anatomy.images[every], anatomy.healthy[every]).to(given.device)
    around = resample(coarse, anatomy.grid.lattice(0, coarse.shape[1:], STRIDE), anatomy.grid)
    return fill_input(anatomy.images.to(given.device), anatomy.brain.to(given.device), around, given)


def _estimator(anatomy: Anatomy, model: Model, device: torch.device, dtype: torch.dtype, plain: bool) -> Estimator:
    black, scanners = model.population.black_levels, model.population.scanners
    signals = {
        name: 1 - image.cpu() / black[name]
        for name, image in zip(CONTRASTS, network_output(anatomy, model, device, dtype), strict=True)
        if name not in anatomy.measured
    }
    if plain or scanners is None:
        return partial(_whatever_the_seed, signals)
    return Rescanner(anatomy, signals, scanners, model.atlas if model.traits.has_atlas else None).draw


def _whatever_the_seed(signals: dict[str, torch.Tensor], _seed: int) -> dict[str, torch.Tensor]:
    """Unlike a lambda, it lets the scan be pickled."""
    return signals


def _with_signals(scan: Scan, estimator: Estimator, seed: int | None) -> Scan:
    anatomy, native = scan.anatomy, scan.reference.canonical().grid
    grid = native.part(box := native.box_covering(anatomy.grid))
    # On the anatomy's own voxels nothing need be read back from the volumes, whose axes may be slow to reorder.
    same_voxels = grid.shares_lattice(anatomy.grid)
    brain = resample(anatomy.brain, anatomy.grid, grid) if same_voxels else resample_volume(scan.brain_mask, grid) > 0.5
    volumes, measured_on = {}, {}
    for contrast, signal in estimator(seed or 0).items():
        signal = resample(signal, anatomy.grid, grid)
        values = to_array((ESTIMATED_MEDIAN * signal).round_().clamp_(1, 32767).short().mul_(brain))
        volumes[contrast] = Volume(np.zeros_like(scan.reference.array, np.int16), scan.reference.affine)
        volumes[contrast].canonical().array[box] = values
        measured_on[contrast] = Volume(values, grid.affine) if same_voxels else volumes[contrast]
    return scan.with_estimates(volumes, anatomy.with_estimates(measured_on), estimator, seed)
