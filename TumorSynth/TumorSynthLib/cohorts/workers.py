"""Runs one function over many cases, on this computer's threads or on a Dask cluster."""

import copy
import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any

import torch

from ..domain.errors import TumorSynthError, first_line

type Submit = Callable[[Any], Future[Any]]


def in_parallel[Job, Case, Answer](
    function: Callable[[Job, Case], Answer],
    job: Job,
    cases: list[Case],
    workers: int | None,
    scheduler: str | None,
) -> Iterator[Answer]:
    """Yields answers as they come. Few tasks are queued at once, so memory does not grow with their number."""
    place = _threads(function, job, workers) if scheduler is None else _cluster(function, job, scheduler)
    with place as (submit, width):
        waiting = iter(cases)
        running = {submit(case) for case in islice(waiting, width)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            answers = [future.result() for future in done]
            running |= {submit(case) for case in islice(waiting, len(done))}
            yield from answers


def _on_one_core[Job, Case, Answer](function: Callable[[Job, Case], Answer], job: Job, case: Case) -> Answer:
    # A sum's rounding depends on how many threads share it. With one, results are the same for any workers.
    torch.set_num_threads(1)
    return function(job, case)


@contextmanager
def _threads[Job](function: Callable[[Job, Any], Any], job: Job, workers: int | None) -> Iterator[tuple[Submit, int]]:
    workers, threads = workers or min(os.cpu_count() or 1, 8), torch.get_num_threads()
    try:
        with ThreadPoolExecutor(workers) as pool:
            yield lambda case: pool.submit(_on_one_core, function, job, case), workers
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _cluster[Job](function: Callable[[Job, Any], Any], job: Job, scheduler: str) -> Iterator[tuple[Submit, int]]:
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10, set_as_default=False)
    except ImportError as error:
        raise TumorSynthError("A scheduler needs Dask; install TumorSynth's dask extra.") from error
    except (OSError, ValueError) as error:
        raise TumorSynthError(f"Cannot reach the Dask scheduler {scheduler}: {first_line(error)}") from error
    with client:
        executor = client.get_executor(pure=False)
        # Sent once, as a task's result: unlike scattered data, that is made again if its worker dies.
        shared = client.submit(copy.copy, job, pure=False)
        width = 2 * max(sum(client.nthreads().values()), 1)
        yield lambda case: executor.submit(_on_one_core, function, shared, case), width
