"""Training in several processes, when torchrun started them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Joins the other processes, if there are any, and yields this one's own device."""
    if "WORLD_SIZE" not in os.environ:
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def shared(network: nn.Module) -> nn.Module:
    """The network, with its gradients averaged over the processes."""
    return DistributedDataParallel(network, broadcast_buffers=False) if distributed.is_initialized() else network


def agreed(value: float, device: torch.device) -> float:
    """The first process's value, in every process."""
    if not distributed.is_initialized():
        return value
    distributed.broadcast(tensor := torch.tensor(value, device=device), 0)
    return float(tensor)
