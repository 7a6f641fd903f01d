"""A data set's settings, and its batch.json."""

from dataclasses import dataclass

from ..domain.errors import TumorSynthError
from ..domain.labels import DEFAULT_SCHEME
from ..domain.tumor import MAX_MASS_EFFECT, checked_factor, checked_seed
from ..files.records import Versioned
from .layouts import LAYOUTS
from .tumor_table import ListedCase


@dataclass(frozen=True, kw_only=True)
class BatchSettings:
    """label_scheme: of the hosts' own labels, where their file names do not tell it."""

    seed: int = 0
    layout: str = "brats"
    mass_effect: float = 1.0
    fill_missing: bool = False
    label_scheme: str | None = None
    out_label_scheme: str = DEFAULT_SCHEME

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", checked_seed(self.seed))
        object.__setattr__(self, "mass_effect", checked_factor("mass effect", self.mass_effect, MAX_MASS_EFFECT))
        if self.layout not in LAYOUTS:
            raise TumorSynthError(f"Unknown layout {self.layout!r}; choose from {', '.join(LAYOUTS)}.")


@dataclass(frozen=True, kw_only=True)
class BatchRecord(BatchSettings, Versioned):
    """All that the cases depend on. The count is not among it, so a set can be extended."""

    format_version: int = 1
    model: str
    hosts: list[str]
    tumors: list[ListedCase]

    free_to_change = ("format_version", "label_scheme")
