"""Which training patient's style a tumor takes."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ...compute.randomness import stream
from ...domain.tumor import MIN_RADIUS_MM, Tumor, fitting_kinds
from ...models.manifest import Population
from ...models.styles import Style

# Tumors are alike if their `_proportions` differ by about this much.
_ALIKE = (0.14, 0.3, 0.6)
_OTHER_KIND = 1e3  # A patient of another kind serves only in a model that has none of this one.


def kind_for(styles: Sequence[Style], radii_mm: tuple[float, ...], seed: int) -> str:
    """One that fits the radii, as often as the patients with like radii have it."""
    kinds = fitting_kinds(radii_mm)
    kind = styles[style_row(styles, radii_mm, seed, kinds)].kind
    return kind if kind in kinds else kinds[0]


def style_row(styles: Sequence[Style], radii_mm: tuple[float, ...], seed: int, kinds: Collection[str | None]) -> int:
    """A patient with one of the kinds, and with like radii."""
    unlike = (_proportions(np.array([style.radii for style in styles])) - _proportions(np.array(radii_mm))) / _ALIKE
    other = np.array([style.kind not in kinds for style in styles])
    # The Gumbel trick keeps a seed's choice steady while the circles change a little.
    return int(np.argmax(stream(seed, "style").gumbel(size=len(styles)) - (unlike**2).sum(1) / 2 - _OTHER_KIND * other))


def radii_of_kind(population: Population, kind: str) -> list[list[float]]:
    """The radii of each patient of that kind, or of all if there is none."""
    styles = [style for style in population.styles if style.kind == kind] or population.styles
    return [list(style.radii) for style in styles]


def as_kind(tumor: Tumor, kind: str) -> Tumor:
    """With the least change to its inner radii that makes them fit."""
    outer, core, necrosis = tumor.radii
    if kind in fitting_kinds(tumor.radii):
        return replace(tumor, kind=kind)
    if kind == "non-enhancing":
        return replace(tumor, radii=(outer, core, core), kind=kind)
    core = max(core, MIN_RADIUS_MM)
    least, most = (0, math.floor(5 * core) / 10) if kind == "solid" else (0.1, round(core - 0.1, 1))
    return replace(tumor, radii=(outer, core, min(max(necrosis, least), most)), kind=kind)


def _proportions(radii_mm: np.ndarray) -> np.ndarray:
    """The root of the share of the core that enhances, the core's radius over the outer one, and its log."""
    outer, core, necrosis = radii_mm.T
    enhancing = (core**3 - necrosis**3) / np.maximum(core**3, 1e-6)
    return np.stack([np.sqrt(enhancing), core / outer, np.log(core + 4)], -1)
