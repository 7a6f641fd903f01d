"""How irregular a tumor's outline is on a slice, and how much fine detail lies inside it."""

import numpy as np
from scipy import ndimage

from TumorSynthLib.compute.ranking import largest_piece

_FEWEST_PIXELS = 100
_INSIDE_PIXELS = 3


def circularity(mask: np.ndarray) -> float:
    """4 pi area / perimeter squared, of the largest piece: 1 for a disk. NaN for a region too small to have a shape.

    The mask is first smoothed by a pixel, so that noise along its edge earns nothing, and neither do specks.
    """
    piece = largest_piece(ndimage.gaussian_filter(np.pad(mask, 4).astype(np.float32), 1) > 0.5)
    if piece.sum() < _FEWEST_PIXELS:
        return np.nan
    # The gradient of a blurred mask sums to the length of its outline, at any angle to the pixels.
    perimeter = ndimage.gaussian_gradient_magnitude(piece.astype(np.float32), 0.8).sum()
    return float(4 * np.pi * piece.sum() / perimeter**2)


def fine_detail(image: np.ndarray, tumor: np.ndarray) -> float:
    """The SD of what a blur of one pixel removes, away from the tumor's edge. NaN where too little lies there."""
    inside = ndimage.binary_erosion(tumor, iterations=_INSIDE_PIXELS)
    return (
        float((image - ndimage.gaussian_filter(image, 1))[inside].std()) if inside.sum() >= _FEWEST_PIXELS else np.nan
    )
