"""Moves values from one grid to another."""

from collections.abc import Sequence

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
    inside = clamped(indices.clone(), tensor.shape[1:])
    first, second, third = (indices - inside).abs_().neg_().add_(1).clamp_min_(0)
    return sample_inside(tensor, inside).mul_(first.mul_(second).mul_(third))


def clamped(indices: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Moves (3, ...) indices to the nearest place within `shape`, in place."""
    for along_axis, size in zip(indices, shape, strict=True):
        along_axis.clamp_(0, size - 1)
    return indices


def sample_inside(tensor: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    """`sample` at indices that lie within the tensor.

    On a CPU grid_sample has vector code for pictures only, which is three times faster. So the slices are laid end to
    end as one tall picture, whose second channel is one slice ahead. That costs a few thousandths of a voxel.
    """
    tensor = tensor if tensor.shape[1] > 1 else tensor.expand(-1, 2, -1, -1)
    (depth, height, width), (i, j, k) = tensor.shape[1:], indices.flatten(1)
    tall, count, before = (depth - 1) * height, len(i), i.floor().clamp_max_(depth - 2)
    # It runs in parallel over the batch only, so the points are dealt into one.
    batches = torch.get_num_threads()
    unit = torch.empty(batches, 1, -(-count // batches), 2, device=indices.device)
    places = unit.view(-1, 2)
    places[count:] = 0
    across = k.mul(2 / width).add_(1 / width - 1)
    down = j.add(before, alpha=height).mul_(2 / tall).add_(1 / tall - 1)
    torch.complex(across, down, out=torch.view_as_complex(places[:count]))
    values, onward = tensor.new_empty(len(tensor), count), i - before
    for channel, sampled in zip(tensor.contiguous(), values, strict=True):
        picture = channel.as_strided((batches, 2, tall, width), (0, height * width, width, 1))
        near, far = F.grid_sample(picture, unit, padding_mode="border", align_corners=False).transpose(0, 1).flatten(1)
        torch.lerp(near[:count], far[:count], onward, out=sampled)
    return values.view(len(tensor), *indices.shape[1:])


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
