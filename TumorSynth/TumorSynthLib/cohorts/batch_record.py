"""A data set's settings, and its batch.json."""

import re
from dataclasses import dataclass
from typing import ClassVar

from ..domain.cohort import Cohort
from ..domain.errors import TumorSynthError
from ..domain.labels import DEFAULT_SCHEME
from ..domain.regions import SPACES
from ..domain.tumor import MAX_MASS_EFFECT, Tumor, checked_choices, checked_factor, checked_seed
from ..files.records import Versioned
from .key import Alias
from .layouts import LAYOUTS


@dataclass(frozen=True, kw_only=True)
class BatchSettings(Cohort):
    """
    space: one of SPACES. truth: whether `Result.truth` is written too.
    label_scheme: of the hosts' own labels, where their files do not tell it.
    """

    seed: int = 0
    layout: str = "brats"
    space: str = "native"
    truth: bool = False
    mass_effect: float = 1.0
    fill_missing: bool = False
    label_scheme: str | None = None
    out_label_scheme: str = DEFAULT_SCHEME

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "seed", checked_seed(self.seed))
        object.__setattr__(self, "mass_effect", checked_factor("mass effect", self.mass_effect, MAX_MASS_EFFECT))
        checked_choices("space", self.space, SPACES)
        if self.layout not in LAYOUTS:
            raise TumorSynthError(f"Unknown layout {self.layout!r}; choose from {', '.join(LAYOUTS)}.")


@dataclass(frozen=True, order=True)
class CaseId:
    """Synthetic cases and real ones are numbered apart."""

    real: bool
    number: int

    PATTERN: ClassVar[str] = r"(?:Synthetic|Real)-\d+"

    @classmethod
    def named(cls, name: str) -> "CaseId":
        return cls(name.startswith("Real"), int(name.partition("-")[2]))

    @property
    def name(self) -> str:
        return f"{'Real' if self.real else 'Synthetic'}-{self.number:05d}"


@dataclass(frozen=True)
class CaseRecord:
    """A case of a table. `host` is empty if the hosts take turns."""

    host: str
    tumors: list[Tumor]
    mass_effect: float | None = None
    name: str | None = None


@dataclass(frozen=True)
class HostRecord:
    patient: str
    checksum: str


@dataclass(frozen=True, kw_only=True)
class BatchRecord(BatchSettings, Versioned):
    """All that the cases depend on. The count is not among it, so a set can be extended.

    hosts: as the set calls them, in the order of their turns.
    scans: of those hosts that have a case. A set of format 1 did not note them, nor its `label_scheme`.
    real, channels: the real patients' scans, and their contrasts in order.
    skull_kept: whether contrasts keep their skulls beside others that have none, as in a set begun in format 1.
    by_name: whether the set calls hosts and patients by their folders' names, as one begun in format 1 does.
    """

    format_version: int = 2
    model: str
    hosts: list[str]
    scans: dict[str, HostRecord] | None = None
    tumors: list[CaseRecord]
    real: tuple[HostRecord, ...] = ()
    channels: tuple[str, ...] = ()
    by_name: bool = True
    skull_kept: bool = True

    # A host or a row may be mended until it has a case on disk, so `Batch` compares these case by case.
    free_to_change = ("format_version", "label_scheme", "hosts", "scans", "tumors", "real", "by_name")


def alias_by_name(name: str) -> Alias:
    """As format 1 told patients apart."""
    match = re.search(r"(sub-[a-zA-Z0-9]+)|(BraTS-[A-Z]+-\d{5})-\d{3}", name)
    return Alias(name, match[1] or match[2] if match else name)
