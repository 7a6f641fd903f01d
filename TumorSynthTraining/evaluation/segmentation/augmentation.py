"""Conventional augmentation, which every arm has: what another head position and another scanner would change."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial.transform import Rotation

from TumorSynthLib.compute.noise import tabled_noise
from TumorSynthLib.compute.resampling import indices_in, sample
from TumorSynthLib.domain.volume import Grid

from ...data.cache import Case

_TURNED_SHARE, _MOST_DEGREES, _MOST_SCALING = 0.4, 25, 1.25
_THICK_SHARE, _THICKEST_VOXELS = 0.2, 4.0
_SHIFTED_SHARE, _SHADING = 0.1, 0.08
_BLACK = -3  # About where zero signal lies in a z-scored brain.


def moved_patch(case: Case, center: np.ndarray, side: int, rng: np.random.Generator) -> torch.Tensor:
    """A cube of a stored case around that voxel: flipped and, some of the time, turned and scaled."""
    whole = case.grid("stack")
    if rng.random() < _TURNED_SHARE:
        turn = Rotation.from_rotvec(rng.uniform(-_MOST_DEGREES, _MOST_DEGREES, 3), degrees=True).as_matrix()
        linear, mapping = turn * _MOST_SCALING ** rng.uniform(-1, 1), np.eye(4)
        mapping[:3] = np.column_stack([linear, center - linear @ np.full(3, side / 2)])
        cube = Grid((side,) * 3, whole.affine @ mapping)
        part = whole.part(whole.box_covering(cube))
        patch = sample(case.crop("stack", part).float(), indices_in(part, cube))
    else:
        patch = case.crop("stack", whole.lattice(center - side // 2, side)).float()
    return patch.flip([axis for axis in (1, 2, 3) if rng.random() < 0.5])


def rescanned(images: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Each z-scored contrast with its own shift, slice thickness, curvature, shading, gain and noise."""
    shape, channels = images.shape[1:], []
    draw = tabled_noise(rng)
    shadings = F.interpolate(_SHADING * draw(1, len(images), 2, 2, 2), shape, mode="trilinear", align_corners=True)[0]
    for image, shading, noise in zip(images, shadings, draw(*images.shape), strict=True):
        if rng.random() < _SHIFTED_SHARE:
            image = image.roll(int(rng.choice([-1, 1])), int(rng.integers(3)))
        if rng.random() < _THICK_SHARE:
            thick, axis = list(shape), rng.integers(3)
            thick[axis] = round(shape[axis] / rng.uniform(1.5, _THICKEST_VOXELS))
            image = F.interpolate(F.interpolate(image[None, None], thick, mode="area"), shape, mode="trilinear")[0, 0]
        image = image + rng.uniform(-0.3, 0.3) * ((1 + image.square()).sqrt() - 1)
        image = rng.uniform(0.75, 1.25) * (image + (image - _BLACK) * shading) + rng.uniform(-0.2, 0.2)
        channels.append(image.add_(noise, alpha=max(rng.uniform(-0.1, 0.2), 0)))
    return torch.stack(channels).mul_(images.ne(0).any(0))
