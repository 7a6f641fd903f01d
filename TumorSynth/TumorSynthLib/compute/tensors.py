"""Between NumPy and torch, through DLPack: torch 2.2 has no other way to talk to NumPy 2."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from torch.utils.weak import WeakIdKeyDictionary

Network = Callable[..., torch.Tensor]
CPU = torch.device("cpu")

_TRAVEL_AS = {"bool": np.uint8, "uint8": np.uint8, "int16": np.int16}  # Fewer bytes are quicker to reorder.
_copies = WeakIdKeyDictionary()


def to_tensor(array: ArrayLike, dtype: DTypeLike = np.float32) -> torch.Tensor:
    """A contiguous copy on the CPU."""
    return torch.from_dlpack(np.array(array, dtype=dtype, order="C"))


def to_array(tensor: torch.Tensor) -> np.ndarray:
    """The same values, in the same memory if the tensor is on the CPU. Do not write to it."""
    return np.from_dlpack(tensor.detach().cpu())


def fetched(view: np.ndarray, device: torch.device) -> torch.Tensor:
    """A contiguous float32 copy on `device`. The memory is read as it lies, and the device reorders it."""
    order = _slowest_first(view)
    stored = to_tensor(view.transpose(order), _TRAVEL_AS.get(view.dtype.name, np.float32))
    return stored.to(device).permute(np.argsort(order).tolist()).contiguous().float()


def store(view: np.ndarray, values: torch.Tensor, changed: torch.Tensor) -> None:
    """The way back from `fetched`. Voxels that were not `changed` keep their exact values."""
    order = _slowest_first(view)

    def reordered(tensor: torch.Tensor) -> np.ndarray:
        return to_array(tensor.permute(order).contiguous())

    # Short integers come through float32 unharmed, and writing all of them is twice as fast as choosing.
    unharmed = view.dtype.kind in "iu" and view.itemsize <= 2
    values = values.short() if view.dtype == np.int16 else values
    np.copyto(view.transpose(order), reordered(values), casting="unsafe", where=unharmed or reordered(changed))


def flat_indices(mask: torch.Tensor) -> torch.Tensor:
    """Where the flattened mask is true. On a CPU, NumPy finds that ten times faster than torch."""
    return torch.from_dlpack(np.flatnonzero(to_array(mask))) if mask.is_cpu else mask.flatten().nonzero()[:, 0]


def voxels_at(flat: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """(3, count) in float32, from `flat_indices`. Integers would divide far slower."""
    exact = flat.to(torch.float32 if math.prod(shape) <= 2**22 else torch.float64)
    rows = (exact / shape[2]).floor_()
    slices = (rows / shape[1]).floor_()
    return torch.stack([slices, rows.sub(slices, alpha=shape[1]), exact.sub_(rows, alpha=shape[2])]).float()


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


def has_onednn(tensor: torch.Tensor) -> bool:
    """Whether that library's convolutions can take the tensor."""
    return tensor.is_cpu and tensor.dtype == torch.float32 and bool(torch.backends.mkldnn.is_available())


def _slowest_first(view: np.ndarray) -> list[int]:
    """The axes in the order in which they lie in memory."""
    order: list[int] = np.argsort(-np.abs(np.array(view.strides)), kind="stable").tolist()
    return order
