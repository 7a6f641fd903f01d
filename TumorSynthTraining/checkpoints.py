"""Resumable training state, kept apart from exported models. It holds tensors and numbers, never code."""

from pathlib import Path
from typing import Any

import torch

from TumorSynthLib.domain.errors import TumorSynthError, first_line
from TumorSynthLib.files.atomic import atomic

CHECKPOINT_VERSION = 2


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    with atomic(path) as staged, staged.open("wb") as file:
        torch.save({"format_version": CHECKPOINT_VERSION, **state}, file)


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        version = state["format_version"]
    except Exception as error:  # A damaged archive fails in many ways.
        raise TumorSynthError(f"Cannot read the checkpoint {path}: {first_line(error)}") from error
    if version > CHECKPOINT_VERSION:
        raise TumorSynthError(f"{path} was written by a newer TumorSynth; upgrade to read it.")
    return {"without": []} | state
