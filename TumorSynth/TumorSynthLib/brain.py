"""Finds the brain in a scan."""

import numpy as np
import torch
from scipy import ndimage

from .errors import TumorSynthError
from .resampling import resample_volume
from .tensors import to_array
from .volume import Volume, bounding_box

# Templates are the largest brains, at about 2,000 mL; an adult's head is over 3,000 mL.
_LARGEST_STRIPPED_ML = 2300


def find_brain(volume: Volume) -> Volume:
    """A brain mask on a box of its own: the foreground of a skull-stripped volume, else deepbet's finding."""
    volume = volume.canonical()
    corners = np.nan_to_num(volume.array[np.ix_(*[(0, -1)] * 3)])
    foreground = np.isfinite(volume.array) & (volume.array != np.median(corners))
    if not foreground.any():
        raise TumorSynthError("The scan holds no brain: every voxel has the same value.")
    part = Volume(foreground, volume.affine).part(bounding_box(foreground))
    count = np.count_nonzero(part.array)
    # A brain fills about half of its bounding box. A head in a tight field of view fills all of it.
    if count * volume.grid.voxel_mm3 > _LARGEST_STRIPPED_ML * 1000 or count > 0.8 * part.array.size:
        return _under_the_skull(volume)
    return Volume(_filled(part.array), part.affine)


def _under_the_skull(volume: Volume) -> Volume:
    from deepbet import BrainExtraction

    from .model import quiet_torchscript

    # deepbet picks nearest voxels, so thick slices are first interpolated.
    grid = volume.grid.isotropic()
    with quiet_torchscript():
        extraction = BrainExtraction(no_gpu=not torch.cuda.is_available())
    try:
        with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            brain = extraction.run_model(to_array(resample_volume(volume, grid)).copy()) > 0.5
    except (AssertionError, ValueError, RuntimeError) as error:  # How deepbet says that it found nothing.
        raise TumorSynthError("No brain was found in the scan; if it holds one, give a brain mask.") from error
    parts, _ = ndimage.label(brain)
    largest = parts == np.bincount(parts[brain], minlength=2).argmax()
    return Volume(_filled(largest & brain), grid.affine)


def _filled(mask: np.ndarray) -> np.ndarray:
    """Without holes: dark fluid inside the brain can equal the background."""
    background, _ = ndimage.label(~np.pad(mask, 1))
    return background[1:-1, 1:-1, 1:-1] != background[0, 0, 0]
