"""The one place that traces, loads and runs TorchScript.

torch 2.16 drops the short names in torch.jit. The modules that define them are the same from 2.2 on.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.jit import _serialization, _trace

from .tensors import Network, has_onednn

_CONVOLUTION = "%x, %weight, %bias, %stride, %padding, %dilation, %transposed, %extra, %groups, %a, %b, %c, %d"
_ONEDNN = "%x, %weight, %bias, %padding, %stride, %dilation, %groups"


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


def prefer_onednn(module: torch.nn.Module) -> None:
    """On the CPU in float32, torch gives small 3D convolutions to slow code. The module cannot be moved after this."""
    if not has_onednn(next(module.parameters())):
        return
    calls = f"_convolution({_CONVOLUTION})", f"mkldnn_convolution({_ONEDNN})"
    old, new = (f"graph({_CONVOLUTION}):\n %y = aten::{call}\n return (%y)" for call in calls)
    for layer in module.modules():
        if layer.original_name == "Conv3d":
            torch._C._jit_pass_custom_pattern_based_rewrite_graph(old, new, layer.graph)  # type: ignore[arg-type]
