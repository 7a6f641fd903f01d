"""The figures.json of `evaluate realism`."""

from dataclasses import dataclass

from .measures.signs import Quartiles

Table = dict[str, dict[str, float]]  # By column, and then by row.


@dataclass(frozen=True)
class Count:
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count} of {self.of}"


@dataclass(frozen=True)
class FidFigures:
    slices: int
    training_slices: int
    distances: Table


@dataclass(frozen=True)
class ReadingFigures:
    """cases: of real tumors, and as many synthetic. paired: the hosts whose own tumor is shown too."""

    cases: int
    hosts: int
    paired: int


@dataclass(frozen=True)
class SignFigures:
    signs: dict[str, Quartiles]
    impossible: dict[str, Count]


@dataclass(frozen=True)
class HostFigures(SignFigures):
    circles: dict[str, float]
    skipped: list[str]


@dataclass(frozen=True, kw_only=True)
class Figures:
    """
    model: its checksum.
    patients: the one-sided ones, whose hemispheres were hosts.
    training_patients: how many of all that were given are in the cache's training split.
    hosts: by folder; `training_signs` are what they are compared with.
    """

    model: str
    seed: int
    patients: int
    training_patients: int
    random_tumors: int
    skipped: list[str]
    whole_pictures: dict[str, float]
    reading: ReadingFigures
    circles: dict[str, float]
    shape: Table
    copying: Table
    periodicity: Table
    seam: Table
    estimated_contrasts: Table
    hosts: dict[str, HostFigures]
    training_signs: SignFigures | None = None
    fid: FidFigures | None = None
    anatomy: dict[str, float] | None = None
    mass_effect: dict[str, float] | None = None
