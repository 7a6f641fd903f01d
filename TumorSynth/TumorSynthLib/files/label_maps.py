"""Reads a label map, by what its file says of its numbers where it says anything."""

import os
import re
from pathlib import Path

import numpy as np

from ..domain.errors import TumorSynthError
from ..domain.labels import (
    CAVITY,
    EDEMA,
    ENHANCING,
    NECROSIS,
    NON_ENHANCING,
    OUTLINE,
    LabelMap,
    decode_labels,
    label_named_by,
)
from ..domain.volume import Volume
from .itk import read_header
from .nifti import noted_scheme
from .volumes import read_image, read_volume, reading

_OUTERMOST_FIRST = (EDEMA, ENHANCING, NON_ENHANCING, NECROSIS, CAVITY)


def read_label_map(path: str | os.PathLike[str], scheme: str | None, guess: str | None = None) -> LabelMap:
    """Segments' names come first, then the named `scheme`, then that of TumorSynth's own file, then the `guess`."""
    segments = _segments(path := Path(path))
    if segments and scheme == OUTLINE:
        layers = read_image(path)
        return decode_labels(Volume(np.asarray(_as_layers(layers).any(3)), layers.affine, path=layers.path), OUTLINE)
    unknown = [name for name, *_ in segments if label_named_by(name) is None]
    # Slicer's "Segment_1" says nothing, so a scheme can stand in. Any other name may contradict it.
    if segments and not (scheme and all(re.fullmatch(r"Segment_?\d*", name) for name, *_ in segments)):
        if unknown:
            raise TumorSynthError(
                f"The segment {unknown[0]!r} of {path} names no region; call each Edema, Enhancing tumor or Necrosis, "
                f"or name the label scheme {OUTLINE}."
            )
        return _by_names(read_image(path), segments)
    volume = read_volume(path)
    scheme = scheme or noted_scheme(path)
    return decode_labels(volume, scheme or guess, guessed=scheme is None)


def tells_its_scheme(path: Path) -> bool:
    with reading(path):
        noted = noted_scheme(path)
    return bool(noted or _segments(path))


def _segments(path: Path) -> list[tuple[str, int, int]]:
    """Of a Slicer segmentation: each one's name, layer and value."""
    if path.suffix.lower() != ".nrrd" or not path.is_file():
        return []
    with reading(path):
        header = read_header(path)
        fields = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys()}
        numbers = [int(match[1]) for key in fields if (match := re.fullmatch(r"Segment(\d+)_Name", key))]
        # Before Slicer 4.11 each segment had a layer of its own, and the file says neither.
        return [
            (
                fields[f"Segment{n}_Name"],
                int(fields.get(f"Segment{n}_Layer", 0 if f"Segment{n}_LabelValue" in fields else n)),
                int(fields.get(f"Segment{n}_LabelValue", 1)),
            )
            for n in numbers
        ]


def _by_names(image: Volume, segments: list[tuple[str, int, int]]) -> LabelMap:
    """Where segments overlap, the inner region wins."""
    layers, labels = _as_layers(image), np.zeros(image.grid.shape, np.uint8)
    if max(layer for _, layer, _ in segments) >= layers.shape[3]:
        raise TumorSynthError(f"Cannot read {image.path}: it lists more layers than it holds.")
    for label in _OUTERMOST_FIRST:
        for name, layer, value in segments:
            if label_named_by(name) == label:
                labels[layers[..., layer] == value] = label
    return LabelMap(labels, image.affine, path=image.path)


def _as_layers(image: Volume) -> np.ndarray:
    return image.array.reshape(*image.grid.shape, -1)
