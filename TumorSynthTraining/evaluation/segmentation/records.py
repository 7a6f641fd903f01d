"""The experiment's experiment.json and figures.json."""

from dataclasses import dataclass

from TumorSynthLib.files.records import Versioned
from TumorSynthLib.models.manifest import TrainingData


@dataclass(frozen=True)
class Training:
    """The same for every arm."""

    steps: int
    width: int
    batch_size: int


@dataclass(frozen=True, kw_only=True)
class ExperimentRecord(Training, Versioned):
    """All that the runs in one folder must share. patients: the cases of each split. tests: those of each folder."""

    format_version: int = 2
    label_scheme: str | None = None
    patients: dict[str, list[str]]
    tests: list[tuple[str, list[str]]]

    free_to_change = ()


@dataclass(frozen=True)
class Generator(TrainingData):
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Facts(Training):
    """How many patients and hosts each group has, and how many cases each arm."""

    patients: dict[str, int]
    hosts: dict[str, int]
    cases: dict[str, int]
    generators: dict[str, Generator]


@dataclass(frozen=True)
class ArmFigures:
    """scores: by metric, and then by region. gain: over `baseline`, with the two ends of its interval."""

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
