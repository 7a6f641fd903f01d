"""A result that was exported, or written by the command line."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import slicer

from TumorSynthLib import TumorSynthError, Volume
from TumorSynthLib.models.catalog import shipped_model_with

from ..nodes.segmentations import inThreeRegions
from ..nodes.volumes import readVolume
from ..state.records import Settings
from ..translation import tr as _
from .outputs import Painting, VolumeNodes

if TYPE_CHECKING:
    from TumorSynthLib.files.tumor_record import TumorRecord

_LEAST_UNCHANGED = 0.3  # Of the voxels with signal. A large tumor moves most of its hemisphere.


def readFolder(folder: Path) -> tuple["TumorRecord", Painting]:
    from TumorSynthLib.cohorts.discovery import survey
    from TumorSynthLib.files.file_names import RECORD_NAME
    from TumorSynthLib.files.records import read_record
    from TumorSynthLib.files.tumor_record import TumorRecord

    if not (folder / RECORD_NAME).is_file():
        raise TumorSynthError(_("{folder} holds no tumor.json, so it is not a result.").format(folder=folder))
    record, files = read_record(folder / RECORD_NAME, TumorRecord), survey(folder).hosts()[0]
    if record.model is None:
        raise TumorSynthError(_("{folder} is of a real patient, who got no tumor.").format(folder=folder))
    labels = files.read_labels(record.label_scheme)
    volumes = {contrast: volume for contrast in record.contrasts if (volume := files.read(contrast))}
    if labels is None or len(volumes) < len(record.contrasts):
        raise TumorSynthError(_("Some images of the result in {folder} are missing.").format(folder=folder))
    text = (folder / RECORD_NAME).read_text(encoding="utf-8")
    return record, Painting(volumes, inThreeRegions(labels), record.estimated_contrasts, text)


def settingsOf(record: "TumorRecord", settings: Settings) -> Settings:
    """With those that made the result."""
    assert record.model is not None
    return replace(
        settings,
        massEffect=record.mass_effect,
        fillMissing=bool(record.estimated_contrasts),
        estimateSeed=record.estimate_seed or 0,
        oneSlice=bool(record.one_slice),
        model=shipped_model_with(record.model.sha256) or record.model.name,
        modelChecksum=record.model.sha256,
    )


def hostOf(painting: Painting, nodes: Sequence[slicer.vtkMRMLScalarVolumeNode]) -> VolumeNodes:
    """The scan that it was painted into, if all its contrasts are among the nodes."""
    found = {
        contrast: next((node for node in nodes if _isOriginal(node, volume)), None)
        for contrast, volume in painting.volumes.items()
        if contrast not in painting.estimated
    }
    return found if all(found.values()) else {}


def _isOriginal(node: slicer.vtkMRMLScalarVolumeNode, painted: Volume) -> bool:
    with suppress(TumorSynthError):  # It could be no scan at all.
        before, after = readVolume(node).canonical(), painted.canonical()
        if before.grid.matches(after.grid):
            old, new = (volume.array[::3, ::3, ::3] for volume in (before, after))
            return bool(np.isclose(old, new, atol=0)[new > np.nanmean(new)].mean() > _LEAST_UNCHANGED)
    return False
