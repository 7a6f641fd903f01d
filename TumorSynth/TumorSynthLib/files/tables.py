"""Tables for a spreadsheet."""

import csv
import io
from collections.abc import Iterable


def table_text(header: list[str], rows: Iterable[Iterable[object]]) -> bytes:
    """CSV in UTF-8. A folder's name may be in no encoding at all, and its odd bytes are then spelled out."""
    table = csv.writer(text := io.StringIO())
    table.writerow(header)
    table.writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
