"""Estimates the contrasts that a scan lacks from those that it has."""

from collections.abc import Mapping

import numpy as np
import torch

from ..compute.filters import blur, blur_within
from ..compute.resampling import resample, resample_volume
from ..compute.tensors import Network, channels_last, to_array
from ..domain.contrasts import CONTRASTS
from ..domain.volume import Volume
from ..scans.scan import Scan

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
    flattened, shading = 3 * (images - around[:4]) * given, 5 * around[:4] * given
    return torch.cat([flattened, shading, around[4:], brain[None]]).mul_(brain)


def with_all_contrasts(scan: Scan, network: Network, black_levels: Mapping[str, float], device: torch.device) -> Scan:
    """The scan with its missing contrasts added on the labels' grid, as int16 with 0 outside the brain.

    `black_levels` say where no signal lies in each contrast's normalized units.
    """
    anatomy, volumes = scan.anatomy, dict(scan.volumes)
    missing = [contrast for contrast in CONTRASTS if contrast not in volumes]
    if not missing:
        return scan
    coarse = surroundings(
        anatomy.images[:, ::STRIDE, ::STRIDE, ::STRIDE], anatomy.healthy[::STRIDE, ::STRIDE, ::STRIDE]
    )
    around = resample(coarse.to(device), anatomy.grid.lattice(0, coarse.shape[1:], STRIDE), anatomy.grid)
    known, brain, present = (tensor.to(device) for tensor in (anatomy.images, anatomy.brain, anatomy.present))
    images = network(channels_last(fill_input(known, brain, around, present)[None]), present[None])[0].float() * brain
    native = scan.reference.canonical().grid
    box = native.box_covering(anatomy.grid)
    brain = resample_volume(scan.brain_mask, native.part(box), device) > 0.5
    for contrast in missing:
        image = resample(images[CONTRASTS.index(contrast)], anatomy.grid, native.part(box))
        signal = (ESTIMATED_MEDIAN * (1 - image / black_levels[contrast])).round().clamp(1, 32767) * brain
        volumes[contrast] = Volume(np.zeros_like(scan.reference.array, np.int16), scan.reference.affine)
        volumes[contrast].canonical().array[box] = to_array(signal)
    return scan.with_estimates({contrast: volumes[contrast] for contrast in missing})
