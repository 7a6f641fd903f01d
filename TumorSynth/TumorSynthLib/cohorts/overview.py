"""The files that describe a whole data set to people: its manifest and its contact sheet."""

import csv
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path

import numpy as np
from PIL import Image

from ..files.atomic import atomic
from ..files.tumor_record import TumorRecord
from ..synthesis.preview import sheet, thumbnail
from ..synthesis.result import Result

SHEET_CASES = 48
THUMBNAILS = ".thumbnails"
_SHEET_COLUMNS = 4


def write_thumbnail(out: Path, case: str, result: Result) -> None:
    with atomic(out / THUMBNAILS / f"{case}.png") as staged:
        thumbnail(result.volumes, result.labels, result.scan.anatomy, case).save(staged, compress_level=1)


def write_contact_sheet(out: Path, cases: Iterable[str]) -> None:
    paths = [path for case in cases if (path := out / THUMBNAILS / f"{case}.png").exists()]
    if tiles := [np.asarray(Image.open(path)) for path in paths]:
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % _SHEET_COLUMNS)
        with atomic(out / "contact-sheet.png") as staged:
            sheet([tiles[at : at + _SHEET_COLUMNS] for at in range(0, len(tiles), _SHEET_COLUMNS)]).save(staged)


def write_manifest(out: Path, records: Iterable[TumorRecord]) -> None:
    header = ["case", "host", "patient", "foci", "whole_ml", "core_ml", "necrosis_ml", "estimated"]
    rows = (
        [r.case, r.host, r.patient, len(r.tumors or ()), *astuple(r.volumes_ml), " ".join(r.estimated_contrasts)]
        for r in records
    )
    write_table(out / "manifest.csv", header, rows)


def write_table(path: Path, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    with atomic(path) as staged, staged.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(header)
        table.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
