"""What the user asks for: three concentric circles and a seed."""

import math
import operator
from dataclasses import dataclass

from .errors import TumorSynthError

MIN_RADIUS_MM = 2.0
MAX_RADIUS_MM = 50.0
MAX_PROMINENCE = 3.0
MAX_MASS_EFFECT = 2.0

PRESETS = {
    "glioblastoma": (28.0, 19.0, 12.0),
    "low-grade": (24.0, 0.0, 0.0),
    "small lesion": (10.0, 6.0, 3.0),
}


@dataclass(frozen=True)
class Tumor:
    """One focus. Each region gets the volume of the ball of its radius.

    center: RAS millimeters.
    radii: whole tumor, core and necrosis, in millimeters.
    seed: chooses the shape, the intensities and the texture.
    prominence: scales how far the tumor's intensities lie from normal tissue; 1 is as in patients.
    """

    center: tuple[float, float, float]
    radii: tuple[float, float, float]
    seed: int = 0
    prominence: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "center", _three_numbers("center", self.center))
        object.__setattr__(self, "radii", _three_numbers("radii", self.radii))
        object.__setattr__(self, "seed", checked_seed(self.seed))
        object.__setattr__(self, "prominence", checked_factor("prominence", self.prominence, MAX_PROMINENCE))
        outer, core, necrosis = self.radii
        given = f"got {outer:g}, {core:g}, {necrosis:g}"
        if min(self.radii) < 0:
            raise TumorSynthError(f"Radii cannot be negative; {given}.")
        if not outer >= core >= necrosis:
            raise TumorSynthError(f"Radii must be in the order outer >= core >= necrosis; {given}.")
        if outer < MIN_RADIUS_MM:
            raise TumorSynthError(f"The outer radius must be at least {MIN_RADIUS_MM:g} mm; {given}.")
        if outer > MAX_RADIUS_MM:
            raise TumorSynthError(f"An outer radius over {MAX_RADIUS_MM:g} mm is too large for a brain; {given}.")


def ball_volume_mm3(radius_mm: float) -> float:
    return 4 / 3 * math.pi * radius_mm**3


def ball_radius_mm(volume_mm3: float) -> float:
    return float((volume_mm3 / ball_volume_mm3(1)) ** (1 / 3))


def checked_seed(seed: int) -> int:
    if not hasattr(seed, "__index__") or seed < 0:
        raise TumorSynthError(f"The seed must be a whole number, 0 or more; got {seed!r}.")
    return operator.index(seed)


def checked_factor(name: str, value: float, maximum: float) -> float:
    if not 0 <= value <= maximum:
        raise TumorSynthError(f"The {name} must lie between 0 and {maximum:g}; got {value:g}.")
    return float(value)


def _three_numbers(name: str, values: tuple[float, ...]) -> tuple[float, ...]:
    try:
        numbers = tuple(float(value) for value in values)
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) != 3 or not all(map(math.isfinite, numbers)):
        raise TumorSynthError(f"The {name} must be three finite numbers in millimeters; got {values!r}.")
    return numbers
