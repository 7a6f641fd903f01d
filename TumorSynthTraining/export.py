"""Writes the best checkpoints of a run as one model file."""

import io
import json
import zipfile
from collections.abc import Collection
from pathlib import Path

import torch
from torch import nn

from TumorSynthLib.compute.torchscript import traced
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.files.atomic import atomic
from TumorSynthLib.files.records import as_plain
from TumorSynthLib.models.catalog import METHODS, checksum
from TumorSynthLib.models.manifest import ATLAS_NAME, MANIFEST_NAME, Manifest, NetworkEntry, TrainingData
from TumorSynthLib.models.model_file import Model

from .checkpoints import BEST, LAST, Checkpoint, load_checkpoint
from .data.cache import open_split
from .methods import RETIRED, TASKS
from .population import population_03_of, population_of
from .tasks.task import Task

_TRACE_SIZE, _CHECK_SIZES = 16, (24, 40)
_POPULATIONS = {"volumetric": population_of, "volumetric-0.3": population_03_of}
_FEWEST_STEPS = 500


def export(
    run: Path,
    cache: Path,
    out: Path,
    *,
    last: Collection[str] = (),
    atlas: Path | None = None,
    allow_untrained: bool = False,
    overwrite: bool = False,
) -> None:
    """The file appears only if each saved network matches its eager one, at two sizes other than the traced.

    atlas: a file that the command `atlas` wrote, in place of the shipped model's.
    """
    if out.exists() and not overwrite:
        raise TumorSynthError(f"{out} exists; choose another name, or give --overwrite.")
    cases, method = open_split(cache, "train"), _method_of(run)
    states = {task: _exported(task, run / task.name, task.name in last) for task in TASKS[method]}
    if retired := {state.retired for state in states.values()} - {None}:
        method = str(retired.pop())
        states = dict(zip(RETIRED[method], states.values(), strict=True))
    if not allow_untrained:
        _check_trained(states)
    eager = {task: _eager(task, state) for task, state in states.items()}
    files = {f"{task.name}.pt": _traced(task, state) for task, state in states.items()}
    manifest = Manifest(
        method=method,
        training_data=TrainingData(sum(case.has_images for case in cases), len(cases)),
        networks={task.name: _entry(state, files[f"{task.name}.pt"]) for task, state in states.items()},
        population=_POPULATIONS[method](cases) if method in _POPULATIONS else None,
    )
    files = {MANIFEST_NAME: json.dumps(as_plain(manifest)).encode()} | files
    if METHODS[method].has_atlas:
        files[ATLAS_NAME] = atlas.read_bytes() if atlas else Model(method).atlas.to_bytes()
    with atomic(out) as staged:
        staged.write_bytes(_zipped(files, zipfile.ZIP_DEFLATED))
        model = Model(staged)
        for task, network in eager.items():
            _check(task, network, model)


def _method_of(run: Path) -> str:
    found = [method for method, tasks in TASKS.items() if any((run / task.name).is_dir() for task in tasks)]
    if len(found) != 1:
        raise TumorSynthError(f"{run} holds networks of {' and '.join(found) or 'no method'}; a run has one method.")
    return found[0]


def _check_trained(states: dict[type[Task], Checkpoint]) -> None:
    for task, state in states.items():
        if (steps := state.total_steps) < _FEWEST_STEPS:
            raise TumorSynthError(
                f"The {task.name} network has barely trained ({steps} steps, of at least {_FEWEST_STEPS}); train "
                "longer, or start from a trained model with `train --from`. To only try the commands, give "
                "--allow-untrained."
            )


def _exported(task: type[Task], folder: Path, last: bool) -> Checkpoint:
    """The paper's printed networks are chosen as its text says, by their validation loss."""
    newest = load_checkpoint(folder / LAST) if (folder / LAST).exists() else None
    name = LAST if last else BEST if newest and newest.setup.printed else task.exported
    return newest if newest and name == LAST else load_checkpoint(folder / name)


def _entry(state: Checkpoint, trace: bytes) -> NetworkEntry:
    origin = state.origin
    return NetworkEntry(
        **vars(state.setup),
        sha256=checksum(trace),
        step=state.total_steps,
        seconds=state.seconds + (origin.seconds if origin else 0),
        started_from=origin.sha256 if origin else None,
    )


def _eager(task: type[Task], state: Checkpoint) -> nn.Module:
    """With its weights rounded to half precision, in which they are stored."""
    network = task.network(state.setup)
    network.load_state_dict(state.average)
    return network.half().float().eval().requires_grad_(False)


def _traced(task: type[Task], state: Checkpoint) -> bytes:
    saved = io.BytesIO(traced(_eager(task, state), task.trace_inputs(state.setup, _TRACE_SIZE)))
    # The debug records hold source paths of the exporting computer.
    with zipfile.ZipFile(saved) as archive:
        kept = {name: archive.read(name) for name in archive.namelist() if not name.endswith(".debug_pkl")}
    return _zipped(kept, zipfile.ZIP_STORED)


def _zipped(files: dict[str, bytes], compression: int) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return packed.getvalue()


def _check(task: type[Task], eager: nn.Module, model: Model) -> None:
    loaded = model.network(task.name, torch.device("cpu"), torch.float32)
    for size in _CHECK_SIZES:
        inputs = task.trace_inputs(model.manifest.networks[task.name], size)
        wanted, got = eager(*inputs), loaded(*inputs)
        if got.shape != wanted.shape or not torch.allclose(got, wanted, atol=1e-3, rtol=1e-3):
            raise TumorSynthError(f"The traced {task.name} network differs from the eager one at size {size}.")
