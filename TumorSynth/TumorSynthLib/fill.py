"""Estimates the contrasts that a scan lacks from those that it has."""

from collections.abc import Mapping

import numpy as np
import torch

from .contrasts import CONTRASTS
from .resampling import resample, resample_volume
from .scan import Scan
from .tensors import Network, channels_last, to_array
from .volume import Volume

ESTIMATED_MEDIAN = 500


def estimated(network: Network, images: torch.Tensor, brain: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
    """All four normalized contrasts, for a batch of `Anatomy.images`, `brain` and `present`."""
    image = channels_last(torch.cat([2 * images, brain[:, None]], 1))
    return network(image, present).float() * brain[:, None]


def with_all_contrasts(scan: Scan, network: Network, black_levels: Mapping[str, float]) -> Scan:
    """The scan with its missing contrasts added on the labels' grid, as int16 with 0 outside the brain.

    `black_levels` say where no signal lies in each contrast's normalized units.
    """
    anatomy, volumes = scan.anatomy, dict(scan.volumes)
    missing = [contrast for contrast in CONTRASTS if contrast not in volumes]
    if not missing:
        return scan
    images = estimated(network, anatomy.images[None], anatomy.brain[None], anatomy.present[None])[0].cpu()
    native = scan.reference.canonical().grid
    box = native.box_covering(anatomy.grid)
    brain = resample_volume(scan.brain_mask, native.part(box)) > 0.5
    for contrast in missing:
        image = resample(images[CONTRASTS.index(contrast)], anatomy.grid, native.part(box))
        signal = (ESTIMATED_MEDIAN * (1 - image / black_levels[contrast])).round().clamp(1, 32767) * brain
        volumes[contrast] = Volume(np.zeros_like(scan.reference.array, np.int16), scan.reference.affine)
        volumes[contrast].canonical().array[box] = to_array(signal)
    return scan.with_estimates({contrast: volumes[contrast] for contrast in missing})
