"""The tumor's regions, and the numbers that stand for them in each data set."""

import re
from dataclasses import dataclass

import numpy as np

from .errors import TumorSynthError
from .tumor import ball_radius_mm
from .volume import Volume

# The numbers used inside the project. Synthesis makes the first three, which are BraTS 2023's.
NECROSIS, EDEMA, ENHANCING, CAVITY, NON_ENHANCING = 1, 2, 3, 4, 5
LABEL_NAMES = {
    NECROSIS: "Necrosis",
    EDEMA: "Edema",
    ENHANCING: "Enhancing tumor",
    CAVITY: "Resection cavity",
    NON_ENHANCING: "Non-enhancing tumor",
}
NESTED_LABELS = (EDEMA, ENHANCING, NECROSIS)  # Outermost first, as the radii are.
LABEL_COLORS = {EDEMA: (0.30, 0.80, 0.40), ENHANCING: (1.00, 0.82, 0.20), NECROSIS: (0.90, 0.25, 0.25)}
# As Slicer describes a segment, in SNOMED CT.
TERMINOLOGY = {
    label: "Segmentation category and type - DICOM master list~SCT^49755003^Morphologically Altered Structure"
    f"~SCT^{code}~^^~Anatomic codes - DICOM master list~SCT^12738006^Brain~^^"
    for label, code in {
        EDEMA: "79654002^Edema",
        ENHANCING: "86049000^Neoplasm, Primary",
        NECROSIS: "6574001^Necrosis",
    }.items()
}
SCORED_REGIONS = ("whole", "core", "enhancing")

SCHEMES = {
    "brats2015": {1: NECROSIS, 2: EDEMA, 3: NON_ENHANCING, 4: ENHANCING},
    "brats2021": {1: NECROSIS, 2: EDEMA, 4: ENHANCING},
    "brats2023": {1: NECROSIS, 2: EDEMA, 3: ENHANCING},
    "brats2024": {1: NECROSIS, 2: EDEMA, 3: ENHANCING, 4: CAVITY},
    "brats-ped": {1: ENHANCING, 2: NON_ENHANCING, 3: NECROSIS, 4: EDEMA},
    "msd": {1: EDEMA, 2: NECROSIS, 3: ENHANCING},
}
DEFAULT_SCHEME = "brats2023"
OUTLINE = "outline"  # For input only: every marked voxel is tumor, and its regions are not known.
INPUT_SCHEMES = (*SCHEMES, OUTLINE)

_LABEL_WORDS = {
    NON_ENHANCING: "non.?(contrast.?)?enh|^netc?$",
    NECROSIS: "necro|cyst|^(ncr|cc)$",
    EDEMA: "edema|flair|^(ed|snfh)$",
    ENHANCING: "enhanc|^et$",
    CAVITY: "cavity|^rc$",
}


@dataclass(frozen=True, eq=False)
class LabelMap(Volume):
    """Labels in the project's own numbers, which need no scheme. `read_as` is the one that they were decoded from."""

    read_as: str | None = None


def label_named_by(text: str) -> int | None:
    """The region that a segment's name stands for, as in "Peritumoral edema" or "ET"."""
    named = [label for label, words in _LABEL_WORDS.items() if re.search(words, text.strip(), re.IGNORECASE)]
    if NON_ENHANCING in named:  # As in BraTS's "necrotic and non-enhancing" and "non-enhancing FLAIR hyperintensity".
        return next(label for label in (EDEMA, NECROSIS, NON_ENHANCING) if label in named)
    return named[0] if len(named) == 1 else None


def scheme_table(scheme: str) -> dict[int, int]:
    if scheme not in SCHEMES:
        raise TumorSynthError(f"Unknown label scheme {scheme!r}; choose from {', '.join(SCHEMES)}.")
    return SCHEMES[scheme]


def decode_labels(volume: Volume, scheme: str | None, *, guessed: bool = False) -> LabelMap:
    """A label map in `scheme`. Without a name it must be BraTS 2023.

    guessed: the scheme comes from file names, which a plain mask of 0 and 1 may have too.
    """
    if isinstance(volume, LabelMap) and scheme != OUTLINE:
        return volume
    marked = (volume.array != 0) & np.isfinite(volume.array)
    # A scaled NIfTI stores whole numbers only to within rounding.
    values, position = np.unique(volume.array[marked].astype(np.float32).round(2), return_inverse=True)
    used = [value for value in values.tolist() if value]
    if len(used) == 1 and (scheme is None or (guessed and used == [1])):
        raise TumorSynthError(
            f"The label map holds only the value {used[0]:g}, which can be any region or the whole tumor; "
            f"name its label scheme ({', '.join(INPUT_SCHEMES)})."
        )
    scheme = scheme or DEFAULT_SCHEME
    table = {value: EDEMA for value in used if value.is_integer()} if scheme == OUTLINE else scheme_table(scheme)
    if unknown := [f"{value:g}" for value in used if value not in table]:
        raise TumorSynthError(
            f"The label map holds {', '.join(unknown[:5])}, which the {scheme} scheme does not use; "
            f"name its label scheme ({', '.join(SCHEMES)})."
        )
    labels = np.zeros_like(volume.array, dtype=np.uint8)
    labels[marked] = np.array([table.get(value, 0) for value in values.tolist()], np.uint8)[position]
    return LabelMap(labels, volume.affine, scheme, path=volume.path)


def encode_labels(volume: Volume, scheme: str) -> Volume:
    """The inverse of `decode_labels`. Non-enhancing tumor joins necrosis where a scheme has one label for both."""
    codes = {label: value for value, label in scheme_table(scheme).items()}
    codes.setdefault(NON_ENHANCING, codes[NECROSIS])
    highest = int(volume.array.max())
    if highest >= CAVITY and CAVITY not in codes and (volume.array == CAVITY).any():
        raise TumorSynthError(f"The {scheme} scheme has no label for the scan's resection cavity; use brats2024.")
    lookup = np.array([codes.get(label, 0) for label in range(highest + 1)], np.uint8)
    if np.array_equal(lookup, range(highest + 1)):
        return volume
    return Volume(lookup[volume.array], volume.affine)


def nested_regions(labels: np.ndarray) -> np.ndarray:
    """Whole tumor, core and necrosis as three masks, each within the one before."""
    necrosis = (labels == NECROSIS) | (labels == NON_ENHANCING)
    core = necrosis | (labels == ENHANCING)
    return np.stack([core | (labels == EDEMA), core, necrosis])


def region_radii_mm(labels: np.ndarray, voxel_mm3: float) -> tuple[float, ...]:
    """Of the balls that have the volumes of `nested_regions`."""
    return tuple(ball_radius_mm(count * voxel_mm3) for count in nested_regions(labels[labels > 0]).sum(1))


def scored_regions(labels: np.ndarray) -> np.ndarray:
    """A mask for each of SCORED_REGIONS."""
    whole, core, necrosis = nested_regions(np.ascontiguousarray(labels))
    return np.stack([whole, core, core & ~necrosis])


def labels_of(regions: np.ndarray) -> np.ndarray:
    """The inverse of `nested_regions`."""
    return np.array([0, EDEMA, ENHANCING, NECROSIS], np.uint8)[regions.sum(0, dtype=np.uint8)]
