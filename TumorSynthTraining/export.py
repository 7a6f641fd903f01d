"""Writes the best checkpoints of a run as one model file."""

import io
import json
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path

import torch
from torch import nn

from TumorSynthLib.compute.torchscript import quiet_torchscript
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.files.atomic import atomic
from TumorSynthLib.files.records import as_plain
from TumorSynthLib.models.catalog import checksum
from TumorSynthLib.models.manifest import MANIFEST_NAME, Manifest, NetworkEntry, TrainingData
from TumorSynthLib.models.model_file import Model

from .checkpoints import BEST, LAST, Checkpoint, load_checkpoint
from .data.cache import open_split
from .methods import TASKS
from .population import population_of
from .tasks.task import Task

_TRACE_SIZE, _CHECK_SIZES = 16, (24, 40)


def export(
    run: Path,
    cache: Path,
    out: Path,
    *,
    last: Collection[str] = (),
    overwrite: bool = False,
) -> None:
    """The file appears only if each saved network matches its eager one, at two sizes other than the traced."""
    if out.exists() and not overwrite:
        raise TumorSynthError(f"{out} exists; choose another name, or give --overwrite.")
    cases, method = open_split(cache, "train"), _method_of(run)
    states = {task: _exported(task, run / task.name, task.name in last) for task in TASKS[method]}
    eager = {task: _eager(task, state) for task, state in states.items()}
    traces = {task.name: _traced(task, state) for task, state in states.items()}
    manifest = Manifest(
        method=method,
        training_data=TrainingData(sum(case.has_images for case in cases), len(cases)),
        networks={task.name: _entry(state, traces[task.name]) for task, state in states.items()},
        population=population_of(cases) if method == "volumetric" else None,
    )
    with atomic(out) as staged:
        files = {MANIFEST_NAME: json.dumps(as_plain(manifest)).encode()} | {
            f"{name}.pt": trace for name, trace in traces.items()
        }
        staged.write_bytes(_zipped(files, zipfile.ZIP_DEFLATED))
        model = Model(staged)
        for task, network in eager.items():
            _check(task, network, model)


def _method_of(run: Path) -> str:
    found = [method for method, tasks in TASKS.items() if any((run / task.name).is_dir() for task in tasks)]
    if len(found) != 1:
        raise TumorSynthError(f"{run} holds networks of {' and '.join(found) or 'no method'}; a run has one method.")
    return found[0]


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
        step=state.step + (origin.step if origin else 0),
        seconds=state.seconds + (origin.seconds if origin else 0),
        started_from=origin.sha256 if origin else None,
    )


def _eager(task: type[Task], state: Checkpoint) -> nn.Module:
    """With its weights rounded to half precision, in which they are stored."""
    network = task.network(state.setup)
    network.load_state_dict(state.average)
    return network.half().float().eval().requires_grad_(False)


def _traced(task: type[Task], state: Checkpoint) -> bytes:
    # Tracing ends by halving the weights in place, so it gets a network of its own.
    network, saved = _eager(task, state), io.BytesIO()
    with quiet_torchscript():
        # Normalization layers assert on sizes, which tracing warns of. `_check` tries other sizes.
        warnings.filterwarnings("ignore", category=torch.jit.TracerWarning)
        torch.jit.save(torch.jit.trace(network, task.trace_inputs(state.setup, _TRACE_SIZE)).half(), saved)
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
