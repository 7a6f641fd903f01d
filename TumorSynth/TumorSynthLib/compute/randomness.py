"""Independent random streams from one seed."""

import os
import zlib

import numpy as np
import torch


def stream(seed: int, purpose: str, *keys: int) -> np.random.Generator:
    """Each purpose draws from its own stream, so a change in one leaves the others as they were."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *keys)))


def fresh_stream() -> np.random.Generator:
    """From torch's generator, which a DataLoader seeds anew for every worker and epoch. The rank parts processes."""
    return stream(int(torch.randint(2**62, ())), "on the fly", int(os.environ.get("RANK", "0")))
