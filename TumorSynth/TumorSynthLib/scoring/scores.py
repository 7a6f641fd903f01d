"""All cases' scores, and how they break down by what the lesions are like."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..domain.labels import SCORED_REGIONS
from ..domain.regions import REGIONS
from ..domain.tumor import KINDS
from .measures import CaseScore, LesionScore

_VOLUMES_ML, _PROMINENCES = (1, 5, 20, 50, 100), (0.5, 0.75, 1, 1.25)
_NOT_ADDED = "not recorded"


@dataclass(frozen=True)
class Group:
    """Of lesions. dice: the mean for each region, over those that have it; a missed one counts as 0."""

    name: str
    lesions: int
    detected: int
    dice: dict[str, float]

    @classmethod
    def of(cls, name: str, lesions: Sequence[LesionScore]) -> "Group":
        return cls(name, len(lesions), sum(lesion.detected for lesion in lesions), mean_dice(lesions))


@dataclass(frozen=True)
class Scores:
    cases: list[CaseScore]

    @property
    def lesions(self) -> list[LesionScore]:
        return [lesion for case in self.cases for lesion in case.lesions]

    def headline(self) -> str:
        dice = ", ".join(f"{region} {value:.3f}" for region, value in mean_dice(self.cases).items())
        lesions, false = Group.of("all", self.lesions), sum(len(case.false_positives_ml) for case in self.cases)
        return (
            f"Mean Dice in {len(self.cases)} cases: {dice}. Lesions detected: {lesions.detected} of {lesions.lesions}. "
            f"False positives: {false}."
        )

    def breakdowns(self) -> dict[str, list[Group]]:
        """By volume, kind, region and prominence. The last three are known of added lesions only."""
        volumes, prominences = _ranges(_VOLUMES_ML, " mL"), _ranges(_PROMINENCES, "")
        return {
            "volume": self._by(volumes, lambda each: volumes[np.digitize(each.volume_ml, _VOLUMES_ML)]),
            "kind": self._by(KINDS, lambda each: each.added.kind if each.added else None),
            "region": self._by(REGIONS, lambda each: each.added.region if each.added else None),
            "prominence": self._by(
                prominences,
                lambda each: prominences[np.digitize(each.added.prominence, _PROMINENCES)] if each.added else None,
            ),
        }

    def _by(self, names: Iterable[str], name_of: Callable[[LesionScore], str | None]) -> list[Group]:
        groups: dict[str, list[LesionScore]] = {name: [] for name in (*names, _NOT_ADDED)}
        for lesion in self.lesions:
            groups.setdefault(name_of(lesion) or _NOT_ADDED, []).append(lesion)
        return [Group.of(name, lesions) for name, lesions in groups.items() if lesions]


def mean_dice(scored: Sequence[CaseScore] | Sequence[LesionScore]) -> dict[str, float]:
    values = {region: [each.dice[region] for each in scored if region in each.dice] for region in SCORED_REGIONS}
    return {region: round(float(np.mean(each)), 4) for region, each in values.items() if each}


def _ranges(edges: Sequence[float], unit: str) -> list[str]:
    between = (f"{low:g} to {high:g}{unit}" for low, high in pairwise(edges))
    return [f"under {edges[0]:g}{unit}", *between, f"{edges[-1]:g}{unit} or more"]
