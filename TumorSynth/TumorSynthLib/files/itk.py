"""NRRD, MHA and DICOM, through SimpleITK. It is imported on first use, as NIfTI does not need it."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ..domain.errors import TumorSynthError
from ..domain.labels import LABEL_COLORS, LABEL_NAMES, NESTED_LABELS, TERMINOLOGY
from ..domain.volume import Volume, check_size

ITK_SUFFIXES = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}

_DICOM = "GDCMImageIO"
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
# Without these fields ITK assumes an orientation, and left and right may be any way round.
_ORIENTATION_FIELDS = {
    "NrrdImageIO": (rb"^space *:", rb"^space directions *:"),
    "MetaImageIO": (rb"^(TransformMatrix|Orientation|Rotation) *=",),
}
_HEADER_BYTES = 1 << 16
_MOST_MISPLACED = 0.2  # Of the slices' spacing.


def read_itk(path: Path) -> Volume:
    """Several values for each voxel come as a fourth axis."""
    import SimpleITK as sitk

    files = dicom_files(path) if path.is_dir() else [str(path)]
    try:
        header = read_header(Path(files[0]))
        check_size((*header.GetSize(), header.GetNumberOfComponents() * len(files)))
        image = _read_slices(files) if len(files) > 1 else header.Execute()
    except RuntimeError as error:
        raise TumorSynthError(f"it is damaged, or not NIfTI, MGZ, NRRD, MHA or DICOM ({_reason(error)})") from error
    if image.GetDimension() == 4 and image.GetSize()[3] == 1:
        image = image[:, :, :, 0]
    if image.GetDimension() != 3:
        raise TumorSynthError("it is not a single 3D volume.")
    array, affine = np.moveaxis(sitk.GetArrayFromImage(image), (0, 2), (2, 0)), np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    if header.GetImageIO() != _DICOM:
        with path.open("rb") as file:
            text = file.read(_HEADER_BYTES)
        if not all(re.search(field, text, re.MULTILINE) for field in _ORIENTATION_FIELDS[header.GetImageIO()]):
            raise TumorSynthError("its header gives no orientation.")
    elif len(files) == 1 and array.shape[2] > 1:
        array, affine = _frames_in_order(files[0], array)
    return Volume(array, _LPS_TO_RAS @ affine)


def read_header(path: Path) -> Any:
    """A SimpleITK reader that has read all but the voxels."""
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    header = sitk.ImageFileReader()
    header.SetImageIO(ITK_SUFFIXES.get(path.suffix.lower(), _DICOM))
    header.SetFileName(str(path))
    header.ReadImageInformation()
    return header


def dicom_files(folder: Path) -> list[str]:
    """The slices of the folder's one DICOM series, in order."""
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    series = sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(folder))
    if len(series) != 1:
        raise TumorSynthError(f"the folder holds {len(series)} DICOM series, and must hold one.")
    return list(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), series[0]))


def _read_slices(files: list[str]) -> Any:
    import SimpleITK as sitk

    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(files)
    reader.MetaDataDictionaryArrayUpdateOn()
    image = reader.Execute()
    if not all(reader.HasMetaDataKey(0, tag) for tag in ("0020|0032", "0020|0037")):
        raise TumorSynthError("its header gives no orientation.")
    stated = [reader.GetMetaData(index, "0020|0032").split("\\") for index in range(len(files))]
    stacked = [image.TransformIndexToPhysicalPoint((0, 0, index)) for index in range(len(files))]
    _check_even(np.array(stated, float), np.array(stacked), image.GetSpacing()[2])
    return image


def _frames_in_order(path: str, array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With their LPS affine. ITK stacks the frames of one file as they are stored, and can then lose their spacing."""
    import pydicom

    header = pydicom.dcmread(path, stop_before_pixels=True)
    try:
        frames = header.PerFrameFunctionalGroupsSequence
        positions = np.array([frame.PlanePositionSequence[0].ImagePositionPatient for frame in frames], float)
        common = header.get("SharedFunctionalGroupsSequence", [frames[0]])[0]
        plane, size = (
            (common if name in common else frames[0])[name][0]
            for name in ("PlaneOrientationSequence", "PixelMeasuresSequence")
        )
        axes = np.array(plane.ImageOrientationPatient, float).reshape(2, 3)
    except (AttributeError, LookupError) as error:
        raise TumorSynthError("its header gives no orientation for its frames.") from error
    normal, affine = np.cross(*axes), np.eye(4)
    order = np.argsort(positions @ normal)
    first, last = positions[order[[0, -1]]]
    spacing = float((last - first) @ normal) / (len(order) - 1)
    _check_even(positions[order], first + np.outer(np.arange(len(order)), spacing * normal), spacing)
    affine[:3] = np.column_stack([axes.T * np.array(size.PixelSpacing, float)[::-1], spacing * normal, first])
    return array[:, :, order], affine


def _check_even(stated: np.ndarray, stacked: np.ndarray, spacing: float) -> None:
    """Stacked evenly whatever their positions, such slices would distort the head."""
    if not np.linalg.norm(stated - stacked, axis=1).max() < _MOST_MISPLACED * spacing:
        raise TumorSynthError("its slices are unevenly spaced: some are missing, repeated or sheared.")


def _reason(error: RuntimeError) -> str:
    """ITK's messages begin with its own source files; the cause comes last."""
    return str(error).strip().splitlines()[-1].rpartition("ERROR: ")[2]


def write_transform(to_host_ras: np.ndarray, path: Path) -> None:
    """As ITK has it: in LPS, and from the points of the host to those of the result that is resampled onto them."""
    import SimpleITK as sitk

    matrix = _LPS_TO_RAS @ np.linalg.inv(to_host_ras) @ _LPS_TO_RAS
    sitk.WriteTransform(sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist()), str(path))


def write_segmentation(labels: Volume, path: Path) -> None:
    """A .seg.nrrd, which Slicer opens with the regions' names, colors and terminology."""
    import SimpleITK as sitk

    image, affine = sitk.GetImageFromArray(labels.array.T), _LPS_TO_RAS @ labels.affine
    image.SetSpacing(labels.grid.spacing_mm.tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    image.SetDirection((affine[:3, :3] / labels.grid.spacing_mm).ravel().tolist())
    image.SetMetaData("Segmentation_MasterRepresentation", "Binary labelmap")
    image.SetMetaData("Segmentation_ReferenceImageExtentOffset", "0 0 0")
    for number, label in enumerate(sorted(NESTED_LABELS)):
        fields = {
            "ID": LABEL_NAMES[label],
            "Name": LABEL_NAMES[label],
            "Color": " ".join(map(str, LABEL_COLORS[label])),
            "Layer": "0",
            "LabelValue": str(label),
            "Extent": " ".join(f"0 {size - 1}" for size in labels.grid.shape),
            "Tags": f"TerminologyEntry:{TERMINOLOGY[label]}|",
        }
        for name, value in fields.items():
            image.SetMetaData(f"Segment{number}_{name}", value)
    sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
