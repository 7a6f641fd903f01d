"""Finds the brain in a scan."""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from ..compute.ranking import largest_piece
from ..compute.resampling import resample, resample_volume
from ..compute.tensors import to_array
from ..compute.torchscript import load_traced, run_traced
from ..domain.errors import TumorSynthError
from ..domain.volume import Volume, bounding_box

# Templates are the largest brains, at about 2,000 mL; an adult's head is over 3,000 mL.
_LARGEST_STRIPPED_ML = 2300
_INPUT_MEAN, _INPUT_SD = 0.449, 0.226  # What deepbet's networks were trained on.


def find_brain(volume: Volume, device: torch.device) -> Volume:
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
        return _under_the_skull(volume, device)
    return Volume(_filled(part.array), part.affine)


def _under_the_skull(volume: Volume, device: torch.device) -> Volume:
    """deepbet's two networks: one finds the brain in the whole image, and one outlines it in that box."""
    grid = volume.grid.isotropic()
    head = resample_volume(volume, grid)
    low, high = np.quantile(to_array(head[::2, ::2, ::2]), [0.005, 0.995]).tolist()
    box = tuple(slice(0, size) for size in grid.shape)
    for name, side in (("bbox_model", 128), ("model", 256)):
        step = np.array([line.stop - line.start for line in box]) / side
        cube = grid.lattice([line.start for line in box] + (step - 1) / 2, side, step)
        image = ((resample(head, grid, cube) - low) / (high - low)).clamp_(0, 1).to(device)
        image = (image - image.mean()) / image.std() * _INPUT_SD + _INPUT_MEAN
        network = _deepbet_network(name).to(device)
        brain = largest_piece(to_array(resample(run_traced(network, image[None, None])[0, 1], cube, grid) > 0.5))
        if not brain.any():
            raise TumorSynthError("No brain was found in the scan; if it holds one, give a brain mask.")
        tight = bounding_box(brain)
        margins = [round(0.1 * (line.stop - line.start)) for line in tight]
        box = tuple(
            slice(max(line.start - margin, 0), min(line.stop + margin, size))
            for line, margin, size in zip(tight, margins, grid.shape, strict=True)
        )
    return Volume(_filled(brain[box]), grid.part(box).affine)


def _deepbet_network(name: str) -> torch.nn.Module:
    """Read from deepbet's files. Importing it would start CUDA, after which no forked worker can use that."""
    return load_traced(Path(str(distribution("deepbet").locate_file(f"data/models/{name}.pt"))).read_bytes())


def _filled(mask: np.ndarray) -> np.ndarray:
    """Without holes: dark fluid inside the brain can equal the background."""
    background, _ = ndimage.label(~np.pad(mask, 1))
    return background[1:-1, 1:-1, 1:-1] != background[0, 0, 0]
