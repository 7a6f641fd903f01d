"""A soft tissue map from whichever contrasts the scan has."""

from collections.abc import Mapping

import numpy as np
import torch
import torch.nn.functional as F

from ..compute.filters import blur, blur_within
from ..compute.tensors import to_array

CSF, GRAY, WHITE = 0.0, 0.5, 1.0
CSF_BELOW = (CSF + GRAY) / 2
WHITE_ABOVE = (GRAY + WHITE) / 2

_DARK_TO_BRIGHT = {
    "t1": (CSF, GRAY, WHITE),
    "t1c": (CSF, GRAY, WHITE),
    "t2": (WHITE, GRAY, CSF),
    "flair": (CSF, WHITE, GRAY),
}
# Typical class means in normalized intensity, from which the clustering starts.
_START = {
    "t1": (-0.8, -0.15, 0.25),
    "t1c": (-0.8, -0.1, 0.2),
    "t2": (-0.1, 0.1, 0.8),
    "flair": (-0.8, -0.05, 0.2),
}
_BEST_FIRST = (("t1", "t2"), ("t1c",), ("flair",))
_STEEP_SHADING = (0.13, 0.2)  # The signal's relative SD along its trend, at which none and all of that is taken out.


def tissue_map(images: Mapping[str, torch.Tensor], brain: torch.Tensor, healthy: torch.Tensor) -> torch.Tensor:
    """CSF, GRAY or WHITE at each voxel, and values between them where tissues mix.

    `images` are normalized, with sides that are multiples of 4; `healthy` marks normal brain.
    The rest of the `brain`, which is tumor, counts as white matter, and all outside it as CSF.
    """
    chosen = next(found for group in _BEST_FIRST if (found := [name for name in group if name in images]))
    tissue = torch.stack([_from_contrast(name, images[name], healthy) for name in chosen]).mean(0)
    return torch.where(healthy, tissue, WHITE * brain)


def _from_contrast(contrast: str, image: torch.Tensor, healthy: torch.Tensor) -> torch.Tensor:
    image = _without_steep_shading(blur(image, 0.6), healthy)
    coarse, inside = image[1::4, 1::4, 1::4], healthy[1::4, 1::4, 1::4]
    classes = _DARK_TO_BRIGHT[contrast]
    means, bias = np.array(_START[contrast]), torch.zeros_like(coarse)
    # k-means, with the coil's shading taken as the smooth trend within white matter.
    for _ in range(4):
        values = to_array((coarse - bias)[inside])
        for _ in range(5):
            nearest = np.digitize(values, (means[1:] + means[:-1]) / 2)
            means = (np.bincount(nearest, values, 3) + means) / (np.bincount(nearest, minlength=3) + 1)
        white = inside & (_between_classes(coarse - bias, means, classes) > WHITE_ABOVE)
        bias = blur_within(coarse - means[classes.index(WHITE)], white, 7)
    shading = F.interpolate(bias[None, None], scale_factor=4, mode="trilinear")[0, 0]
    return _between_classes(image - shading, means, classes)


def _without_steep_shading(image: torch.Tensor, healthy: torch.Tensor) -> torch.Tensor:
    """The clustering finds no white matter where a coil darkens it below the gray matter elsewhere."""
    inside = to_array(healthy[1::4, 1::4, 1::4])
    values, places = to_array(image[1::4, 1::4, 1::4])[inside], 4 * np.argwhere(inside) + 1
    black, middle = float(values.min()), places.mean(0)
    slopes = np.linalg.lstsq(places - middle, (values - values.mean()) / (values.mean() - black + 1e-6), rcond=None)[0]
    slopes *= np.interp(((places - middle) @ slopes).std(), _STEEP_SHADING, (0, 1))
    if not slopes.any():
        return image
    lines = zip(slopes.tolist(), image.shape, middle.tolist(), strict=True)
    first, second, third = (torch.exp(slope * (center - torch.arange(size))) for slope, size, center in lines)
    return (image - black) * (first[:, None, None] * second[:, None] * third) + black


def _between_classes(image: torch.Tensor, means: np.ndarray, classes: tuple[float, ...]) -> torch.Tensor:
    low, middle, high = means.tolist()
    lower = ((image - low) / (middle - low)).clamp_(0, 1)
    upper = ((image - middle) / (high - middle)).clamp_(0, 1)
    return classes[0] + (classes[1] - classes[0]) * lower + (classes[2] - classes[1]) * upper
