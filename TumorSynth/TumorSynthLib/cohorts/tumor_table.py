"""Tumors from a CSV file, as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..compute.randomness import stream
from ..domain.errors import TumorSynthError, first_line
from ..domain.tumor import MAX_MASS_EFFECT, Tumor, checked_factor

_NEEDED = ("r", "a", "s", "outer", "core", "necrosis")
_OPTIONAL = ("case", "host", "seed", "prominence", "kind", "mass_effect")
_OTHER_WORDS_FOR_HOST = ("subject", "subject_id", "participant", "participant_id", "scan", "patient", "patient_id")


@dataclass
class ListedCase:
    """`host`, `name` and `mass_effect` are empty where the table gives none. `lines` are those of its tumors."""

    host: str = ""
    name: str = ""
    mass_effect: float | None = None
    tumors: list[Tumor] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


def read_tumor_table(path: Path, seed: int) -> list[ListedCase]:
    """A case per row; rows with the same `case` are the foci of one. `seed` stands in for empty seeds."""
    cases: dict[str | int, ListedCase] = {}
    for index, (line, row) in enumerate(_rows(path)):
        name = row.get("case", "")
        try:
            if name.lower() in ("total", "sum"):
                raise TumorSynthError("This row holds totals, not a tumor; delete it.")
            case = cases.setdefault(folded(name) or index, ListedCase(name=name))
            _add_row(case, row, int(stream(seed, "row", index).integers(2**31)))
            case.lines.append(line)
        except TumorSynthError as error:
            raise TumorSynthError(f"{path}, line {line}: {error}") from error
    if not cases:
        raise TumorSynthError(f"{path} lists no tumors.")
    # A spreadsheet saves a merged cell's text in its first row only, which looks the same as a cell left empty.
    for attribute, column in (("name", "case"), ("host", "host"), ("mass_effect", "mass_effect")):
        empty = [case for case in cases.values() if getattr(case, attribute) in ("", None)]
        if 0 < len(empty) < len(cases):
            raise TumorSynthError(
                f"{path}, line {empty[0].lines[0]}: The {column} is empty here and not in other rows, as when cells "
                "are merged; fill it in."
            )
    return list(cases.values())


def folded(name: str) -> str:
    """The same however it was typed: in any case, spacing or Unicode form, or with a period after it."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _add_row(case: ListedCase, row: dict[str, str], spare_seed: int) -> None:
    r, a, s, outer, core, necrosis = (_number(row, name) for name in _NEEDED)
    seed = _seed(row["seed"]) if row.get("seed") else spare_seed
    prominence = _number(row, "prominence") if row.get("prominence") else 1.0
    kind = re.sub(r"^non\W*", "non-", folded(row.get("kind", ""))) or None
    case.tumors.append(Tumor((r, a, s), (outer, core, necrosis), seed, prominence, kind))
    if host := row.get("host"):
        if folded(case.host) not in ("", folded(host)):
            raise TumorSynthError(f"The case {case.name} names two hosts.")
        case.host = case.host or host
    if row.get("mass_effect"):
        strength = checked_factor("mass effect", _number(row, "mass_effect"), MAX_MASS_EFFECT)
        if case.mass_effect not in (None, strength):
            raise TumorSynthError(f"The case {case.name} has two mass effects, and its foci share one.")
        case.mass_effect = strength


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
    names = [re.sub(r"[-\s]+", "_", re.sub(r"[ _]*[(\[]?mm[)\]]?$", "", cell.strip().lower())) for cell in cells]
    if "host" not in names and (word := next((each for each in _OTHER_WORDS_FOR_HOST if each in names), None)):
        names[names.index(word)] = "host"
    return [{"masseffect": "mass_effect", "case_id": "case", "case_name": "case"}.get(name, name) for name in names]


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
