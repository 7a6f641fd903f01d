"""The folder that one result is saved to, and its tumor.json. Importing this loads no torch."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..domain.contrasts import CONTRASTS
from ..domain.errors import TumorSynthError, first_line
from ..domain.tumor import Tumor
from .atomic import scratch_folder

RECORD_VERSION = 1
OUTPUT_NAMES = (
    *(f"{name}.nii.gz" for name in (*CONTRASTS, "seg", "displacement")),
    "preview.png",
    "tumor.json",
)


def check_output(folder: Path, *, overwrite: bool, inputs: Collection[Path] = ()) -> list[Path]:
    """The files of an earlier result that saving to `folder` would replace; an error if it may not."""
    if folder.exists() and not folder.is_dir():
        raise TumorSynthError(f"The output {folder} is a file, not a folder.")
    existing = [folder / name for name in OUTPUT_NAMES if os.path.lexists(folder / name)]
    if clash := [path for path in existing if path.resolve() in {source.resolve() for source in inputs}]:
        raise TumorSynthError(f"Saving would replace the input {clash[0]}; choose another output folder.")
    if existing and not (folder / "tumor.json").exists():
        raise TumorSynthError(f"{existing[0]} exists and is not TumorSynth's output; choose another output folder.")
    if existing and not overwrite:
        raise TumorSynthError(f"{existing[0]} exists; choose another output folder, or ask to overwrite it.")
    return existing


@contextmanager
def staged_output(folder: Path, *, overwrite: bool, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """Yields an empty folder to write into. Its files move to `folder` only once all are written."""
    earlier = check_output(folder, overwrite=overwrite, inputs=inputs)
    with scratch_folder(folder) as staged:
        yield staged
        # An earlier result's extra contrasts go too: they would not match the new labels.
        for path in earlier:
            path.unlink()
        for path in staged.iterdir():
            path.replace(folder / path.name)


def read_record(path: Path, newest: int = RECORD_VERSION) -> dict[str, Any]:
    """A JSON file with a format version that this release reads."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        newer = record["format_version"] > newest
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise TumorSynthError(f"Cannot read {path} as a TumorSynth record: {first_line(error)}.") from error
    if newer:
        raise TumorSynthError(f"{path} was written by a newer TumorSynth; upgrade to read it.")
    return record


def read_settings(path: Path) -> dict[str, Any]:
    """What a tumor.json says of how to make its result again."""
    record = read_record(path)
    try:
        style = record.get("label_map", {"seed": 0, "prominence": 1.0})
        return {
            "tumors": [Tumor(**tumor) for tumor in record.get("tumors", [])],
            "seed": style["seed"],
            "prominence": float(style["prominence"]),
            "mass_effect": float(record["mass_effect"]),
            "one_slice": bool(record.get("one_slice")),
            "fill_missing": bool(record["estimated_contrasts"]),
            "out_label_scheme": record["label_scheme"],
            "model_sha256": record["model"]["sha256"],
            "is_growth_step": "growth" in record,
        }
    except (KeyError, TypeError, ValueError) as error:
        raise TumorSynthError(f"{path} is not a complete tumor.json: {first_line(error)}") from error
