"""The files that describe a whole data set to people: its manifest and its contact sheet."""

import json
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path

import numpy as np
from PIL import Image

from ..domain.contrasts import CONTRASTS
from ..files.atomic import atomic
from ..files.file_names import CONTACT_SHEET
from ..files.tables import table_text
from ..files.tumor_record import Lesion, TumorRecord
from ..synthesis.preview import sheet, thumbnail
from ..synthesis.result import Result

SHEET_CASES = 48
THUMBNAILS = ".thumbnails"
LESION_COLUMNS = (
    "kind",
    "region",
    "prominence",
    "lesion_ml",
    "lesion_core_ml",
    "lesion_necrosis_ml",
    *(f"contrast_{contrast}" for contrast in CONTRASTS),
)
_SHEET_COLUMNS = 4


def write_thumbnail(out: Path, case: str, result: Result) -> None:
    with atomic(out / THUMBNAILS / f"{case}.png") as staged:
        thumbnail(result.volumes, result.added_labels(), result.scan.anatomy, case).save(staged, compress_level=1)


def write_contact_sheet(out: Path, cases: Iterable[str]) -> None:
    paths = [path for case in cases if (path := out / THUMBNAILS / f"{case}.png").exists()]
    if tiles := [np.asarray(Image.open(path)) for path in paths]:
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % _SHEET_COLUMNS)
        with atomic(out / CONTACT_SHEET) as staged:
            sheet([tiles[at : at + _SHEET_COLUMNS] for at in range(0, len(tiles), _SHEET_COLUMNS)]).save(staged)


def write_manifest(out: Path, records: Iterable[TumorRecord], with_names: bool) -> None:
    """with_names: whether a table of tumors gave the cases names of their own."""
    header = ["case", "host", "patient", "foci", "whole_ml", "core_ml", "necrosis_ml", "estimated", "synthetic"]

    def row(record: TumorRecord) -> list[object]:
        cells: list[object] = [record.case, record.host, record.patient, len(record.tumors or ())]
        cells += [*astuple(record.volumes_ml), " ".join(record.estimated_contrasts), int(record.synthetic)]
        lesions = [lesion_cells(lesion) for lesion in record.lesions or ()] or [[None] * len(LESION_COLUMNS)]
        cells += [each[0] if len(each) == 1 else json.dumps(each) for each in zip(*lesions, strict=True)]
        return cells + [record.name] * with_names

    with atomic(out / "manifest.csv") as staged:
        staged.write_bytes(table_text([*header, *LESION_COLUMNS, *["name"] * with_names], map(row, records)))


def lesion_cells(lesion: Lesion) -> list[object]:
    """For LESION_COLUMNS."""
    return [
        lesion.kind,
        lesion.region,
        lesion.prominence,
        *astuple(lesion.volumes_ml),
        *map(lesion.contrast.get, CONTRASTS),
    ]
