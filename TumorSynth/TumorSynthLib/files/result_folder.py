"""The folder that one result is saved to. Importing this loads no torch."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..domain.contrasts import CONTRASTS
from ..domain.errors import TumorSynthError
from .atomic import scratch_folder
from .tumor_record import RECORD_NAME

OUTPUT_NAMES = (
    *(f"{name}.nii.gz" for name in (*CONTRASTS, "seg", "displacement")),
    "preview.png",
    RECORD_NAME,
)


def check_output(folder: Path, *, overwrite: bool, inputs: Collection[Path] = ()) -> list[Path]:
    """The files of an earlier result that saving to `folder` would replace; an error if it may not."""
    if folder.exists() and not folder.is_dir():
        raise TumorSynthError(f"The output {folder} is a file, not a folder.")
    existing = [folder / name for name in OUTPUT_NAMES if os.path.lexists(folder / name)]
    if clash := [path for path in existing if path.resolve() in {source.resolve() for source in inputs}]:
        raise TumorSynthError(f"Saving would replace the input {clash[0]}; choose another output folder.")
    if existing and not (folder / RECORD_NAME).exists():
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
