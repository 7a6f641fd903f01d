"""The training loop, for every network."""

import itertools
import math
import os
import time
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from TumorSynthLib.domain.errors import TumorSynthError

from .checkpoints import BEST, LAST, Checkpoint, load_checkpoint, save_checkpoint
from .data.cache import Case
from .distributed import agreed, rank
from .tasks.task import Batch, Task

# A model file holds no discriminator. A new one's first steps would mislead the trained network, so that starts slowly.
_HEAD_START_STEPS = 600
_REUSED_AMONG = 8


@dataclass(frozen=True)
class Schedule:
    """`minutes` and `steps` count from the start of the run, so the same command resumes and finishes it."""

    minutes: float
    steps: int | None = None
    validate_every: int = 250
    batch_size: int | None = None
    workers: int | None = 0  # None suits the device.
    seed: int = 0
    reuse: int = 1  # Each step learns from one new batch, and from this many in all.
    quiet: bool = False


class Batches(Dataset[Batch]):
    """Batch N depends only on the seed, the process's rank and N, whatever the workers."""

    def __init__(self, task: Task, cases: list[Case], size: int, key: tuple[int, ...]) -> None:
        # Only these go to a worker process, and not the task's networks.
        self.example, self.size, self.key = partial(task.example, task.setup, cases), size, key

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([*self.key, step])
        batch: Batch = default_collate([self.example(rng) for _ in range(self.size)])
        return batch


def train(task: Task, cases: list[Case], held_out: list[Case], folder: Path, schedule: Schedule) -> None:
    """Trains into `folder`: `last.ckpt` to resume from, `best.ckpt` by validation loss, and TensorBoard logs."""
    fixed = Batches(task, held_out, task.batch_size, (0,))
    validation = [_ready(task, fixed[index]) for index in range(task.validation_batches)]
    state = _resume(task, folder / LAST)
    step, seconds, best = state.step, state.seconds, state.best
    batches = Batches(task, cases, schedule.batch_size or task.batch_size, (schedule.seed, rank()))
    usual_workers = min(8 if task.device.type == "cuda" else 1, os.cpu_count() or 1)
    workers = usual_workers if schedule.workers is None else schedule.workers
    loader = iter(
        DataLoader(
            batches,
            batch_size=None,
            sampler=itertools.count(step),
            num_workers=workers,
            pin_memory=task.device.type == "cuda",
        )
    )
    limit = 60 * schedule.minutes
    writer = SummaryWriter(str(folder), purge_step=step + 1) if rank() == 0 else None
    # Losses stay on the device until they are logged, so that the next step is queued while this one runs.
    history: dict[str, list[torch.Tensor]] = defaultdict(list)
    recent: deque[Batch] = deque(maxlen=1 + _REUSED_AMONG * (schedule.reuse - 1))
    start, waited, logged = time.monotonic() - seconds, 0.0, seconds

    def progress() -> float:
        """From 0 to 1, and the same in every process."""
        return agreed(max(seconds / limit, step / (schedule.steps or math.inf)), task.device)

    done = progress()
    layout = "{l_bar}{bar}| {remaining} left{postfix}"
    bar = tqdm(
        desc=task.name,
        total=1,
        initial=min(done, 1),
        disable=rank() != 0 or schedule.quiet,
        mininterval=1,
        bar_format=layout,
    )
    while done < 1:
        rate = min((step + 1) / 30, 1, 0.1 + 3 * (1 - done) if task.anneals else 1)
        for learner in task.learners.values():
            learner.set_rate(rate)
        if state.origin and len(task.learners) > 1:
            task.learner.set_rate(rate * min(step / _HEAD_START_STEPS, 1) ** 3)
        before = time.monotonic()
        batch = next(loader)
        waited += time.monotonic() - before
        recent.append(_ready(task, batch))
        for name, loss in task.train_step(_with_earlier(recent, schedule.reuse, step)).items():
            history[name].append(loss.detach())
        step, seconds = step + 1, time.monotonic() - start
        task.update_average(step)
        done = progress()
        bar.set_postfix_str(f"step {step}, best validation loss {best:.4f}", refresh=False)
        bar.update(min(done, 1) - bar.n)
        if done < 1 and step % schedule.validate_every:
            continue
        if writer is not None:
            for name, values in history.items():
                writer.add_scalar(f"train/{name}", torch.stack(values).mean().item(), step)
            writer.add_scalar("train/share of time waiting for data", waited / (seconds - logged), step)
            score = _validate(task, validation, writer, step)
            if not math.isfinite(score):
                raise TumorSynthError(f"Training diverged at step {step}; the checkpoints in {folder} are intact.")
            improved, best = score < best, min(score, best)
            state = replace(
                state, step=step, seconds=seconds, best=best, average=task.average.state_dict(), learners={}
            )
            if improved:
                save_checkpoint(folder / BEST, state)
            learners = {name: learner.state_dict() for name, learner in task.learners.items()}
            save_checkpoint(folder / LAST, replace(state, learners=learners))
        history.clear()
        waited, logged = 0.0, time.monotonic() - start
    bar.close()
    if writer is not None:
        writer.close()


def _with_earlier(recent: deque[Batch], count: int, step: int) -> Batch:
    """The newest batch with others, so that a GPU need not wait for the data processes."""
    if count == 1:
        return recent[-1]
    batches = [recent[-1], *(recent[row] for row in np.random.default_rng(step).integers(len(recent), size=count - 1))]
    return {name: torch.cat([batch[name] for batch in batches]) for name in recent[-1]}


def _resume(task: Task, path: Path) -> Checkpoint:
    if not path.exists():
        return Checkpoint(setup=task.setup.plain(), average={})
    state = load_checkpoint(path)
    for network in (task.average, task.learner.network):
        network.load_state_dict(state.average)
    if state.learners.keys().isdisjoint(task.learners):  # It had other losses, as an imitation has.
        state = replace(state, learners={}, best=math.inf)
    for name, learner in state.learners.items():
        task.learners[name].load_state_dict(learner)
    return replace(state, format_version=Checkpoint.format_version)


@torch.no_grad()
def _validate(task: Task, batches: list[Batch], writer: SummaryWriter, step: int) -> float:
    history, pictures = defaultdict(list), []
    for batch in batches:
        losses, result = task.losses(task.average, batch)
        pictures.append(task.picture(batch, result))
        for name, loss in losses.items():
            history[name].append(loss.item())
    for name, values in history.items():
        writer.add_scalar(f"val/{name}", np.mean(values), step)
    writer.add_image("val/real and synthetic", torch.cat(pictures[:4]).clamp(0, 1), step, dataformats="HW")
    writer.flush()
    return float(sum(np.mean(values) for values in history.values()))


def _ready(task: Task, batch: Batch) -> Batch:
    return task.prepared({name: tensor.to(task.device, non_blocking=True) for name, tensor in batch.items()})
