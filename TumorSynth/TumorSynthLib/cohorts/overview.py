"""The files that describe a whole data set to people: its manifest and its contact sheet."""

import csv
import io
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


def write_manifest(out: Path, records: Iterable[TumorRecord], with_names: bool) -> None:
    """with_names: whether a table of tumors gave the cases names of their own."""
    header = ["case", "host", "patient", "foci", "whole_ml", "core_ml", "necrosis_ml", "estimated"]

    def row(record: TumorRecord) -> list[object]:
        cells: list[object] = [record.case, record.host, record.patient, len(record.tumors or ())]
        return [*cells, *astuple(record.volumes_ml), " ".join(record.estimated_contrasts), *[record.name] * with_names]

    with atomic(out / "manifest.csv") as staged:
        staged.write_bytes(table_text(header + ["name"] * with_names, map(row, records)))


def table_text(header: list[str], rows: Iterable[Iterable[object]]) -> bytes:
    """CSV in UTF-8. A folder's name may be in no encoding at all, and its odd bytes are then spelled out."""
    table = csv.writer(text := io.StringIO())
    table.writerow(header)
    table.writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
