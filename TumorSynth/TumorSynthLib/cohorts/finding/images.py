"""Lists the images under a folder, each with the name that may tell its role."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...domain.names import contrast_named_by, marks_a_lesion, role_of
from ...files.file_names import RECORD_NAME
from ...files.itk import read_header
from ...files.result_folder import FILE_NAMES, TRUTH_FOLDER
from ...files.volumes import IMAGE_SUFFIXES

BATCH_FILE = "batch.json"

_SUFFIX = re.compile("(" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")$", re.IGNORECASE)
_DICOM_SUFFIX = re.compile(r"\.(dcm|ima|dicom)$", re.IGNORECASE)
# Images that are known to be no tumor's labels, and so need not be opened.
_OTHER_IMAGE = r"(^|[-_. ])(adc|asl|bias|bold|dti|dwi|epi|magnitude\d?|phase(diff|\d)?|sbref|swi|unstripped)([-_. ]|$)"


@dataclass(frozen=True)
class Image:
    """A file or a DICOM folder."""

    path: Path
    name: str
    may_be_labels: bool


def images_under(root: Path, skipped: dict[Path, str]) -> Iterator[Image]:
    """Nothing but DICOM headers is opened. Folders that are not searched go into `skipped`, with the reason."""
    for parent, folders, files in os.walk(root, followlinks=True):
        folder = Path(parent)
        if folder != root and BATCH_FILE in files:
            skipped[folder] = "a data set that TumorSynth wrote"
            folders.clear()
            continue
        derived = {"derivatives", "sourcedata"} if "dataset_description.json" in files else set()
        skipped |= {folder / name: "not a BIDS set's raw data" for name in derived & set(folders)}
        if TRUTH_FOLDER in folders and {BATCH_FILE, RECORD_NAME} & set(files):
            skipped[folder / TRUTH_FOLDER] = "the truth of synthetic cases"
        folders[:] = [n for n in sorted(folders) if n[0] != "." and n != "__MACOSX" and folder / n not in skipped]
        copies = [FILE_NAMES["segmentation"]] * (RECORD_NAME in files)  # Of the labels, for Slicer.
        files = sorted(name for name in files if name[0] != "." and name not in copies)
        for name in files:
            if _SUFFIX.search(name) and not name.lower().endswith(".img"):  # That is read through its .hdr.
                is_other = re.search(_OTHER_IMAGE, name, re.IGNORECASE) and not marks_a_lesion(name)
                yield Image(folder / name, _SUFFIX.sub("", name), not is_other)
        yield from _dicom_in(folder, [name for name in files if _may_be_dicom(name)])


def _may_be_dicom(name: str) -> bool:
    """Scanners also write files with no suffix, or with a numeric identifier as their name."""
    return bool(_DICOM_SUFFIX.search(name) or re.fullmatch(r"[^.]*|.*\.\d+", name)) and name != "DICOMDIR"


def _dicom_in(folder: Path, names: list[str]) -> Iterator[Image]:
    first = next((name for name in names if _DICOM_SUFFIX.search(name) or _has_dicom_mark(folder / name)), None)
    if first is None:
        return
    stems = [_DICOM_SUFFIX.sub("", name) for name in names]
    if len(names) > 1 and all(map(role_of, stems)) and len({role_of(stem) for stem in stems}) == len(names) < 8:
        # Each is a whole series in one file.
        yield from (Image(folder / name, stem, False) for name, stem in zip(names, stems, strict=True))
        return
    try:
        header = read_header(folder / first)
        tags = {tag: header.GetMetaData(tag).strip() for tag in header.GetMetaDataKeys()}
    except (RuntimeError, TypeError):  # As for a structure set, which has no voxels.
        tags = {}
    modality = tags.get("0008|0060", "MR")
    if role_of(folder.name):
        yield Image(folder, folder.name, False)
    elif modality != "MR" or not tags:
        yield Image(folder, "", modality == "SEG" or marks_a_lesion(folder.name))
    else:
        agent = " gd" if tags.get("0018|0010", "").lower() not in ("", "no", "none") else ""
        texts = (tags.get("0008|103e", ""), tags.get("0018|1030", ""), folder.name)
        # The description has the first word: a protocol's name may list the whole exam.
        text = next((text for text in texts if re.search("t1|t2|flair|mprage|swi|dwi", text, re.IGNORECASE)), "")
        yield Image(folder, contrast_named_by(text + agent) or "", False)


def _has_dicom_mark(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False
