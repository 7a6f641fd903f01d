"""What the user asks for: three concentric circles and a seed."""

import math
import operator
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from .errors import TumorSynthError

MIN_RADIUS_MM = 2.0
MAX_RADIUS_MM = 50.0
MAX_PROMINENCE = 3.0
MAX_MASS_EFFECT = 2.0
MAX_TUMORS = 32

# What each kind of tumor needs of its radii. The core outside the necrosis always enhances.
KINDS = {
    "ring": "a necrosis radius above 0 and below the core's",
    "cystic": "a necrosis radius above 0 and below the core's",
    "solid": "a core, and a necrosis radius of at most half the core's",
    "non-enhancing": "a necrosis radius equal to the core's",
}

GLIOBLASTOMA_RADII = (28.0, 19.0, 12.0)


@dataclass(frozen=True)
class Tumor:
    """One focus. Each region gets the volume of the ball of its radius.

    center: RAS millimeters.
    radii: whole tumor, core and necrosis, in millimeters.
    seed: chooses the shape, the intensities and the texture.
    prominence: scales how far the tumor's intensities lie from normal tissue; 1 is as in patients.
    kind: one of KINDS. Without it the seed picks one that fits the radii.
    """

    center: tuple[float, ...]
    radii: tuple[float, ...]
    seed: int = 0
    prominence: float = 1.0
    kind: str | None = None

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
        check_kind(self.kind, self.radii)


def fitting_kinds(radii_mm: tuple[float, ...]) -> list[str]:
    _, core, necrosis = radii_mm
    fits = (0 < necrosis < core, 0 < necrosis < core, core > 0 and necrosis <= core / 2, necrosis == core)
    return [kind for kind, fit in zip(KINDS, fits, strict=True) if fit]


def check_kind(kind: str | None, radii_mm: tuple[float, ...]) -> None:
    if kind is None:
        return
    if checked_kinds([kind])[0] not in (fitting := fitting_kinds(radii_mm)):
        given = ", ".join(f"{radius:.3g}" for radius in radii_mm)
        raise TumorSynthError(f"A {kind} tumor needs {KINDS[kind]}; the radii {given} fit {' or '.join(fitting)}.")


def checked_kinds(kinds: str | Iterable[str] | None) -> tuple[str, ...]:
    return checked_choices("kind of tumor", kinds, KINDS)


def checked_choices(what: str, chosen: str | Iterable[str] | None, known: Collection[str]) -> tuple[str, ...]:
    """One or several, in the order of `known`."""
    given = [chosen] if isinstance(chosen, str) else list(chosen or ())
    if unknown := [name for name in given if name not in known]:
        raise TumorSynthError(f"The {what} must be one of {', '.join(known)}; got {unknown[0]!r}.")
    return tuple(name for name in known if name in given)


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
