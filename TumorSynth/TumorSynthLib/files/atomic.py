"""Output that appears whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..domain.errors import TumorSynthError

PARTIAL_SUFFIX = ".partial"
LOCK_NAME = ".lock"


class WriteError(TumorSynthError):
    """The disk refused: it is full, or not writable."""


def check_unused(folder: Path) -> None:
    """For output that fills a folder of its own."""
    found = folder.iterdir() if folder.is_dir() else [folder] * folder.exists()
    if any(path.suffix != PARTIAL_SUFFIX and path.name != LOCK_NAME for path in found):
        raise TumorSynthError(f"{folder} exists and is not an empty folder; choose a new output folder.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other runs out of a folder. The system lifts the lock if this process dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK_NAME, timeout=0, thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise TumorSynthError(f"Another run is writing to {folder}; wait for it, or choose a new folder.") from error
    except OSError as error:
        raise WriteError(f"Cannot write to {folder}: {error.strerror or error}.") from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a new path beside `target` for a file or folder, and renames it to `target` on success."""
    with scratch_folder(target.parent) as scratch:
        yield scratch / target.name
        os.replace(scratch / target.name, target)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent`, from which renaming is atomic. On failure, folders made for it go too."""
    made = [folder for folder in (parent, *parent.parents) if not folder.exists()]
    scratch = parent / f".{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}"
    try:
        scratch.mkdir(parents=True)
        yield scratch
    except OSError as error:
        raise WriteError(f"Cannot write to {parent}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        for folder in made:
            with suppress(OSError):  # Not empty.
                folder.rmdir()
