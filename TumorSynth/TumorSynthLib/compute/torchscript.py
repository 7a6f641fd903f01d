"""The one place that traces, loads and runs TorchScript.

torch 2.16 drops the short names in torch.jit. The modules that define them are the same from 2.2 on.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.jit import _serialization, _trace

from .tensors import Network


@contextmanager
def _quiet() -> Iterator[None]:
    """torch.jit warns that it is deprecated, but it is the only format that torch 2.2 also loads."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r".*torch\.jit\..*")
        yield


def traced(network: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> bytes:
    """With weights in half precision. Those of `network` itself end up halved too."""
    saved = io.BytesIO()
    with _quiet():
        # Normalization layers assert on sizes, which tracing warns of.
        warnings.filterwarnings("ignore", category=_trace.TracerWarning)
        _serialization.save(_trace.trace(network, inputs).half(), saved)
    return saved.getvalue()


def run_traced(module: Network, *inputs: torch.Tensor) -> torch.Tensor:
    # The optimizer would profile and recompile for each new box size, which costs more than it gains.
    with torch.no_grad(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        return module(*inputs)


def load_traced(content: bytes) -> torch.nn.Module:
    """On the CPU. It takes bytes, since torch cannot open a path that is not ASCII on Windows."""
    with _quiet():
        module: torch.nn.Module = _serialization.load(io.BytesIO(content), map_location="cpu")
    return module.eval()
