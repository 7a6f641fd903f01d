"""The experiment's settings, its experiment.json and its figures.json."""

import hashlib
import json
from dataclasses import dataclass

from TumorSynthLib.files.records import Versioned
from TumorSynthLib.models.manifest import TrainingData


def digest(*values: object) -> str:
    """Names a folder after the plain values that its content depends on."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Training:
    """The same for every arm."""

    steps: int
    width: int
    batch_size: int


@dataclass(frozen=True)
class Mixing:
    """How an arm with patients learns from the synthetic cases in healthy heads.

    pretraining: the share of the steps that come first, and see those cases alone.
    synthetic_share: their share of the patches after that.
    """

    pretraining: float
    synthetic_share: float


@dataclass(frozen=True, kw_only=True)
class ExperimentRecord(Versioned):
    """All that the runs in one folder must share. patients: the cases of each split."""

    format_version: int = 2
    patients: dict[str, list[str]]

    free_to_change = ()


@dataclass(frozen=True)
class Generator(TrainingData):
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Facts:
    """hosts: how many healthy heads gave cases. patients, added: how many real and added cases each arm has."""

    training: Training
    mixing: Mixing
    hosts: int
    patients: dict[str, int]
    added: dict[str, int]
    generators: dict[str, Generator]


@dataclass(frozen=True)
class ArmFigures:
    """
    scores: by metric, and then by region.
    gain: over `baseline` in the seeds that both have, with the two ends of its interval.
    """

    scores: dict[str, dict[str, float]]
    mean_dice: float
    by_seed: list[float]
    baseline: str | None
    gain: list[float] | None


@dataclass(frozen=True)
class GroupFigures:
    """lacking: how many of the patients do not have each region."""

    patients: int
    lacking: dict[str, int]
    arms: dict[str, ArmFigures]


@dataclass(frozen=True, kw_only=True)
class Figures(Facts):
    results: dict[str, GroupFigures]
