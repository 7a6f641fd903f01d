"""Where the networks run, and in which precision."""

import torch

from ..domain.errors import TumorSynthError, first_line


def choose_device(name: str | None) -> torch.device:
    """The named device; without a name, CUDA when present."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError as error:
        raise TumorSynthError(f"Unknown device {name!r}; use cpu, cuda or cuda:N.") from error
    if device.type not in ("cpu", "cuda"):
        raise TumorSynthError(f"Unsupported device {name!r}; use cpu, cuda or cuda:N.")
    try:
        return torch.empty(0, device=device).device  # With its number.
    except (AssertionError, RuntimeError) as error:
        raise TumorSynthError(f"The device {name} is not available: {first_line(error)}") from error


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half on CUDA; bfloat16 on a CPU with instructions for it, as emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.float16
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", None)  # torch 2.2 cannot tell.
    return torch.bfloat16 if native and native() else torch.float32


def is_out_of_memory(error: RuntimeError) -> bool:
    """By its text, since TorchScript passes torch's own OutOfMemoryError on as a plain RuntimeError."""
    return any(sign in str(error) for sign in ("out of memory", "ALLOC_FAILED"))
