"""Tells whether a file is still what it was. It is no guard against forgery. Importing this loads no torch."""

import zlib
from collections.abc import Iterable
from pathlib import Path

_GZIP_TRAILER_BYTES = 8


def content_checksum(paths: Iterable[Path]) -> str:
    """Of files and DICOM folders. A gzip file ends with a checksum of its content, so the rest of it is not read."""
    total = 0
    for path in paths:
        for each in sorted(filter(_is_content, path.iterdir())) if path.is_dir() else [path]:
            with each.open("rb") as file:
                if file.read(2) == b"\x1f\x8b":
                    file.seek(max(each.stat().st_size - _GZIP_TRAILER_BYTES, 0))
                while block := file.read(1 << 20):
                    total = zlib.crc32(block, total)
    return f"{total:08x}"


def _is_content(path: Path) -> bool:
    return path.is_file() and not path.name.startswith(".")
