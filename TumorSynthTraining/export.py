"""Writes the best checkpoints of a run as one model file."""

import hashlib
import io
import json
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from TumorSynthLib.compute.torchscript import quiet_torchscript
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.domain.labels import EDEMA, ENHANCING
from TumorSynthLib.domain.versions import NORMALIZATION, __version__
from TumorSynthLib.files.atomic import atomic
from TumorSynthLib.methods.volumetric.paint import host_traits
from TumorSynthLib.models.model_file import MANIFEST, MODEL_VERSION, Model

from .checkpoints import load_checkpoint
from .data.cache import Case, open_split
from .methods import METHODS
from .presets import Setup
from .tasks.paint import PaintTask
from .tasks.shape import LEAN, ShapeTask
from .tasks.task import Task

_TRACE_SIZE, _CHECK_SIZES = 16, (24, 40)
_RANDOM_PROMINENCE, _RANDOM_ROOM, _LEVEL_JITTER = (0.7, 1.3), 0.9, 0.4
# The shape network learns on cells too coarse to show the gaps in a thin rim, and without this leaves too few.
_NECROSIS_LEAN = 0.25
_TYPICAL_BLACK = {"flair": -1.15, "t1": -1.4, "t1c": -1.4, "t2": -0.55}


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
    states = {
        task: load_checkpoint(run / task.name / f"{'last' if task.name in last else task.exported}.ckpt")
        for task in METHODS[method]
    }
    eager = {task: _eager(task, state) for task, state in states.items()}
    # Tracing ends by halving the weights in place, so it gets networks of its own.
    traces = {task.name: _traced(task, _eager(task, state)) for task, state in states.items()}
    manifest = {
        "format_version": MODEL_VERSION,
        "tumorsynth_version": __version__,
        "method": method,
        "contrasts": CONTRASTS,
        "normalization": NORMALIZATION,
        "training_data": {"with_images": sum(case.has_images for case in cases), "label_maps": len(cases)},
        "networks": {
            task.name: {"sha256": hashlib.sha256(traces[task.name]).hexdigest()}
            | {key: state[key] for key in ("width", "without", "step", "seconds")}
            for task, state in states.items()
        },
    }
    if method == "volumetric":
        # Networks in checkpoints of format 1 learned without these.
        leans, responds = (states[task]["format_version"] > 1 for task in (ShapeTask, PaintTask))
        manifest |= _population(cases) | {"lean": (LEAN, _NECROSIS_LEAN) if leans else (0, 0), "response": responds}
    with atomic(out) as staged:
        files = {MANIFEST: json.dumps(manifest).encode()} | {f"{name}.pt": trace for name, trace in traces.items()}
        staged.write_bytes(_zipped(files, zipfile.ZIP_DEFLATED))
        model = Model(staged)
        for task, network in eager.items():
            _check(task, network, model)


def _method_of(run: Path) -> str:
    found = [method for method, tasks in METHODS.items() if any((run / task.name).is_dir() for task in tasks)]
    if len(found) != 1:
        raise TumorSynthError(f"{run} holds networks of {' and '.join(found) or 'no method'}; a run has one method.")
    return found[0]


def _eager(task: type[Task], state: dict[str, Any]) -> nn.Module:
    """With its weights rounded to half precision, in which they are stored."""
    network = task.network(Setup(state["width"], tuple(state["without"])))
    network.load_state_dict(state["average"])
    return network.half().float().eval().requires_grad_(False)


def _traced(task: type[Task], network: nn.Module) -> bytes:
    saved = io.BytesIO()
    with quiet_torchscript():
        # Normalization layers assert on sizes, which tracing warns of. `_check` tries other sizes.
        warnings.filterwarnings("ignore", category=torch.jit.TracerWarning)
        torch.jit.save(torch.jit.trace(network, task.trace_inputs(_TRACE_SIZE)).half(), saved)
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
        inputs = task.trace_inputs(size)
        wanted, got = eager(*inputs), loaded(*inputs)
        if got.shape != wanted.shape or not torch.allclose(got, wanted, atol=1e-3, rtol=1e-3):
            raise TumorSynthError(f"The traced {task.name} network differs from the eager one at size {size}.")


def _population(cases: list[Case]) -> dict[str, Any]:
    """The tables from which intensities and random tumors are drawn. They hold no names."""
    imaged = [case.facts for case in cases if case.has_images]
    levels = np.array([[level or [np.nan] * 4 for level in facts["levels"]] for facts in imaged])
    levels = np.where(np.array([facts["present"] for facts in imaged])[:, None] > 0, levels, np.nan)
    if np.isnan(levels).all(0).any():
        raise TumorSynthError("The training data must show each of the three regions in each of the four contrasts.")
    traits = np.array([host_traits(facts["spreads"], facts["noise"]) for facts in imaged])
    levels, traits = (np.where(np.isnan(x), np.nanmedian(x, axis=0), x) for x in (levels, traits))
    _, core, necrosis = np.array([facts["foci"][0]["radii"] for facts in imaged]).T ** 3
    black = {
        name: np.median([facts["black_levels"][name] for facts in imaged if name in facts["black_levels"]])
        for name in CONTRASTS
    }
    return {
        "noise": "tabled",
        "intensities": {
            "levels": levels.round(3).tolist(),
            "jitter": _LEVEL_JITTER,
            "limits": _level_limits(levels).round(3).tolist(),
            "traits": traits.round(3).tolist(),
            "enhancing_share": ((core - necrosis) / np.maximum(core, 1)).round(3).tolist(),
        },
        # Training data that was z-scored has lost its zero.
        "black_levels": {name: round(min(float(black[name]), _TYPICAL_BLACK[name]), 3) for name in CONTRASTS},
        "sampler": {
            "foci": [np.round([focus["radii"] for focus in case.facts["foci"]], 1).tolist() for case in cases],
            "prominence": _RANDOM_PROMINENCE,
            "room": _RANDOM_ROOM,
            "places": np.round([facts["place"] for facts in imaged], 2).tolist(),
        },
    }


def _level_limits(levels: np.ndarray) -> np.ndarray:
    """The patients' range. Only what makes a tumor show has a higher floor, as a user who places one expects it to."""
    limits: np.ndarray = np.percentile(levels, [1, 99], axis=0)
    for label, contrast in ((EDEMA, "flair"), (EDEMA, "t2"), (ENHANCING, "t1c")):
        region, channel = label - 1, CONTRASTS.index(contrast)
        limits[0, region, channel] = np.percentile(levels[:, region, channel], 20)
    return limits
