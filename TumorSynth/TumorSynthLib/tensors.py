"""Between NumPy and torch, through DLPack: torch 2.2 has no other way to talk to NumPy 2."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from torch.utils.weak import WeakIdKeyDictionary

Network = Callable[..., torch.Tensor]
CPU = torch.device("cpu")

_copies = WeakIdKeyDictionary()


def to_tensor(array: ArrayLike, dtype: DTypeLike = np.float32) -> torch.Tensor:
    """A contiguous copy on the CPU."""
    return torch.from_dlpack(np.array(array, dtype=dtype, order="C"))


def to_array(tensor: torch.Tensor) -> np.ndarray:
    """The same values, in the same memory if the tensor is on the CPU. Do not write to it."""
    return np.from_dlpack(tensor.detach().cpu())


def fetched(view: np.ndarray, device: torch.device) -> torch.Tensor:
    """A contiguous float32 copy on `device`. The memory is read as it lies, and the device reorders it."""
    flips, order = _storage(view)
    # A mask travels as bytes.
    stored = to_tensor(np.flip(view, flips).transpose(order), np.uint8 if view.dtype == bool else np.float32)
    tensor = stored.to(device).permute(np.argsort(order).tolist()).contiguous()
    return (tensor.flip(flips) if flips else tensor).float()


def store(view: np.ndarray, values: torch.Tensor, where: torch.Tensor) -> None:
    """The way back from `fetched`, for the chosen voxels only."""
    flips, order = _storage(view)
    new, chosen = (to_array(tensor.flip(flips).permute(order).contiguous()) for tensor in (values, where))
    np.copyto(np.flip(view, flips).transpose(order), new, casting="unsafe", where=chosen)


def kept_on(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A tensor that never changes, on `device`. The copy is made once, and lives as long as the original."""
    if tensor.device == device:
        return tensor
    copies: dict[torch.device, torch.Tensor] = _copies.setdefault(tensor, {})
    if device not in copies:
        copies[device] = tensor.to(device)
    return copies[device]


def channels_last(batch: torch.Tensor) -> torch.Tensor:
    """The memory layout in which 2D and 3D convolutions are fastest."""
    return batch.contiguous(memory_format=torch.channels_last_3d if batch.ndim == 5 else torch.channels_last)


def _storage(view: np.ndarray) -> tuple[tuple[int, ...], list[int]]:
    """The axes that run backward in memory, and all axes from the slowest to the fastest."""
    backward = tuple(axis for axis, stride in enumerate(view.strides) if stride < 0)
    return backward, np.argsort(-np.abs(view.strides), kind="stable").tolist()
