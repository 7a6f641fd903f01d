"""Moves values from one grid to another."""

import numpy as np
import torch
import torch.nn.functional as F

from ..domain.volume import Grid, Volume
from .filters import along_axes, blur
from .tensors import CPU, fetched, to_array, to_tensor


def resample(tensor: torch.Tensor, source: Grid, target: Grid) -> torch.Tensor:
    """Linear interpolation of the last three axes, with 0 beyond the source.

    A coarser target averages over its voxels, as a thick slice does. A target on the source's own
    lattice is a plain crop, so its values are exact and it may share the source's memory.
    """
    mapping = target.mapping_to(source)
    linear, start = mapping[:3, :3], mapping[:3, 3]
    step = linear.diagonal()
    if np.abs(linear - np.diag(step)).max() > 1e-5:
        footprint = np.linalg.norm(linear, axis=1)
        smooth = blur(tensor, np.sqrt(np.maximum(footprint**2 - 1, 0) / 12))
        values = sample(smooth.reshape(-1, *source.shape), indices_in(source, target, tensor.device))
        return values.reshape(*tensor.shape[:-3], *target.shape)
    if target.shares_lattice(source):
        return _crop(tensor, start.round().astype(int), target.shape)
    tents = [_tent(*axis) for axis in zip(start, step, source.shape, target.shape, strict=True)]
    return along_axes(tensor, tents)


def resample_volume(volume: Volume, target: Grid, device: torch.device = CPU) -> torch.Tensor:
    """`resample` that reads only the part of the volume which `target` needs. NaN counts as 0."""
    volume = volume.canonical()
    part = volume.part(volume.grid.box_covering(target, margin=1))
    if part.array.size == 0:
        return torch.zeros(target.shape, device=device)
    return resample(fetched(part.array, device).nan_to_num_(0, 0, 0), part.grid, target)


def like(template: Volume, volume: Volume) -> Volume:
    """`volume` on the grid of `template`, in its storage order. One that is there already keeps its values."""
    if volume.grid.matches(template.grid):
        return Volume(volume.array, template.affine)
    moved = Volume(np.zeros_like(template.array, np.float32), template.affine)
    view = moved.canonical()
    view.array[...] = to_array(resample_volume(volume, view.grid))
    return moved


def indices_in(source: Grid, target: Grid, device: torch.device = CPU) -> torch.Tensor:
    """Where each voxel of `target` lies among the voxels of `source`, as (3, *target.shape)."""
    mapping = to_tensor(target.mapping_to(source)[:3]).to(device)[..., None, None, None]
    i, j, k = (torch.arange(size, dtype=torch.float32, device=device) for size in target.shape)
    return mapping[:, 3] + mapping[:, 0] * i[:, None, None] + mapping[:, 1] * j[:, None] + mapping[:, 2] * k


def sample(tensor: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    """Linear interpolation of (channels, i, j, k) at (3, ...) indices, with 0 beyond it."""
    points = indices.flatten(1)
    count = points.shape[1]
    # On a CPU grid_sample runs in parallel over the batch only, so the points are dealt into one.
    batches = torch.get_num_threads()
    unit = points.new_zeros(-(-count // batches) * batches, 3)
    for axis, size in enumerate(tensor.shape[1:]):
        unit[:count, 2 - axis] = points[axis] * (2 / size) + (1 / size - 1)
    values = F.grid_sample(tensor.expand(batches, -1, -1, -1, -1), unit.view(batches, 1, 1, -1, 3), align_corners=False)
    return values.transpose(0, 1).flatten(1)[:, :count].reshape(len(tensor), *indices.shape[1:])


def _tent(start: float, step: float, source_size: int, target_size: int) -> torch.Tensor:
    """Each target voxel's share of each source voxel: a box as wide as the larger of the two."""
    width = max(abs(step), 1.0)
    distance = np.abs(start + step * np.arange(target_size)[:, None] - np.arange(source_size))
    return to_tensor(np.clip((width + 1) / 2 - distance, 0, 1) / width)


def _crop(tensor: torch.Tensor, start: np.ndarray, shape: tuple[int, ...]) -> torch.Tensor:
    first = np.clip(start, 0, tensor.shape[-3:])
    last = np.clip(start + shape, 0, tensor.shape[-3:])
    inside = tensor[..., first[0] : last[0], first[1] : last[1], first[2] : last[2]]
    if inside.shape[-3:] == shape:
        return inside
    padded = tensor.new_zeros(*tensor.shape[:-3], *shape)
    if inside.numel():
        i, j, k = map(slice, first - start, last - start)
        padded[..., i, j, k] = inside
    return padded
