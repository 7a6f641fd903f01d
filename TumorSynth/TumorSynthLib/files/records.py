"""Records: the dataclasses that are stored as JSON. Importing this loads no torch."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from ..domain.errors import TumorSynthError, first_line
from .atomic import atomic, check_unused


@dataclass(frozen=True, kw_only=True)
class Versioned:
    """A record that is a whole file. Its class gives the present version as the default."""

    format_version: int
    # In a record of settings: the fields that may differ between the runs that fill one folder.
    free_to_change: ClassVar[tuple[str, ...]] = ("format_version",)


def as_record[T](values: Any, kind: type[T], source: object) -> T:
    """Checks plain values, as from JSON, against the fields and types of `kind`. `source` is for the message."""
    newest = getattr(kind, "format_version", None)
    try:
        if newest is None or msgspec.convert(values, Versioned).format_version <= newest:
            return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        raise TumorSynthError(f"Cannot read {source} as a TumorSynth record: {first_line(error)}.") from error
    raise TumorSynthError(f"{source} was written by a newer TumorSynth; upgrade to read it.")


def as_plain(record: object) -> dict[str, Any]:
    """The inverse of `as_record`. Fields that are None are left out."""
    return {name: value for name, value in msgspec.to_builtins(record).items() if value is not None}


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise TumorSynthError(f"Cannot read {path} as a TumorSynth record: {first_line(error)}.") from error


def read_record[T](path: Path, kind: type[T]) -> T:
    return as_record(read_json(path), kind, path)


def write_record(path: Path, record: object) -> None:
    with atomic(path) as staged:
        staged.write_text(json.dumps(as_plain(record), indent=2), encoding="utf-8")


def check_resumable[V: Versioned](path: Path, settings: V, what: str) -> V | None:
    """Lets work go on in the folder of `path` only if that is unused, or was begun with the same settings.

    Returns the earlier settings, if there are any. `what` names the work, as in "a data set".
    """
    if not path.exists():
        check_unused(path.parent)
        return None
    earlier = read_record(path, type(settings))
    for name in (field.name for field in fields(settings) if field.name not in settings.free_to_change):
        if getattr(earlier, name) != getattr(settings, name):
            if name == "format_version":
                raise TumorSynthError(
                    f"{path.parent} holds {what} of an earlier release, made otherwise; choose a new folder."
                )
            way_out = "use that model's file (with --model), or " * (name == "model")
            raise TumorSynthError(
                f"{path.parent} holds {what} with other settings ({name}); {way_out}choose a new folder."
            )
    return earlier
