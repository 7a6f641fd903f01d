"""What a cache knows of each case, besides its arrays."""

from dataclasses import dataclass

from TumorSynthLib.domain.versions import NORMALIZATION
from TumorSynthLib.files.records import Versioned


@dataclass(frozen=True, kw_only=True)
class Header(Versioned):
    """affines: of each array, by its name."""

    format_version: int = 1
    normalization: str = NORMALIZATION
    affines: dict[str, list[list[float]]]


@dataclass(frozen=True)
class Focus:
    center: list[float]
    radii: list[float]


@dataclass(frozen=True)
class TumorFacts:
    """foci: largest first."""

    name: str
    patient: str
    foci: list[Focus]


@dataclass(frozen=True)
class ScanMeasures:
    """
    present, noise: see the engine's `Anatomy`.
    levels: each region's median in each contrast; None for a region that is too small.
    black_levels, spreads: by contrast; see the engine's `IntensityScale`.
    place: of the main focus, in `BrainFrame` coordinates.
    twice_midline, share_across_midline: see `Mirror`.
    """

    present: list[float]
    noise: list[float]
    levels: list[list[float] | None]
    black_levels: dict[str, float]
    spreads: dict[str, float]
    place: list[float]
    twice_midline: int
    share_across_midline: float
