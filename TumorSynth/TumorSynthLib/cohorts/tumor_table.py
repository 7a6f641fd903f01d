"""Tumors from a CSV file, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..compute.randomness import stream
from ..domain.errors import TumorSynthError, first_line
from ..domain.tumor import Tumor

_NEEDED = ("r", "a", "s", "outer", "core", "necrosis")
_OPTIONAL = ("case", "host", "seed", "prominence")


@dataclass
class ListedCase:
    host: str
    tumors: list[Tumor] = field(default_factory=list)


def read_tumor_table(path: Path, seed: int) -> list[ListedCase]:
    """A case per row; rows with the same `case` are the foci of one. `seed` stands in for empty seeds."""
    cases: dict[str | int, ListedCase] = {}
    for index, (line, row) in enumerate(_rows(path)):
        try:
            if row.get("case", "").lower() in ("total", "sum"):
                raise TumorSynthError("This row holds totals, not a tumor; delete it.")
            r, a, s, outer, core, necrosis = (_number(row, name) for name in _NEEDED)
            own_seed = _seed(row["seed"]) if row.get("seed") else int(stream(seed, "row", index).integers(2**31))
            prominence = _number(row, "prominence") if row.get("prominence") else 1.0
            case = cases.setdefault(row.get("case") or index, ListedCase(row.get("host", "")))
            if row.get("host", "") not in ("", case.host):
                raise TumorSynthError(f"The case {row['case']} names two hosts.")
            case.tumors.append(Tumor((r, a, s), (outer, core, necrosis), own_seed, prominence))
        except TumorSynthError as error:
            raise TumorSynthError(f"{path}, line {line}: {error}") from error
    if not cases:
        raise TumorSynthError(f"{path} lists no tumors.")
    return list(cases.values())


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each non-empty row below the header, with its line number. The header also tells the delimiter."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = [list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)) for mark in ",;\t"]
    except (OSError, UnicodeError, csv.Error) as error:
        raise TumorSynthError(f"Cannot read {path} as CSV in UTF-8: {first_line(error)}.") from error
    for table in tables:
        for start, cells in enumerate(table):
            header = _names(cells)
            if not set(_NEEDED) <= set(header):
                continue
            if twice := [name for name in (*_NEEDED, *_OPTIONAL) if header.count(name) > 1]:
                raise TumorSynthError(f"{path} has two columns named {twice[0]}.")
            for line, row in enumerate(table[start + 1 :], start + 2):
                if any(cell.strip() for cell in row[len(header) :]):
                    raise TumorSynthError(f"{path}, line {line}: more values than the header has columns.")
                if any(cell.strip() for cell in row) and _names(row) != header:
                    yield line, {name: cell.strip() for name, cell in zip(header, row, strict=False)}
            return
    raise TumorSynthError(f"{path} has no header row with the columns {', '.join(_NEEDED)}.")


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[ _]*\(?mm\)?$", "", cell.strip().lower()) for cell in cells]


def _number(row: dict[str, str], name: str) -> float:
    # No value here reaches a thousand, so a comma can only be a decimal mark.
    text = row.get(name, "").replace("\N{MINUS SIGN}", "-").replace(",", ".").removesuffix("mm")
    try:
        return float(text)
    except ValueError:
        raise TumorSynthError(f"The {name} value {row.get(name, '')!r} is not a number.") from None


def _seed(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+)([.,]00?)?", text)):
        raise TumorSynthError(f"The seed {text!r} is not a whole number written in plain digits.")
    return int(match[1])
