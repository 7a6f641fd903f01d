"""Typical radii for each kind of tumor."""

from typing import NamedTuple

from TumorSynthLib.domain.tumor import GLIOBLASTOMA_RADII, fitting_kinds

from ..translation import tr as _


class Preset(NamedTuple):
    radii: tuple[float, ...]
    kind: str


def presets() -> dict[str, Preset]:
    """By title. The first of each kind is its typical one."""
    return {
        _("Glioblastoma"): Preset(GLIOBLASTOMA_RADII, "ring"),
        _("Cystic"): Preset((25, 19, 16.5), "cystic"),
        _("Solid"): Preset((22, 13, 0), "solid"),
        _("Non-enhancing"): Preset((24, 17, 17), "non-enhancing"),
        _("Small lesion"): Preset((10, 6, 3), "ring"),
    }


def radiiFor(kind: str | None, radii: tuple[float, ...]) -> tuple[float, ...]:
    """The same, if the kind fits them. Else the necrosis takes its typical share, and so does a missing core."""
    if kind is None or kind in fitting_kinds(radii):
        return radii
    outer, core, necrosis = next(preset.radii for preset in presets().values() if preset.kind == kind)
    radius = radii[1] or radii[0] * core / outer
    return radii[0], radius, radius * (necrosis / core)
