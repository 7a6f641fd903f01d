"""tumor.json: all that is needed, with the scan, to make a result again. Importing this loads no torch."""

from dataclasses import dataclass

from ..domain.labels import DEFAULT_SCHEME
from ..domain.tumor import Tumor
from ..domain.versions import __version__
from .records import Versioned


@dataclass(frozen=True)
class ModelIdentity:
    """The name is for people. Only the checksum is ever used to find a model."""

    name: str
    sha256: str


@dataclass(frozen=True)
class LabelMapStyle:
    seed: int = 0
    prominence: float = 1.0
    scheme: str | None = None
    kind: str | None = None


@dataclass(frozen=True)
class GrowthStep:
    step: int
    steps: int


@dataclass(frozen=True)
class RegionVolumes:
    whole: float
    core: float
    necrosis: float


@dataclass(frozen=True, kw_only=True)
class Lesion:
    """One focus that was added, as it came out.

    region: the one that its center lies in.
    contrast: by how much its median exceeds that of the brain around it, where from CSF to the brain's median is 1.
        On T1c it is the median of the enhancing part, if there is one.
    """

    center: tuple[float, ...]
    kind: str | None
    region: str
    prominence: float
    volumes_ml: RegionVolumes
    contrast: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a result was made: from `tumors`, from a `label_map`, or `augmented` by a method that redraws a scan."""

    model: ModelIdentity | None = None
    tumors: tuple[Tumor, ...] | None = None
    label_map: LabelMapStyle | None = None
    augmented: str | None = None
    growth: GrowthStep | None = None
    one_slice: bool | None = None
    mass_effect: float = 0.0
    device: str | None = None
    precision: str | None = None


@dataclass(frozen=True, kw_only=True)
class TumorRecord(Recipe, Versioned):
    """`case`, `name`, `host`, `patient` and `seed` are of a data set.

    estimate_seed: what `fill_missing` was given, if the model draws its estimates.
    host_label_scheme: present if the host had a tumor of its own.
    to_host: the affine from the result's RAS to that of the host's files, if it lies in another space.
    files: of a single result, the checksum of each file beside the record.
    """

    format_version: int = 2
    tumorsynth_version: str = __version__
    synthetic: bool = True
    contrasts: tuple[str, ...]
    estimated_contrasts: tuple[str, ...]
    estimate_seed: int | None = None
    volumes_ml: RegionVolumes
    lesions: tuple[Lesion, ...] | None = None
    to_host: list[list[float]] | None = None
    label_scheme: str = DEFAULT_SCHEME
    host_label_scheme: str | None = None
    files: dict[str, str] | None = None
    case: str | None = None
    name: str | None = None
    host: str | None = None
    patient: str | None = None
    seed: int | None = None
