"""Where a data set's files go, and the files that describe the whole set."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..domain.contrasts import CONTRAST_TITLES
from ..domain.labels import LABEL_NAMES, scheme_table
from ..files.atomic import atomic
from ..synthesis.preview import sheet

LAYOUTS = ("brats", "nnunet")
SHEET_CASES, SHEET_COLUMNS = 48, 4

_BRATS_2023_ENDINGS = {"flair": "-t2f", "t1": "-t1n", "t1c": "-t1c", "t2": "-t2w", "labels": "-seg"}
_BRATS_2021_ENDINGS = {"flair": "_flair", "t1": "_t1", "t1c": "_t1ce", "t2": "_t2", "labels": "_seg"}
# File names tell readers the label scheme, so they follow it.
BRATS_ENDINGS = {
    "brats2021": _BRATS_2021_ENDINGS,
    "brats2023": _BRATS_2023_ENDINGS,
    "brats2024": _BRATS_2023_ENDINGS,
}


def case_name(index: int) -> str:
    return f"Synthetic-{index:05d}"


def case_files(layout: str, scheme: str, name: str, contrasts: Sequence[str]) -> dict[str, Path]:
    """Each contrast's path within the set, then those of "labels" and of the "record"."""
    if layout == "brats":
        files = {role: Path(name, f"{name}{BRATS_ENDINGS[scheme][role]}.nii.gz") for role in (*contrasts, "labels")}
        return files | {"record": Path(name, "tumor.json")}
    files = {role: Path("imagesTr", f"{name}_{channel:04d}.nii.gz") for channel, role in enumerate(contrasts)}
    return files | {"labels": Path("labelsTr", f"{name}.nii.gz"), "record": Path("records", f"{name}.json")}


def thumbnail_path(out: Path, index: int) -> Path:
    return out / ".thumbnails" / f"{case_name(index)}.png"


def write_manifest(out: Path, records: Iterable[dict[str, Any]]) -> None:
    with atomic(out / "manifest.csv") as staged, staged.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["case", "host", "patient", "foci", "whole_ml", "core_ml", "necrosis_ml", "estimated"])
        for record in records:
            names = [_as_text(record[key]) for key in ("case", "host", "patient")]
            estimated = " ".join(record["estimated_contrasts"])
            table.writerow([*names, len(record["tumors"]), *record["volumes_ml"].values(), estimated])


def write_contact_sheet(out: Path, indices: Iterable[int]) -> None:
    paths = [path for index in indices if index < SHEET_CASES and (path := thumbnail_path(out, index)).exists()]
    if tiles := [np.asarray(Image.open(path)) for path in paths]:
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % SHEET_COLUMNS)
        with atomic(out / "contact-sheet.png") as staged:
            sheet([tiles[at : at + SHEET_COLUMNS] for at in range(0, len(tiles), SHEET_COLUMNS)]).save(staged)


def write_nnunet_description(out: Path, contrasts: Sequence[str], scheme: str, count: int) -> None:
    description = {
        "description": "Synthetic tumors by TumorSynth. Research use only.",
        "channel_names": {str(channel): CONTRAST_TITLES[name] for channel, name in enumerate(contrasts)},
        "labels": {"background": 0} | {LABEL_NAMES[label].lower(): n for n, label in scheme_table(scheme).items()},
        "numTraining": count,
        "file_ending": ".nii.gz",
    }
    with atomic(out / "dataset.json") as staged:
        staged.write_text(json.dumps(description, indent=2), encoding="utf-8")


def _as_text(cell: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
