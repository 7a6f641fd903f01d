"""Pieces of a Markdown report."""

import re
from collections.abc import Iterable, Mapping
from typing import Any


def table(columns: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """The lines of a table whose cells are given by column, and then by row."""

    def line(cells: Iterable[Any]) -> str:
        return "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |"

    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [line([name, *(column.get(name, "") for column in columns.values())]) for name in names]
    return [line(["", *columns]), line(["---"] * (len(columns) + 1)), *rows]


def as_text(text: str) -> str:
    """A user's file or folder name, which must not be read as markup."""
    return re.sub(r"([\\`*_\[\]<>&|])", r"\\\1", text)
