"""Runs the paint network on a GPU for several threads at once."""

import logging
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F

from .tensors import Network, channels_last

# cuDNN plans anew for each size that it meets, and a pass takes one size. So boxes grow to a few cubes.
CUBE_MULTIPLE = 32
MOST_PER_PASS = 8

_log = logging.getLogger("TumorSynth")


@dataclass(frozen=True, eq=False)
class _Request:
    inputs: tuple[torch.Tensor, ...]
    output: Future[torch.Tensor] = field(default_factory=Future)


class SharedPasses:
    """Called like the paint network, with one box. Boxes that wait for the GPU at the same time go in one pass.

    limit: the most boxes in a pass. It is halved when memory runs out.
    """

    def __init__(self, network: Network) -> None:
        self.limit = MOST_PER_PASS
        self._network, self._turn = network, threading.Lock()
        self._waiting: list[_Request] = []

    def __call__(self, image: torch.Tensor, noise: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
        i, j, k = image.shape[2:]
        side = -(-max(i, j, k) // CUBE_MULTIPLE) * CUBE_MULTIPLE
        mine = _Request((_cube(image, side), _cube(noise, side // 2), context))
        self._waiting.append(mine)
        with self._turn:
            try:
                while not mine.output.done():
                    others = [r for r in self._waiting[:] if r is not mine and r.inputs[0].shape[2] == side]
                    self._run([mine, *[r for r in others if not r.output.done()]][: self.limit])
            finally:
                self._waiting.remove(mine)
        return mine.output.result()[:, :, :i, :j, :k]

    def _run(self, requests: list[_Request]) -> None:
        try:
            outputs = self._network(*(torch.cat(parts) for parts in zip(*(r.inputs for r in requests), strict=True)))
        except RuntimeError as error:
            if len(requests) == 1 or not is_out_of_memory(error):
                raise
            self.limit = len(requests) // 2
            _log.warning("The GPU ran out of memory, so TumorSynth now paints at most %d tumors a pass.", self.limit)
            return
        for request, output in zip(requests, outputs.split(1), strict=True):
            request.output.set_result(output)


def is_out_of_memory(error: RuntimeError) -> bool:
    """By its text, since TorchScript passes torch's own OutOfMemoryError on as a plain RuntimeError."""
    return any(sign in str(error) for sign in ("out of memory", "ALLOC_FAILED"))


def _cube(batch: torch.Tensor, side: int) -> torch.Tensor:
    return channels_last(F.pad(batch, [more for size in batch.shape[:1:-1] for more in (0, side - size)]))
