"""Reads labeled data sets into the cache, split by patient."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.cohorts.scan_files import ScanFiles
from TumorSynthLib.domain.errors import TumorSynthError

from .cache import FACTS_NAME, some_patients
from .prepare_case import prepare_labels, prepare_scan


def prepare(
    sources: Sequence[Path],
    cache: Path,
    *,
    val: Path | None,
    val_share: float,
    label_scheme: str | None,
    train_share: float = 1.0,
) -> list[str]:
    """Prepares the cases that `cache` lacks, and returns a line for each one that could not be used.

    Validation patients are those in `val` or, without it, a share of those in `sources`.
    A `train_share` below 1 keeps `some_patients` of the others, and no label map without images.
    """
    train = [scan for source in sources for scan in _labeled(source)]
    if val is None:
        held = _held_out(train, val_share)
        splits = {
            "train": [s for s in train if s.patient not in held],
            "val": [s for s in train if s.patient in held],
        }
    else:
        splits = {"train": train, "val": _labeled(val)}
    if shared := {scan.patient for scan in splits["train"]} & {scan.patient for scan in splits["val"]}:
        raise TumorSynthError(f"The patient {min(shared)} is in both the training and the validation data.")
    if train_share < 1:
        kept = some_patients({scan.patient for scan in splits["train"] if scan.contrasts}, train_share)
        splits["train"] = [scan for scan in splits["train"] if scan.patient in kept]
    folders = [(cache / split / scan.name.replace("/", "_"), scan) for split in splits for scan in splits[split]]
    wanted = {folder for folder, _ in folders}
    if len(wanted) < len(folders):
        raise TumorSynthError("Two cases have the same name; rename one, or give their common parent folder.")
    if strays := {path.parent for path in cache.glob(f"*/[!.]*/{FACTS_NAME}")} - wanted:
        raise TumorSynthError(f"{min(strays)} belongs to other data or another split; prepare into a new folder.")
    failures = []
    for folder, scan in tqdm([pair for pair in folders if not pair[0].exists()], desc="prepare", unit="case"):
        try:
            if scan.contrasts:
                prepare_scan(scan.load(label_scheme), folder, scan.name, scan.patient)
            elif labels := scan.read_labels(label_scheme):
                prepare_labels(labels, folder, scan.name, scan.patient)
        except TumorSynthError as error:
            failures.append(f"{scan.name}: {error}")
    return failures


def _labeled(source: Path) -> list[ScanFiles]:
    scans = [scan for scan in find_scans(source) if "labels" in scan.paths]
    if not scans:
        raise TumorSynthError(f"No scan in {source} has a label map; its name must end in seg or gt.")
    return scans


def _held_out(scans: list[ScanFiles], share: float) -> set[str]:
    patients = {scan.patient for scan in scans if scan.contrasts}
    if len(patients) < 2 or not 0 < share < 1:
        raise TumorSynthError("A split needs two patients with images, and a validation share between 0 and 1.")
    return set(some_patients(patients, share)[: len(patients) - 1])
