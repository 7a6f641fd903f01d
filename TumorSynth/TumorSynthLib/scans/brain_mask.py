"""Finds the brain in a scan."""

from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from ..compute.ranking import largest_piece
from ..compute.resampling import resample, resample_volume
from ..compute.tensors import to_array
from ..compute.torchscript import load_traced, prefer_onednn, run_traced
from ..domain.errors import TumorSynthError
from ..domain.volume import Volume, bounding_box

# Templates are the largest brains, at about 2,000 mL; an adult's head is over 3,000 mL.
_LARGEST_STRIPPED_ML = 2300
_SHELL_MM = 20  # Scalp and skull lie within this of a head's surface.
# Median intensities by depth, from black at 0 to the deep brain at 1. In stripped scans they only rise from about 0.5.
_SKULL_DIP, _SKULL_BELOW, _AIR_BELOW = 0.06, 0.7, 0.45
_BLACK_BELOW, _MOST_BLACK = 0.15, 0.03  # Of the median in a mask, and of its voxels.
_LOOSE_MM, _MOST_ASTRAY = 5, 0.04  # A mask may be loose by this much. One that is 15 mm off has more beyond.
_SMALLEST_HEAD_MM = 120
_INPUT_MEAN, _INPUT_SD = 0.449, 0.226  # What deepbet's networks were trained on.


def find_brain(volumes: Mapping[str, Volume], finest: str, device: torch.device) -> Volume:
    """A brain mask on a box of its own: the foreground of a skull-stripped scan, else deepbet's finding."""
    best_for_deepbet = next(name for name in ("t1", "t1c", finest) if name in volumes)  # It learned from T1.
    for contrast in dict.fromkeys((finest, best_for_deepbet)):
        if (stripped := _if_stripped(volumes[contrast].canonical())) is not None:
            return stripped
    return _under_the_skull(volumes[best_for_deepbet].canonical(), device)


def check_mask_fits(mask: Volume, volumes: Mapping[str, Volume], finest: str, device: torch.device) -> None:
    """A mask that takes in black, as of air and bone, is held against the brain that is found."""
    scan = _coarse(volumes[finest].canonical())
    inside = to_array(resample_volume(mask, scan.grid)) > 0.5
    if not inside.any():
        raise TumorSynthError("The brain mask does not overlap the scan.")
    signal = np.abs(scan.array[inside] - background_of(volumes[finest]))
    if np.mean(signal <= _BLACK_BELOW * np.median(signal)) < _MOST_BLACK:
        return
    found = to_array(resample_volume(find_brain(volumes, finest, device), scan.grid)) > 0.5
    away_mm = ndimage.distance_transform_edt(~found, scan.grid.spacing_mm)[inside]
    if (share := np.mean(away_mm > _LOOSE_MM)) > _MOST_ASTRAY:
        raise TumorSynthError(
            f"The brain mask does not fit the scan: {share:.0%} of it lies in skull or air. "
            "Give the mask of this scan, or none."
        )


def is_head(volume: Volume) -> bool:
    return _if_stripped(_coarse(volume.canonical())) is None


def background_of(volume: Volume) -> float:
    corners: np.ndarray = volume.array[np.ix_(*[(0, -1)] * 3)]
    return float(np.median(np.nan_to_num(corners)))


def _if_stripped(volume: Volume) -> Volume | None:
    """The foreground, unless that is a head."""
    foreground = Volume(np.isfinite(volume.array) & (volume.array != background_of(volume)), volume.affine)
    if not foreground.array.any():
        raise TumorSynthError("The scan holds no brain: every voxel has the same value.")
    part = foreground.part(bounding_box(foreground.array))
    count = np.count_nonzero(part.array)
    # A brain fills about half of its bounding box. A head in a tight field of view fills all of it.
    if count * volume.grid.voxel_mm3 > _LARGEST_STRIPPED_ML * 1000 or count > 0.8 * part.array.size:
        return None
    around = volume.grid.box_covering(part.grid, margin=4)
    if _shows_skull(_coarse(volume.part(around)), filled(_coarse(foreground.part(around)).array > 0)):
        return None
    return Volume(filled(part.array), part.affine)


def _shows_skull(volume: Volume, foreground: np.ndarray) -> bool:
    """Below a head's surface lies a dark layer, of air or of bone under a brighter scalp. A brain has none.

    Where the field of view cuts through, there is no surface.
    """
    depth_mm = ndimage.distance_transform_edt(foreground, volume.grid.spacing_mm)
    if depth_mm.max() <= _SHELL_MM:
        return False
    layers = [volume.array[(depth_mm > top) & (depth_mm <= top + 2)] for top in range(2, _SHELL_MM, 2)]
    black, deep = np.percentile(volume.array[foreground], 1), np.median(volume.array[depth_mm > _SHELL_MM])
    profile = np.array([np.median(values) for values in layers if len(values)]) - black
    profile /= max(deep - black, 1e-30)
    dip = (np.maximum.accumulate(profile) - profile > _SKULL_DIP) & (profile < _SKULL_BELOW)
    return bool(deep > black and (dip.any() or (profile[2:] < _AIR_BELOW).any()))


def _coarse(volume: Volume) -> Volume:
    """Every few voxels, about 2 mm apart, with NaN as 0."""
    i, j, k = step = np.maximum((2 / volume.grid.spacing_mm).round().astype(int), 1)
    array = np.nan_to_num(volume.array[::i, ::j, ::k].astype(np.float32))
    return Volume(array, volume.grid.lattice(0, 1, step).affine)


def _under_the_skull(volume: Volume, device: torch.device) -> Volume:
    """deepbet's two networks: one finds the brain in the whole image, and one outlines it in that box."""
    seen = volume.grid.isotropic()
    # A slab is padded, or it would be stretched to fill the networks' cube.
    more = np.maximum(_SMALLEST_HEAD_MM - np.array(seen.shape), 0) // 2
    grid = seen.lattice(-more, seen.shape + 2 * more)
    head = resample_volume(volume, grid)
    low, high = np.quantile(to_array(head[::2, ::2, ::2]), [0.005, 0.995]).tolist()
    box = tuple(slice(0, size) for size in grid.shape)
    for name, side in (("bbox_model", 128), ("model", 256)):
        step = np.array([line.stop - line.start for line in box]) / side
        cube = grid.lattice([line.start for line in box] + (step - 1) / 2, side, step)
        image = ((resample(head, grid, cube) - low) / (high - low)).clamp_(0, 1).to(device)
        image = (image - image.mean()) / image.std() * _INPUT_SD + _INPUT_MEAN
        prefer_onednn(network := _deepbet_network(name).to(device))
        brain = largest_piece(to_array(resample(run_traced(network, image[None, None])[0, 1], cube, grid) > 0.5))
        if not brain.any():
            raise TumorSynthError("No brain was found in the scan; if it holds one, give a brain mask.")
        tight = bounding_box(brain)
        margins = [round(0.1 * (line.stop - line.start)) for line in tight]
        box = tuple(
            slice(max(line.start - margin, 0), min(line.stop + margin, size))
            for line, margin, size in zip(tight, margins, grid.shape, strict=True)
        )
    found = Volume(filled(brain[box]), grid.part(box).affine)
    return found.part(found.grid.box_covering(seen))


def _deepbet_network(name: str) -> torch.nn.Module:
    """Read from deepbet's files. Importing it would start CUDA, after which no forked worker can use that."""
    return load_traced(Path(str(distribution("deepbet").locate_file(f"data/models/{name}.pt"))).read_bytes())


def filled(mask: np.ndarray) -> np.ndarray:
    """Without holes: dark fluid inside the brain can equal the background."""
    background, _ = ndimage.label(~np.pad(mask, 1))
    return background[1:-1, 1:-1, 1:-1] != background[0, 0, 0]
