"""nnU-Net's five folds, split by person."""

from collections.abc import Sequence
from typing import NamedTuple

_FOLDS = 5  # For a fold that the file lacks, nnU-Net would split the cases at random.


class Member(NamedTuple):
    case: str
    patient: str
    synthetic: bool


def folds(members: Sequence[Member]) -> list[dict[str, list[str]]]:
    """Where there are real cases, only they validate. None can be made if that would leave nothing to train on."""
    scored = [each for each in members if not each.synthetic] or members
    patients = sorted({each.patient for each in scored})
    splits = []
    for fold in range(_FOLDS) if patients else ():
        held_out = set(patients[fold % len(patients) :: _FOLDS])
        train = [each.case for each in members if each.patient not in held_out]
        splits.append({"train": train, "val": [each.case for each in scored if each.patient in held_out]})
    return splits if all(split["train"] for split in splits) else []
