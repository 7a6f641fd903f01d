"""Resumable training state, kept apart from exported models. It holds tensors and numbers, never code."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from TumorSynthLib.domain.errors import TumorSynthError, first_line
from TumorSynthLib.files.atomic import atomic
from TumorSynthLib.files.records import Versioned, as_plain, as_record
from TumorSynthLib.models.catalog import METHODS
from TumorSynthLib.models.manifest import Setup

LAST, BEST = "last.ckpt", "best.ckpt"


@dataclass(frozen=True)
class Origin:
    """The model that a run started from, and the training that this network had there."""

    sha256: str
    step: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Versioned):
    """
    average: the weights that get exported.
    best: the lowest validation loss so far.
    learners: the networks and optimizers that training goes on with.
    retired: the method that the network belongs to, if that can no longer be trained.
    """

    format_version: int = 3
    setup: Setup
    average: dict[str, Any]
    step: int = 0
    seconds: float = 0.0
    best: float = math.inf
    learners: dict[str, Any] = field(default_factory=dict)
    origin: Origin | None = None
    retired: str | None = None

    @property
    def total_steps(self) -> int:
        return self.step + (self.origin.step if self.origin else 0)


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    records = {"setup": as_plain(checkpoint.setup), "origin": checkpoint.origin and as_plain(checkpoint.origin)}
    with atomic(path) as staged, staged.open("wb") as file:
        torch.save(vars(checkpoint) | records, file)


def load_checkpoint(path: Path) -> Checkpoint:
    """Its folder has the name of its network."""
    try:
        with path.open("rb") as file:
            state: dict[str, Any] = torch.load(file, map_location="cpu", weights_only=True)
        version = state["format_version"]
    except Exception as error:  # A damaged archive fails in many ways.
        raise TumorSynthError(f"Cannot read the checkpoint {path}: {first_line(error)}") from error
    if version == 1:
        raise TumorSynthError(f"{path} was written before release 0.3; install 0.3.0 to use it.")
    if version == 2:
        state["setup"] = state | {"printed": path.parent.name in METHODS["paper"].networks}
        state["retired"] = "volumetric-0.3" if path.parent.name in ("shape", "paint") else None
    return as_record(state, Checkpoint, path)
