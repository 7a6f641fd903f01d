"""Separable filters on the last three axes of a tensor.

Each is three small matrix products or 1D convolutions, which is several times faster than a 3D convolution on a CPU.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike

from .noise import Noise
from .tensors import CPU, has_onednn, to_array

_BAND_ROWS, _LARGE_VOXELS = 24, 100_000
_CUT_SIGMAS = 4  # The tail would be denormal numbers, on which CPUs are very slow.
_WIDEST_CONVOLVED = 3  # In voxels of sigma. Beyond it, matrices are faster.


def along_axes(tensor: torch.Tensor, matrices: Sequence[torch.Tensor]) -> torch.Tensor:
    """Multiplies each spatial axis by its (new size, old size) matrix."""
    first, second, third = (matrix.to(tensor) for matrix in matrices)
    if _is_large_on_cpu(tensor, max(math.prod(tensor.shape[-3:]), math.prod(map(len, matrices)))):
        return _along_bands(tensor, (first, second, third))
    tensor = second @ (tensor @ third.T)
    return (first @ tensor.flatten(-2)).unflatten(-1, tensor.shape[-2:])


def blur(tensor: torch.Tensor, sigma_voxels: ArrayLike) -> torch.Tensor:
    """A Gaussian blur that keeps a constant image constant, up to its edges."""
    shape, sigmas = tensor.shape[-3:], np.broadcast_to(sigma_voxels, 3).tolist()
    if _is_large_on_cpu(tensor, math.prod(shape)) and max(sigmas) <= _WIDEST_CONVOLVED and has_onednn(tensor):
        return _convolved(tensor, sigmas)
    sides = zip(shape, sigmas, strict=True)
    return along_axes(tensor, [_kept_gaussian(size, sigma, 1, tensor.device) for size, sigma in sides])


def blur_each(channels: torch.Tensor, sigmas_voxels: torch.Tensor) -> torch.Tensor:
    """`blur` of (..., i, j, k) with (..., 3) sigmas: a row for each channel."""
    sigmas, blurred = sigmas_voxels.reshape(-1, 3, 1, 1), channels
    # Each product takes the last axis and puts it first, so nothing is copied.
    for axis in (-1, -2, -3):
        size = channels.shape[axis]
        blurred = _gaussian(size, sigmas[:, axis], 1) @ blurred.reshape(len(sigmas), -1, size).mT
    return blurred.view(channels.shape)


def blur_within(tensor: torch.Tensor, weight: torch.Tensor, sigma_voxels: float) -> torch.Tensor:
    """The local mean of the voxels that `weight` selects; 0 where none is near."""
    return blur(tensor * weight, sigma_voxels) / blur(weight.to(tensor.dtype), sigma_voxels).clamp_min(1e-6)


def high_pass(tensor: torch.Tensor) -> torch.Tensor:
    """What a Gaussian blur of one voxel removes: the measure of texture everywhere in this project."""
    return tensor - blur(tensor, 1)


def soft_clip(tensor: torch.Tensor, limit: torch.Tensor | float) -> torch.Tensor:
    """`limit * tanh(tensor / limit)`, by the sigmoid, which is four times faster on some CPUs."""
    return (torch.sigmoid(tensor * (2 / limit)) - 0.5) * (2 * limit)


def smooth_noise(noise: Noise, shape: Sequence[int], sigma_voxels: float) -> torch.Tensor:
    """Gaussian noise with unit variance at every voxel."""
    white = noise(*shape)
    return along_axes(white, [_kept_gaussian(size, sigma_voxels, 2, white.device) for size in shape[-3:]])


def _is_large_on_cpu(tensor: torch.Tensor, voxels: int) -> bool:
    return tensor.is_cpu and not tensor.requires_grad and voxels >= _LARGE_VOXELS


def _convolved(tensor: torch.Tensor, sigmas: Sequence[float]) -> torch.Tensor:
    """`blur`. A volume is taken for a picture whose channels are one of its other axes, for which oneDNN is quick."""
    depth, _, width = shape = tensor.shape[-3:]
    (first, first_gain), (second, second_gain), (third, third_gain) = map(_taps, shape, sigmas)
    down, across = first.repeat(width, 1, 1, 1).mT, second.repeat(width, 1, 1, 1)
    along, gain = third * first_gain.view(-1, 1, 1, 1), second_gain[:, None] * third_gain
    result = tensor.new_empty(tensor.shape)
    for channel in np.ndindex(tensor.shape[:-3]):
        picture = tensor[channel].contiguous()[None].permute(0, 3, 1, 2)
        picture = F.conv2d(picture, down, padding=(len(first) // 2, 0), groups=width)
        picture = F.conv2d(picture, across, padding=(0, len(second) // 2), groups=width)
        # In this layout, a convolution that pads for itself is several times slower.
        picture = F.pad(picture.permute(0, 2, 3, 1), [len(third) // 2] * 2)
        torch.mul(F.conv2d(picture, along, groups=depth)[0], gain, out=result[channel])
    return result


def _taps(size: int, sigma_voxels: float) -> tuple[torch.Tensor, torch.Tensor]:
    """A Gaussian kernel, and the gains that make up for the part of it that lies beyond the ends of an axis."""
    reach = int(_CUT_SIGMAS * sigma_voxels)
    kernel = _kept_gaussian(2 * reach + 1, sigma_voxels, 1, CPU)[reach]
    return kernel, _kept_gaussian(size, sigma_voxels, 1, CPU).diagonal() / kernel[reach]


def _along_bands(tensor: torch.Tensor, matrices: Sequence[torch.Tensor]) -> torch.Tensor:
    """`along_axes` without the zeros that most of each matrix holds."""
    result = tensor.new_empty(*tensor.shape[:-3], *map(len, matrices))
    bands = [list(_bands(matrix)) for matrix in matrices]
    for channel in np.ndindex(tensor.shape[:-3]):
        volume = tensor[channel]
        for axis in (2, 1, 0):  # Each product takes the last axis and puts it first.
            lines = volume.reshape(-1, matrices[axis].shape[1]).T
            volume = lines.new_empty(len(matrices[axis]), lines.shape[1]) if axis else result[channel].flatten(1)
            for rows, columns in bands[axis]:
                torch.mm(matrices[axis][rows, columns], lines[columns], out=volume[rows])
    return result


def _bands(matrix: torch.Tensor) -> Iterator[tuple[slice, slice]]:
    """Blocks that hold all that is not 0."""
    filled = to_array(matrix != 0)
    for start in range(0, len(matrix), _BAND_ROWS):
        used = np.flatnonzero(filled[rows := slice(start, start + _BAND_ROWS)].any(0))
        yield rows, slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)


def _gaussian(size: int, sigma_voxels: torch.Tensor, norm: int) -> torch.Tensor:
    """A (size, size) matrix for each sigma, whose rows have a length of 1 in that `norm`."""
    index = torch.arange(size, dtype=torch.float32, device=sigma_voxels.device)
    distance = (index[:, None] - index).abs() / sigma_voxels.clamp_min(1e-3)
    matrix = torch.exp(-0.5 * distance.clamp_max(_CUT_SIGMAS) ** 2) * (distance <= _CUT_SIGMAS)
    return matrix / torch.linalg.vector_norm(matrix, norm, -1, keepdim=True)


@lru_cache(maxsize=512)
def _kept_gaussian(size: int, sigma_voxels: float, norm: int, device: torch.device) -> torch.Tensor:
    with torch.inference_mode(False):  # Training may be the next to use it.
        return _gaussian(size, torch.tensor(float(sigma_voxels)), norm).to(device)
