"""What is asked of random tumors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from .errors import TumorSynthError
from .regions import REGIONS
from .tumor import (
    MAX_PROMINENCE,
    MAX_RADIUS_MM,
    MAX_TUMORS,
    MIN_RADIUS_MM,
    Tumor,
    ball_volume_mm3,
    checked_choices,
    checked_kinds,
)

VOLUMES_ML = (math.ceil(ball_volume_mm3(MIN_RADIUS_MM) / 10) / 100, math.floor(ball_volume_mm3(MAX_RADIUS_MM) / 1000))


@dataclass(frozen=True, kw_only=True)
class Cohort:
    """What is left out varies as in the training patients.

    kind, region: one of KINDS or REGIONS, or several that are equally likely.
    volume: the least and the most whole tumor of each focus, in mL.
    radii: of each focus, in place of a volume.
    foci: how many. It is one if any of the above is given.
    prominence: a value, or a range.
    """

    kind: tuple[str, ...] = ()
    region: tuple[str, ...] = ()
    volume: tuple[float, float] | None = None
    radii: tuple[float, ...] | None = None
    foci: int | None = None
    prominence: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", checked_kinds(self.kind))
        object.__setattr__(self, "region", checked_choices("region", self.region, REGIONS))
        object.__setattr__(self, "volume", _checked_range("volume in mL", self.volume, VOLUMES_ML))
        object.__setattr__(self, "prominence", _checked_range("prominence", self.prominence, (0, MAX_PROMINENCE)))
        if self.foci is not None:
            if self.foci not in range(1, MAX_TUMORS + 1):
                raise TumorSynthError(f"The number of foci must be 1 to {MAX_TUMORS}; got {self.foci!r}.")
            object.__setattr__(self, "foci", int(self.foci))
        if self.radii is not None:
            if self.volume:
                raise TumorSynthError("Give a volume or radii, not both.")
            for kind in self.kind or (None,):
                object.__setattr__(self, "radii", Tumor((0, 0, 0), self.radii, kind=kind).radii)

    @property
    def sets_circles(self) -> bool:
        return bool(self.kind or self.region or self.volume or self.radii or self.foci)


def cohort_options(source: object) -> dict[str, Any]:
    """The fields of a `Cohort`, from anything that has them."""
    return {field.name: getattr(source, field.name) for field in fields(Cohort)}


def _checked_range(name: str, given: float | Iterable[float] | None, limits: tuple[float, float]) -> Any:
    if given is None:
        return None
    values = [*given] if isinstance(given, Iterable) else [given]
    numbers = [float(value) for value in values if isinstance(value, Real)]
    if not (1 <= len(numbers) == len(values) <= 2 and limits[0] <= numbers[0] <= numbers[-1] <= limits[1]):
        raise TumorSynthError(
            f"The {name} must lie between {limits[0]:g} and {limits[1]:g}, as one value or from the lesser to the "
            f"greater; got {' '.join(map(str, values))}."
        )
    return numbers[0], numbers[-1]
