"""One segmenter's training and scoring."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

from TumorSynthLib.files.atomic import atomic

from ...checkpoints import LAST
from ...data.cache import Case
from ...loop import Schedule, train
from ...presets import TaskSetup
from .records import Training, digest
from .segmenter import SegmenterTask

_COUNTS = "counts.json"


@dataclass(frozen=True)
class Run:
    """
    out: the experiment's folder. real, added, validation: stored cases.
    share: of the patches that come from the added cases. If None, every case counts the same.
    start: a run whose steps are this one's first.
    """

    out: Path
    name: str
    seed: int
    training: Training
    real: tuple[Path, ...]
    added: tuple[Path, ...]
    validation: tuple[Path, ...]
    share: float | None = None
    start: "Run | None" = None

    @property
    def folder(self) -> Path:
        """It follows from all that the weights depend on, so other settings can be tried beside the runs that stay."""
        cases = [path.relative_to(self.out).as_posix() for path in (*self.real, *self.added)]
        key = digest(vars(self.training), cases, self.share, self.start and self.start.folder.name)
        return self.out / "runs" / f"{self.name}-{self.seed}-{key}"

    @property
    def is_finished(self) -> bool:
        return (self.folder / _COUNTS).exists()

    def pretraining(self, share_of_steps: float) -> "Run | None":
        """On the added cases alone. Arms that add the same ones share it."""
        shorter = replace(self.training, steps=round(share_of_steps * self.training.steps))
        return replace(self, name="pretraining", training=shorter, real=(), share=None) if shorter.steps else None

    def cases(self) -> list[Case]:
        """To be drawn from evenly."""
        real, added = ([*map(Case, paths)] for paths in (self.real, self.added))
        if self.share is None:
            return real + added
        total = 100 * max(len(real), len(added))
        return [*islice(cycle(real), total - (count := round(self.share * total))), *islice(cycle(added), count)]

    def trained(self, device: str) -> SegmenterTask:
        """With its final weights. It does only the steps that are not yet on disk."""
        if self.start is not None and not (self.folder / LAST).exists():
            with atomic(self.folder / LAST) as staged:
                shutil.copyfile(self.start.folder / LAST, staged)
        torch.manual_seed(self.seed)
        training = self.training
        task = SegmenterTask(torch.device(device), TaskSetup(width=training.width))
        schedule = Schedule(np.inf, training.steps, batch_size=training.batch_size, seed=self.seed, quiet=True)
        train(task, self.cases(), [*map(Case, self.validation)], self.folder, schedule)
        return task

    def counts(self) -> dict[str, list[list[int]]]:
        """See `SegmenterTask.counts`, for each case that was scored, by the name of its folder."""
        path = self.folder / _COUNTS
        return json.loads(path.read_bytes()) if path.exists() else {}

    def finish(self, scored: Iterable[Path], device: str) -> None:
        task, counts = self.trained(device), self.counts()
        counts |= {path.name: task.counts(Case(path)) for path in scored if path.name not in counts}
        with atomic(self.folder / _COUNTS) as staged:
            staged.write_text(json.dumps(counts), encoding="utf-8")
