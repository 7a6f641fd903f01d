"""Reads and writes volumes: NIfTI and MGZ through nibabel; NRRD, MHA and DICOM through SimpleITK."""

import math
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip

from ..domain.errors import TumorSynthError, first_line
from ..domain.volume import Volume, check_size

NIBABEL_SUFFIXES = (".nii.gz", ".nii", ".mgz", ".mgh")
ITK_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd")
SYNTHETIC_NOTE = "Synthetic tumor by TumorSynth. Research use only."
ESTIMATED_NOTE = "Synthetic tumor, estimated contrast, by TumorSynth. Research use only."

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


def read_volume(path: str | os.PathLike[str], channel: int | None = None) -> Volume:
    """One 3D volume from a file or a DICOM folder. `channel` picks one along a fourth axis."""
    path = Path(path)
    if not path.exists():
        raise TumorSynthError(f"Cannot read {path}: no such file.")
    try:
        array, affine = _read_nibabel(path) if path.name.lower().endswith(NIBABEL_SUFFIXES) else _read_itk(path)
        if channel is not None:
            array = array[:, :, :, channel]
        if array.ndim < 3 or min(array.shape[:3]) < 2 or array.size != math.prod(array.shape[:3]):
            raise TumorSynthError(f"it is not a single 3D volume; its shape is {array.shape}.")
        array = array.reshape(array.shape[:3], order="A")
        return Volume(array.astype(array.dtype.newbyteorder("="), copy=False), affine)
    except Exception as error:  # Each decoder has its own exceptions for a damaged file.
        raise TumorSynthError(f"Cannot read {path}: {first_line(error)}") from error


def read_volumes(paths: Iterable[Path]) -> list[Volume]:
    """Several at once: decompression frees the interpreter."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(read_volume, paths))


def write_volume(volume: Volume, path: Path, note: str = SYNTHETIC_NOTE) -> None:
    """Writes a .nii.gz with a new header, so that no text from the source's header is passed on.

    A trailing axis of 3 is a displacement in RAS millimeters.
    """
    is_field = volume.array.ndim == 4
    array = volume.array[:, :, :, None] if is_field else volume.array
    image = nibabel.Nifti1Image(array, volume.affine, dtype=array.dtype)
    image.set_qform(volume.affine, code="scanner")
    image.set_sform(volume.affine, code="scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = note.encode()
    if is_field:
        image.header.set_intent("displacement vector")
    path.write_bytes(igzip.compress(image.to_bytes(), compresslevel=1, mtime=0))


def _read_nibabel(path: Path) -> tuple[np.ndarray, np.ndarray]:
    image: Any = nibabel.load(path, mmap=False)
    check_size(image.shape)
    affine = image.affine.copy()
    if isinstance(image, nibabel.Nifti1Pair):
        if not (image.header["sform_code"] or image.header["qform_code"]):
            raise TumorSynthError("its header gives no orientation (qform and sform codes are both 0).")
        affine[:3] *= _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    if not path.name.lower().endswith((".gz", ".mgz")):
        return np.asarray(image.dataobj), affine
    # nibabel stops reading before the checksum, and would return a damaged file's wrong values.
    with igzip.open(path) as stream:
        array = np.asarray(type(image).from_stream(stream).dataobj)
        while stream.read(1 << 20):
            pass
    return array, affine


def _read_itk(path: Path) -> tuple[np.ndarray, np.ndarray]:
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    files = dicom_files(path) if path.is_dir() else [str(path)]
    try:
        header = sitk.ImageFileReader()
        header.SetFileName(files[0])
        header.ReadImageInformation()
        check_size((*header.GetSize(), header.GetNumberOfComponents() * len(files)))
        image = _read_slices(files) if len(files) > 1 else header.Execute()
    except RuntimeError as error:
        raise TumorSynthError(f"it is damaged, or not NIfTI, MGZ, NRRD, MHA or DICOM ({_reason(error)})") from error
    if image.GetDimension() == 4 and image.GetSize()[3] == 1:
        image = image[:, :, :, 0]
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise TumorSynthError("it is not a single 3D volume of gray values.")
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    return sitk.GetArrayFromImage(image).T, _LPS_TO_RAS @ affine


def _read_slices(files: list[str]) -> Any:
    import SimpleITK as sitk

    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(files)
    reader.MetaDataDictionaryArrayUpdateOn()
    image = reader.Execute()
    # ITK would stack them evenly whatever their positions, and distort the head.
    for index in range(len(files)):
        position = np.array(reader.GetMetaData(index, "0020|0032").split("\\"), float)
        if np.linalg.norm(position - image.TransformIndexToPhysicalPoint((0, 0, index))) > 0.2 * image.GetSpacing()[2]:
            raise TumorSynthError("its slices are unevenly spaced: some are missing, repeated or sheared.")
    return image


def dicom_files(folder: Path) -> list[str]:
    """The slices of the folder's one DICOM series, in order."""
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    series = sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(folder))
    if len(series) != 1:
        raise TumorSynthError(f"the folder holds {len(series)} DICOM series, and must hold one.")
    return list(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), series[0]))


def _reason(error: RuntimeError) -> str:
    """ITK's messages begin with its own source files; the cause comes last."""
    return str(error).strip().splitlines()[-1].rpartition("ERROR: ")[2]
