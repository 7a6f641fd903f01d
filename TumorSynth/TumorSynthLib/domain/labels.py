"""The tumor's regions, and the numbers that stand for them in each data set."""

import numpy as np

from .errors import TumorSynthError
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

SCHEMES = {
    "brats2015": {1: NECROSIS, 2: EDEMA, 3: NON_ENHANCING, 4: ENHANCING},
    "brats2021": {1: NECROSIS, 2: EDEMA, 4: ENHANCING},
    "brats2023": {1: NECROSIS, 2: EDEMA, 3: ENHANCING},
    "brats2024": {1: NECROSIS, 2: EDEMA, 3: ENHANCING, 4: CAVITY},
    "msd": {1: EDEMA, 2: NECROSIS, 3: ENHANCING},
}
DEFAULT_SCHEME = "brats2023"


def scheme_table(scheme: str) -> dict[int, int]:
    if scheme not in SCHEMES:
        raise TumorSynthError(f"Unknown label scheme {scheme!r}; choose from {', '.join(SCHEMES)}.")
    return SCHEMES[scheme]


def decode_labels(volume: Volume, scheme: str | None) -> Volume:
    """A label map in `scheme`, as uint8 in the project's own numbers. Without a name it must be BraTS 2023."""
    scheme = scheme or DEFAULT_SCHEME
    table = scheme_table(scheme)
    marked = (volume.array != 0) & np.isfinite(volume.array)
    # A scaled NIfTI stores whole numbers only to within rounding.
    values, position = np.unique(volume.array[marked].astype(np.float32).round(2), return_inverse=True)
    if unknown := [f"{value:g}" for value in values.tolist() if value and value not in table]:
        raise TumorSynthError(
            f"The label map holds {', '.join(unknown[:5])}, which the {scheme} scheme does not use; "
            f"name its label scheme ({', '.join(SCHEMES)})."
        )
    labels = np.zeros_like(volume.array, dtype=np.uint8)
    labels[marked] = np.array([table.get(value, 0) for value in values.tolist()], np.uint8)[position]
    return Volume(labels, volume.affine)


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


def labels_of(regions: np.ndarray) -> np.ndarray:
    """The inverse of `nested_regions`."""
    return np.array([0, EDEMA, ENHANCING, NECROSIS], np.uint8)[regions.sum(0, dtype=np.uint8)]
