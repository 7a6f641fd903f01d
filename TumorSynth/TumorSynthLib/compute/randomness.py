"""Independent random streams from one seed."""

import multiprocessing
import os
import re
import zlib

import numpy as np
import torch


def stream(seed: int, purpose: str, *keys: int) -> np.random.Generator:
    """Each purpose draws from its own stream, so a change in one leaves the others as they were."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *keys)))


def fresh_stream(seed: int | None = None) -> np.random.Generator:
    """One that differs between the processes of a training run, even if they all have the same seed.

    Without a seed it draws one from torch's generator, which a DataLoader seeds anew for every worker and epoch.
    """
    worker = torch.utils.data.get_worker_info()
    if seed is None:
        seed = int(torch.randint(2**62, ()))
    elif worker is not None:  # Every worker has a copy of the generator that gave the seed.
        seed += worker.seed
    joined = torch.distributed.is_available() and torch.distributed.is_initialized()
    rank = torch.distributed.get_rank() if joined else int(os.environ.get("RANK", "0"))
    # mp.spawn sets no rank, but it numbers its processes, as in "SpawnProcess-2". A worker adds its own number.
    lineage = [int(number) for number in re.findall(r"[-:](\d+)", multiprocessing.current_process().name)]
    return stream(seed, "on the fly", rank, *(lineage[:-1] if worker else lineage))
