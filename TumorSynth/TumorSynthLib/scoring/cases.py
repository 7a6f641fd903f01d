"""Pairs each case of a data set with its prediction."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ..cohorts.batch_record import BatchRecord, CaseId
from ..cohorts.finding.images import BATCH_FILE, images_under
from ..cohorts.layouts import LAYOUTS
from ..domain.errors import TumorSynthError
from ..domain.labels import LabelMap
from ..domain.volume import Volume
from ..files.label_maps import read_label_map
from ..files.records import read_record
from ..files.tumor_record import TumorRecord


@dataclass(frozen=True)
class Pair:
    """files: the case's contrasts and "labels". scheme: of the prediction."""

    name: str
    record: TumorRecord
    files: dict[str, Path]
    prediction: Path
    scheme: str

    def read(self) -> tuple[Volume, Volume, LabelMap]:
        """The reference and the prediction on one canonical grid, and the prediction as it was read."""
        reference = read_label_map(self.files["labels"], self.record.label_scheme).canonical()
        try:
            given = read_label_map(self.prediction, self.scheme)
        except TumorSynthError as error:
            raise TumorSynthError(f"The prediction for {self.name}: {error}") from error
        if not (predicted := given.canonical()).grid.matches(reference.grid):
            sizes = [" x ".join(map(str, each.grid.shape)) for each in (predicted, reference)]
            how = "the same size, and lies elsewhere" if sizes[0] == sizes[1] else "{} voxels, not {}".format(*sizes)
            raise TumorSynthError(
                f"{self.prediction} is on another grid than {self.name}: it has {how}. Resample it onto the case."
            )
        return reference, predicted, given


def cases_with_predictions(root: Path, predictions: Path, scheme: str | None) -> list[Pair]:
    """Every synthetic case must have one. A real case counts if it has one, as a segmenter may have learned from it."""
    if not (root / BATCH_FILE).is_file():
        raise TumorSynthError(f"{root} is no data set that TumorSynth wrote: it has no {BATCH_FILE}.")
    if not predictions.is_dir():
        raise TumorSynthError(f"{predictions} is not a folder.")
    batch = read_record(root / BATCH_FILE, BatchRecord)
    layout, found = LAYOUTS[batch.layout](root, batch.out_label_scheme), defaultdict(list)
    for image in images_under(predictions, {}):
        if named := re.findall(CaseId.PATTERN, image.path.relative_to(predictions).as_posix()):
            found[named[-1]].append(image.path)
    cases = [
        case.name
        for case in sorted(map(CaseId.named, layout.cases_on_disk(CaseId.PATTERN)))
        if not case.real or case.name in found
    ]
    if not cases:
        raise TumorSynthError(f"{root} holds no finished case.")
    if missing := [case for case in cases if case not in found]:
        raise TumorSynthError(
            f"{predictions} has no prediction for {len(missing)} of {len(cases)} cases, such as {missing[0]}; "
            f"name each after its case, like {missing[0]}.nii.gz."
        )
    pairs = []
    for case in cases:
        if len(paths := found[case]) > 1:
            raise TumorSynthError(f"Both {paths[0]} and {paths[1]} could be the prediction for {case}; keep one.")
        record = read_record(layout.record_path(case), TumorRecord)
        files = layout.volume_paths(case, record.contrasts)
        pairs.append(Pair(case, record, files, paths[0], scheme or record.label_scheme))
    return pairs
