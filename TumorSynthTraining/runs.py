"""A run: the networks of one method, trained in turn into one folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from TumorSynthLib.compute.devices import choose_device
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.models.catalog import DEFAULT_MODEL, METHODS
from TumorSynthLib.models.manifest import Setup
from TumorSynthLib.models.model_file import Model

from .checkpoints import BEST, LAST, Checkpoint, Origin, load_checkpoint, save_checkpoint
from .data.cache import open_split
from .distributed import joined
from .loop import Schedule, train
from .methods import RETIRED, TASKS
from .presets import ABLATIONS, CROPS, DEPARTURES, PRESETS, VGG_16, TaskSetup
from .tasks.imitation import IMITATIONS
from .tasks.task import Task

_OPTIONS = {"width": "--width", "without": "--without", "departures": "--with", "crop": "--crop", "slices": "--slices"}


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user asked for. What is None comes from the model to `start` from, or else from the presets."""

    method: str | None = None
    network: str | None = None
    start: str | None = None
    imitate: bool = False
    width: int | None = None
    without: list[str] | None = None
    departures: list[str] | None = None
    crop: int | None = None
    slices: int | None = None
    content_weights: str = VGG_16
    device: str | None = None


def train_run(cache: Path, out: Path, choices: Choices, schedule: Schedule) -> None:
    """`schedule.minutes` are for all the networks together."""
    model = None if choices.start is None else Model(choices.start)
    method = choices.method or (model.method if model else DEFAULT_MODEL)
    if method in RETIRED:
        raise TumorSynthError(f"A {method} model cannot be trained further; start from {DEFAULT_MODEL} instead.")
    if model and model.method != method:
        raise TumorSynthError(f"{choices.start} is a {model.method} model, and cannot start a {method} run.")
    _check(method, choices)
    shares = {kind: share for kind, share in TASKS[method].items() if choices.network in (None, kind.name)}
    setups = {kind: _setup(kind.name, out, choices, model) for kind in shares}
    cases, held_out = (open_split(cache, split) for split in ("train", "val"))
    torch.backends.cudnn.benchmark = True  # Every step has the same sizes.
    with joined(choose_device(choices.device)) as device:
        tasks = []
        for kind, setup in setups.items():  # All are built first, so that none fails after hours of the others.
            torch.manual_seed(schedule.seed)
            whole = TaskSetup(**vars(setup), content_weights=choices.content_weights)
            tasks.append(
                IMITATIONS[kind.name](device, whole, model) if model and choices.imitate else kind(device, whole)
            )
        if model:
            # Networks that are not trained get their checkpoints too, so that the run can be exported.
            starts = {
                kind: _start(kind, setups.get(kind), model, anew=choices.imitate and kind in setups)
                for kind in TASKS[method]
                if not (out / kind.name / LAST).exists()
            }
            for kind, checkpoint in starts.items():
                for name in (BEST, LAST):
                    save_checkpoint(out / kind.name / name, checkpoint)
        for task, share in zip(tasks, shares.values(), strict=True):
            minutes = schedule.minutes * share / sum(shares.values())
            train(task, cases, held_out, out / task.name, replace(schedule, minutes=minutes))


def _check(method: str, choices: Choices) -> None:
    networks = METHODS[method].networks
    if choices.network not in (None, *networks):
        raise TumorSynthError(f"The {method} method has no {choices.network} network.")
    if choices.imitate and not (choices.start and choices.network in IMITATIONS):
        raise TumorSynthError(f"--imitate needs --from, and --network {' or '.join(IMITATIONS)}.")
    for option, table in (("without", ABLATIONS), ("departures", DEPARTURES)):
        if foreign := set(getattr(choices, option) or ()) - {part for name in networks for part in table.get(name, ())}:
            raise TumorSynthError(f"{_OPTIONS[option]} {min(foreign)} does not apply to the {method} method.")
    if set(choices.without or ()) == set(ABLATIONS["inpaint"]):
        raise TumorSynthError("G_inpaint needs at least one of its three losses.")
    if (choices.crop or choices.slices) and networks[0] not in CROPS:
        raise TumorSynthError(f"--crop and --slices do not apply to the {method} method, which is 3D.")
    if choices.crop and choices.crop not in CROPS[networks[0]]:
        raise TumorSynthError(f"The {method} method takes a --crop of {' or '.join(map(str, CROPS[networks[0]]))}.")


def _setup(name: str, out: Path, choices: Choices, model: Model | None) -> Setup:
    """One network's. If its training has begun, it must be the same as then."""
    given: dict[str, Any] = {key: value for key in _OPTIONS if (value := getattr(choices, key)) is not None}
    for option, table in (("without", ABLATIONS), ("departures", DEPARTURES)):
        if option in given:
            given[option] = tuple(sorted(set(given[option]) & set(table.get(name, ()))))
    default = model.manifest.networks[name].plain() if model else PRESETS[name]
    if not (path := out / name / LAST).exists():
        return replace(default, **given)
    earlier = load_checkpoint(path)
    if earlier.retired:
        raise TumorSynthError(
            f"{path} holds a {earlier.retired} network, which can only be exported; give a new --out."
        )
    if model and (earlier.origin is None or earlier.origin.sha256 != model.checksum):
        raise TumorSynthError(f"{path} did not start from {choices.start}; give a new --out.")
    setup = replace(replace(default, slices=earlier.setup.slices, printed=earlier.setup.printed), **given)
    for key, option in _OPTIONS.items():
        if (value := getattr(earlier.setup, key)) != getattr(setup, key):
            words = " ".join(value) if isinstance(value, tuple) else value
            began = f"{option} {words}" if words else f"no {option}"
            raise TumorSynthError(f"{path} was begun with {began}; give the same, or a new --out.")
    return setup


def _start(kind: type[Task], setup: Setup | None, model: Model, anew: bool) -> Checkpoint:
    """With the model's weights, unless the network starts `anew`."""
    entry = model.manifest.networks[kind.name]
    setup = setup or entry.plain()
    weights, known = kind.network(setup).state_dict(), {} if anew else model.weights(kind.name)
    if any(name not in weights or weights[name].shape != weight.shape for name, weight in known.items()):
        raise TumorSynthError(f"The {kind.name} network of {model.name} has other layers than these options give.")
    origin = Origin(model.checksum, 0, 0) if anew else Origin(model.checksum, entry.step, entry.seconds)
    return Checkpoint(setup=setup, average=weights | known, origin=origin)
