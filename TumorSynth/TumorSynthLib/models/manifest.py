"""What a model file says of itself. It holds summary numbers of the training patients, and no names."""

from dataclasses import dataclass, fields, replace
from typing import Any

from ..domain.contrasts import CONTRASTS
from ..domain.errors import TumorSynthError
from ..domain.versions import NORMALIZATION, __version__
from ..files.records import Versioned, as_record
from .catalog import METHODS
from .scanner_table import ScannerTable
from .styles import Style

MANIFEST_NAME, ATLAS_NAME = "manifest.json", "atlas"
WHOLE_SLICE = 256


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a network is built and trained from.

    without: the published parts that are left out. departures: the unpublished ones that are added.
    crop: the side, in pixels, of the squares that a 2D network learns from.
    slices: how many it learns from, if not all.
    printed: for the paper method, the layers as the paper prints them, and not as the authors' code has them.
    """

    width: int
    without: tuple[str, ...] = ()
    departures: tuple[str, ...] = ()
    crop: int = WHOLE_SLICE
    slices: int | None = None
    printed: bool = False

    def plain(self) -> "Setup":
        """Without the fields that a subclass adds."""
        return Setup(**{field.name: getattr(self, field.name) for field in fields(Setup)})


@dataclass(frozen=True, kw_only=True)
class NetworkEntry(Setup):
    """`step` and `seconds` include those of the model that training `started_from`, which is a checksum."""

    sha256: str
    step: int
    seconds: float
    started_from: str | None = None


@dataclass(frozen=True)
class TrainingData:
    with_images: int
    label_maps: int


@dataclass(frozen=True)
class LevelTable:
    """A row for each training patient.

    levels: (patient, region, contrast), each region's median intensity.
    traits: (patient, contrast, 2), see `host_traits`.
    enhancing_share: of the core.
    jitter: how far a drawn row is moved, in the patients' SDs.
    limits: (2, region, contrast), the lowest and highest levels that are drawn.
    """

    levels: list[list[list[float]]]
    traits: list[list[list[float]]]
    enhancing_share: list[float]
    jitter: float
    limits: list[list[list[float]]]


@dataclass(frozen=True)
class SamplerTable:
    """
    foci: for each patient, the three radii of each focus, largest first.
    places: where the main focus of each lay, in `BrainFrame` coordinates.
    room: the open ground around a center, as a share of the most that the hemisphere offers, at least.
        With less, the skull flattens a large tumor, and its seeds come out alike.
    core_room: the same for the core, which could else not keep to its circle.
    prominence: a range. Levels are never drawn very faint, but a segmenter must meet faint tumors.
    """

    foci: list[list[list[float]]]
    places: list[list[float]]
    room: float
    prominence: tuple[float, float]
    core_room: float = 0.0


@dataclass(frozen=True)
class Population:
    """What the volumetric method draws from.

    black_levels: where no signal lies in each contrast's normalized units.
    styles: one for each row of `intensities`.
    lean: for volumetric-0.3, the SDs of the slopes that draw the core, and the necrosis within it, to one side.
    """

    intensities: LevelTable
    sampler: SamplerTable
    black_levels: dict[str, float]
    styles: tuple[Style, ...] = ()
    lean: tuple[float, float] = (0, 0)
    scanners: ScannerTable | None = None


@dataclass(frozen=True, kw_only=True)
class Manifest(Versioned):
    format_version: int = 3
    tumorsynth_version: str = __version__
    method: str
    contrasts: tuple[str, ...] = CONTRASTS
    normalization: str = NORMALIZATION
    training_data: TrainingData
    networks: dict[str, NetworkEntry]
    population: Population | None = None


def read_manifest(values: dict[str, Any], source: object) -> Manifest:
    """Of any format that a release has written."""
    earlier = values["format_version"] < 3
    if earlier and values["method"] == "volumetric":
        if not values.get("response"):
            raise TumorSynthError(f"The model {source} was trained before release 0.3; install 0.3.0 to use it.")
        values = values | {"population": values, "method": "volumetric-0.3"}
    manifest = as_record(values, Manifest, source)
    if manifest.normalization != NORMALIZATION or manifest.method not in METHODS:
        raise TumorSynthError(f"The model {source} needs a newer TumorSynth.")
    if earlier and manifest.method == "paper":
        return replace(manifest, networks={name: replace(n, printed=True) for name, n in manifest.networks.items()})
    return manifest
