"""Separable filters on the last three axes of a tensor.

Each is three small matrix products, which is several times faster than a 3D convolution on a CPU.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike

from .tensors import to_tensor


def along_axes(tensor: torch.Tensor, matrices: Sequence[torch.Tensor]) -> torch.Tensor:
    """Multiplies each spatial axis by its (new size, old size) matrix."""
    first, second, third = (matrix.to(tensor) for matrix in matrices)
    tensor = second @ (tensor @ third.T)
    return (first @ tensor.flatten(-2)).unflatten(-1, tensor.shape[-2:])


def blur(tensor: torch.Tensor, sigma_voxels: ArrayLike) -> torch.Tensor:
    """A Gaussian blur that keeps a constant image constant, up to its edges."""
    matrices = _gaussians(tensor.shape[-3:], sigma_voxels)
    return along_axes(tensor, [matrix / matrix.sum(1, keepdim=True) for matrix in matrices])


def blur_each(channels: torch.Tensor, sigmas_voxels: torch.Tensor) -> torch.Tensor:
    """`blur` with a row of three sigmas for each channel."""
    return torch.stack([blur(*each) for each in zip(channels, sigmas_voxels.tolist(), strict=True)])


def blur_within(tensor: torch.Tensor, weight: torch.Tensor, sigma_voxels: float) -> torch.Tensor:
    """The local mean of the voxels that `weight` selects; 0 where none is near."""
    return blur(tensor * weight, sigma_voxels) / blur(weight.to(tensor.dtype), sigma_voxels).clamp_min(1e-6)


def high_pass(tensor: torch.Tensor) -> torch.Tensor:
    """What a Gaussian blur of one voxel removes: the measure of texture everywhere in this project."""
    return tensor - blur(tensor, 1)


def soft_clip(tensor: torch.Tensor, limit: torch.Tensor) -> torch.Tensor:
    return limit * torch.tanh(tensor / limit)


def white_noise(rng: np.random.Generator, *shape: int) -> torch.Tensor:
    """Drawn by NumPy, so that a seed means the same on every device and torch version."""
    return to_tensor(rng.standard_normal(shape, dtype=np.float32))


def smooth_noise(rng: np.random.Generator, shape: Sequence[int], sigma_voxels: float) -> torch.Tensor:
    """Gaussian noise with unit variance at every voxel."""
    matrices = _gaussians(shape[-3:], sigma_voxels)
    return along_axes(white_noise(rng, *shape), [matrix / matrix.norm(dim=1, keepdim=True) for matrix in matrices])


def _gaussians(shape: Sequence[int], sigma_voxels: ArrayLike) -> list[torch.Tensor]:
    matrices = []
    for size, sigma in zip(shape, np.broadcast_to(sigma_voxels, 3).tolist(), strict=True):
        index = torch.arange(size, dtype=torch.float32)
        distance = (index[:, None] - index).abs() / max(sigma, 1e-3)
        # Cut at four sigmas: the tail would be denormal numbers, on which CPUs are very slow.
        matrices.append(torch.exp(-0.5 * distance.clamp_max(5) ** 2) * (distance <= 4))
    return matrices
