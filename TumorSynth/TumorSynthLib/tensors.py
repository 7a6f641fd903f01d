"""Between NumPy and torch, through DLPack: torch 2.2 has no other way to talk to NumPy 2."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike

Network = Callable[..., torch.Tensor]


def to_tensor(array: ArrayLike, dtype: DTypeLike = np.float32) -> torch.Tensor:
    """A contiguous copy on the CPU."""
    return torch.from_dlpack(np.array(array, dtype=dtype, order="C"))


def to_array(tensor: torch.Tensor) -> np.ndarray:
    """The same values, in the same memory if the tensor is on the CPU. Do not write to it."""
    return np.from_dlpack(tensor.detach().cpu())


def channels_last(batch: torch.Tensor) -> torch.Tensor:
    """The memory layout in which 3D convolutions are fastest."""
    return batch.contiguous(memory_format=torch.channels_last_3d)
