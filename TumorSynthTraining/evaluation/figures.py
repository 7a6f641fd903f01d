"""What `evaluate realism` gathers patient by patient, and the figures.json that it reduces that to."""

from dataclasses import dataclass, field

import numpy as np

from .copying import Likeness

Table = dict[str, dict[str, float]]  # By column, and then by row.


@dataclass
class Sample:
    """The measures of one kind of tumor, an entry for each. See the modules `shapes`, `appearance` and `copying`."""

    shapes: list[dict[str, float]] = field(default_factory=list)
    connected: list[float] = field(default_factory=list)
    dice_of_two_seeds: list[float] = field(default_factory=list)
    texture: list[np.ndarray] = field(default_factory=list)
    periodicity: list[np.ndarray] = field(default_factory=list)
    features: list[np.ndarray] = field(default_factory=list)
    likeness: list[Likeness] = field(default_factory=list)
    nearest: list[np.ndarray] = field(default_factory=list)


@dataclass
class Gathered:
    real: Sample = field(default_factory=Sample)
    synthetic: Sample = field(default_factory=Sample)
    baseline: Sample = field(default_factory=Sample)
    estimation_errors: list[np.ndarray] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FidFigures:
    slices: int
    training_slices: int
    distances: Table


@dataclass(frozen=True, kw_only=True)
class Figures:
    """model: its checksum."""

    model: str
    patients: int
    random_tumors: int
    skipped: list[str]
    shape: Table
    copying: Table
    texture: Table
    periodicity: Table
    classifier: dict[str, float]
    estimated_contrasts: Table
    fid: FidFigures | None = None
    anatomy: Table | None = None
    mass_effect: dict[str, float] | None = None
