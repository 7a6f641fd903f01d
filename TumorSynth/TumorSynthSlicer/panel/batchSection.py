"""The choices for a data set."""

from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from TumorSynthLib import TumorSynthError
from TumorSynthLib.domain.cohort import VOLUMES_ML
from TumorSynthLib.domain.regions import REGIONS
from TumorSynthLib.domain.tumor import KINDS, MAX_PROMINENCE, MAX_TUMORS
from TumorSynthLib.files.file_names import CONTACT_SHEET

from ..logic import Logic
from .actions import Connect, Start, addChoices


class BatchSection:
    def __init__(self, ui: Any, logic: Logic, connect: Connect, start: Start) -> None:
        self._ui, self._logic, self._start = ui, logic, start
        addChoices(ui.batchLayoutComboBox, {"BraTS": "brats", "nnU-Net": "nnunet"})
        addChoices(ui.batchSpaceComboBox, {_("Each scan's own"): "native", "BraTS": "brats"})
        for box, names in ((ui.batchKindComboBox, KINDS), (ui.batchRegionComboBox, REGIONS)):
            addChoices(box, {_("Any"): None} | {name.capitalize(): name for name in names})
        self._volumes = ui.batchLeastVolumeSpinBox, ui.batchMostVolumeSpinBox
        self._prominences = ui.batchLeastProminenceSpinBox, ui.batchMostProminenceSpinBox
        for boxes, most in ((self._volumes, VOLUMES_ML[1]), (self._prominences, MAX_PROMINENCE)):
            for box in boxes:
                box.maximum = most
        ui.batchFociSpinBox.maximum = MAX_TUMORS
        connect(ui.batchButton, "clicked()", self._onBatch)
        connect(ui.sheetButton, "clicked()", self._onSheet)
        for edit in (ui.batchOutPathEdit, ui.batchScansPathEdit):
            connect(edit, "currentPathChanged(QString)", lambda _path: None)

    def refresh(self, busy: bool) -> None:
        ui = self._ui
        ui.batchButton.enabled = not busy and bool(
            ui.batchScansPathEdit.currentPath or self._logic.parameters.volumes()
        )
        ui.sheetButton.enabled = self._sheet.is_absolute() and self._sheet.exists()

    @property
    def _sheet(self) -> Path:
        return Path(self._ui.batchOutPathEdit.currentPath, CONTACT_SHEET)

    def _onSheet(self) -> None:
        if not qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self._sheet))):
            raise TumorSynthError(_("No program opens {path}.").format(path=self._sheet))

    def _onBatch(self) -> None:
        ui, out = self._ui, self._sheet.parent
        if not out.is_absolute():
            raise TumorSynthError(_("Choose an output folder for the data set."))
        options = {
            "count": ui.batchCountSpinBox.value,
            "seed": ui.batchSeedSpinBox.value,
            "real": ui.batchRealPathEdit.currentPath or None,
            "layout": ui.batchLayoutComboBox.currentData,
            "space": ui.batchSpaceComboBox.currentData,
            "kind": ui.batchKindComboBox.currentData,
            "region": ui.batchRegionComboBox.currentData,
            "volume": _range(*self._volumes),
            "foci": ui.batchFociSpinBox.value or None,
            "prominence": _range(*self._prominences),
            "truth": ui.batchTruthCheckBox.checked,
        }

        def describe(outcomes: list[Any]) -> str:
            if failed := [outcome for outcome in outcomes if outcome.error]:
                message = _("Cases that failed: {count}. The others are in {out}.").format(count=len(failed), out=out)
                raise TumorSynthError(f"{message} {failed[0].host}: {failed[0].error}")
            return _("All cases are in {out}.").format(out=out)

        self._start(self._logic.batching(out, ui.batchScansPathEdit.currentPath or None, **options), describe)


def _range(least: qt.QDoubleSpinBox, most: qt.QDoubleSpinBox) -> tuple[float, float] | None:
    """A box at 0 reads "any". With one of them set, that is the value."""
    return (least.value or most.value, most.value or least.value) if least.value or most.value else None
