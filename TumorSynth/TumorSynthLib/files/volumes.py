"""Reads a volume from any file that TumorSynth takes."""

import math
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..domain.errors import TumorSynthError, first_line
from ..domain.volume import Volume
from .itk import ITK_SUFFIXES, read_itk
from .nifti import NIBABEL_SUFFIXES, read_nibabel

IMAGE_SUFFIXES = NIBABEL_SUFFIXES + tuple(ITK_SUFFIXES)


def read_volume(path: str | os.PathLike[str], channel: int | None = None) -> Volume:
    """One 3D volume from a file or a DICOM folder. `channel` picks one along a fourth axis."""
    volume = read_image(path := Path(path))
    with reading(path):
        array = volume.array if channel is None else volume.array[:, :, :, channel]
        if min(array.shape[:3]) < 2 or array.size != math.prod(array.shape[:3]):
            raise TumorSynthError(f"it is not a single 3D volume; its shape is {array.shape}.")
        return replace(volume, array=array.reshape(array.shape[:3], order="A"))


def read_image(path: Path) -> Volume:
    """With any further axes that the file has."""
    with reading(path):
        if not path.exists():
            raise TumorSynthError("no such file.")
        volume = read_nibabel(path) if path.name.lower().endswith(NIBABEL_SUFFIXES) else read_itk(path)
        array = volume.array.astype(volume.array.dtype.newbyteorder("="), copy=False)
        return replace(volume, array=array, path=path.resolve())


def read_volumes(paths: Iterable[Path]) -> list[Volume]:
    """Several at once: decompression frees the interpreter."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(read_volume, paths))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each decoder has its own exceptions for a damaged file.
        raise TumorSynthError(f"Cannot read {path}: {first_line(error)}") from error
