"""NIfTI and MGZ, through nibabel. All that TumorSynth writes is NIfTI."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip

from ..domain.errors import TumorSynthError
from ..domain.labels import SCHEMES
from ..domain.volume import SecondFrame, Volume, check_size

NIBABEL_SUFFIXES = (".nii.gz", ".nii", ".mgz", ".mgh", ".hdr", ".img")
SYNTHETIC_NOTE = "Synthetic tumor by TumorSynth. Research use only."
ESTIMATED_NOTE = "Synthetic tumor, estimated contrast, by TumorSynth. Research use only."
REAL_NOTE = "Real patient in a TumorSynth set. Research use only."
TRUTH_NOTE = "Truth of a synthetic case by TumorSynth. Research use only."
ESTIMATED_TRUTH_NOTE = "Tumor-free twin, estimated contrast, by TumorSynth. Research use only."

_SPACE_UNIT_BITS = 7
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # Meters and microns.


def read_nibabel(path: Path) -> Volume:
    image: Any = nibabel.load(path, mmap=False)
    check_size(image.shape)
    header, to_mm, second_frame = image.header, np.eye(4), None
    if isinstance(image, nibabel.Nifti1Pair):
        codes = int(header["qform_code"]), int(header["sform_code"])
        if not any(codes):
            raise TumorSynthError("its header gives no orientation (qform and sform codes are both 0).")
        to_mm[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) & _SPACE_UNIT_BITS, 1.0)
        if all(codes) and not np.allclose(to_mm @ header.get_qform(), to_mm @ image.affine, rtol=0, atol=1e-3):
            second_frame = SecondFrame(to_mm @ header.get_qform() @ np.linalg.inv(to_mm @ image.affine), *codes)
    elif not isinstance(image, nibabel.MGHImage):
        raise TumorSynthError("its header gives no orientation (it is Analyze, not NIfTI).")
    if not path.name.lower().endswith((".gz", ".mgz")):
        return Volume(np.asarray(image.dataobj), to_mm @ image.affine, second_frame=second_frame)
    # nibabel stops reading before the checksum, and would return a damaged file's wrong values.
    with igzip.open(path) as stream:
        array = np.asarray(type(image).from_stream(stream).dataobj)
        while stream.read(1 << 20):
            pass
    return Volume(array, to_mm @ image.affine, second_frame=second_frame)


def write_volume(volume: Volume, path: Path, note: str = SYNTHETIC_NOTE, frame: SecondFrame | None = None) -> None:
    """Writes a .nii.gz with a new header, so that no text from the source's header is passed on.

    A trailing axis of 3 is a displacement in RAS millimeters. With the `frame` of its source, every reader shows
    the volume where it shows that.
    """
    is_field = volume.array.ndim == 4
    array = volume.array[:, :, :, None] if is_field else volume.array
    image = nibabel.Nifti1Image(array, volume.affine, dtype=array.dtype)
    frame = frame or SecondFrame(np.eye(4), 1, 1)
    image.set_sform(volume.affine, frame.sform_code)
    image.set_qform(frame.sform_to_qform @ volume.affine, frame.qform_code)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = note.encode()
    if is_field:
        image.header.set_intent("displacement vector")
    path.write_bytes(igzip.compress(image.to_bytes(), compresslevel=1, mtime=0))


def labels_note(scheme: str, note: str = SYNTHETIC_NOTE) -> str:
    return f"{note} Labels: {scheme}"


def noted_scheme(path: Path) -> str | None:
    """The scheme of a label map that TumorSynth wrote."""
    image: Any = nibabel.load(path) if path.name.lower().endswith(NIBABEL_SUFFIXES) else None
    note = image.header["descrip"].item() if isinstance(image, nibabel.Nifti1Pair) else b""
    notes = {labels_note(scheme, start).encode(): scheme for scheme in SCHEMES for start in (SYNTHETIC_NOTE, REAL_NOTE)}
    return notes.get(note)
