"""The folder that one result is saved to. Importing this loads no torch."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..domain.contrasts import CONTRASTS
from ..domain.errors import TumorSynthError
from .atomic import scratch_folder
from .checksums import content_checksum
from .file_names import RECORD_NAME
from .records import read_record
from .tumor_record import TumorRecord

FILE_NAMES = {
    **{contrast: f"{contrast}.nii.gz" for contrast in CONTRASTS},
    "labels": "seg.nii.gz",
    "segmentation": "segmentation.seg.nrrd",
    "preview": "preview.png",
    "displacement": "displacement.nii.gz",
    "to_host": "to-host.tfm",
}
TRUTH_FOLDER = "truth"
_TRUTHS = ("brain_mask", "added", "painted", "displacement")
_SAVING_SECONDS = 30


def output_names(
    contrasts: Collection[str], displacement: bool, truth: bool = False, moved: bool = False, segmentation: bool = False
) -> list[str]:
    asked = {"displacement": displacement, "to_host": moved, "segmentation": segmentation}
    roles = (*contrasts, "labels", "preview", *filter(asked.get, asked))
    truths = [f"{TRUTH_FOLDER}/{truth_name(role)}" for role in (*contrasts, *_TRUTHS)]
    return [FILE_NAMES[role] for role in roles] + truths * truth


def step_name(step: int) -> str:
    """Of a growth series' folder for one stage, counted from 1."""
    return f"step-{step:02d}"


def truth_name(role: str) -> str:
    """Of a file in TRUTH_FOLDER."""
    return f"{role}.nii.gz"


def check_output(folder: Path, names: Collection[str], *, overwrite: bool, inputs: Collection[Path] = ()) -> list[Path]:
    """The files of an earlier result that saving `names` to `folder` would remove; an error if it may not.

    Only files that the earlier record lists, and that nobody has changed since, are ever removed.
    """
    if folder.exists() and not folder.is_dir():
        raise TumorSynthError(f"The output {folder} is a file, not a folder.")
    ours, wanted = _earlier_files(folder), [folder / name for name in (*names, RECORD_NAME)]
    sources = {source.resolve() for source in inputs}
    if clash := [path for path in (*wanted, *ours) if path.resolve() in sources]:
        raise TumorSynthError(f"Saving would replace the input {clash[0]}; choose another output folder.")
    if foreign := [path for path in wanted if os.path.lexists(path) and path not in ours]:
        raise TumorSynthError(
            f"{foreign[0]} exists and is not TumorSynth's output, or was changed since; choose another output folder."
        )
    if ours and not overwrite:
        raise TumorSynthError(f"{ours[0]} exists; choose another output folder, or ask to overwrite it.")
    return ours


@contextmanager
def staged_output(
    folder: Path, names: Collection[str], *, overwrite: bool, inputs: Collection[Path] = ()
) -> Iterator[Path]:
    """Yields an empty folder to write into. Its files move to `folder` only once all are written."""
    earlier = check_output(folder, names, overwrite=overwrite, inputs=inputs)
    with scratch_folder(folder) as staged:
        yield staged
        # An earlier result's extra contrasts go too: they would not match the new labels.
        for path in earlier:
            path.unlink()
        for name in (*names, RECORD_NAME):
            (folder / name).parent.mkdir(exist_ok=True)
            (staged / name).replace(folder / name)
        with suppress(OSError):  # Unless it is empty.
            (folder / TRUTH_FOLDER).rmdir()


def _earlier_files(folder: Path) -> list[Path]:
    try:
        record = read_record(folder / RECORD_NAME, TumorRecord)
    except TumorSynthError:
        return []
    present = {
        name: path for name in output_names(CONTRASTS, True, True, True, True) if (path := folder / name).is_file()
    }
    if record.files is not None:
        kept = [path for name, path in present.items() if record.files.get(name) == content_checksum([path])]
    else:  # A record of format 1 has no checksums. Its files were all written within moments of it.
        listed = output_names([name for name in CONTRASTS if name in record.contrasts], displacement=True)
        saved = (folder / RECORD_NAME).stat().st_mtime
        recent = [name for name, path in present.items() if abs(path.stat().st_mtime - saved) < _SAVING_SECONDS]
        kept = [present[name] for name in recent if name in listed]
    return [*kept, folder / RECORD_NAME]
