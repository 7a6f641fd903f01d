"""The one place that loads and runs TorchScript."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .tensors import Network


@contextmanager
def quiet_torchscript() -> Iterator[None]:
    """torch.jit warns that it is deprecated, but it is the only format that torch 2.2 also loads."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r".*torch\.jit\..*")
        yield


def run_traced(module: Network, *inputs: torch.Tensor) -> torch.Tensor:
    # The optimizer would profile and recompile for each new box size, which costs more than it gains.
    with torch.no_grad(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        return module(*inputs)


def load_traced(content: bytes) -> torch.nn.Module:
    """On the CPU. It takes bytes, since torch cannot open a path that is not ASCII on Windows."""
    with quiet_torchscript():
        module: torch.nn.Module = torch.jit.load(io.BytesIO(content), map_location="cpu")
    return module.eval()
