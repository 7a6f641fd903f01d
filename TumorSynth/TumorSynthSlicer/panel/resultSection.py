"""Apply, the before/after toggle, Export, Random, the growth series and Batch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from TumorSynthLib import TumorSynthError
from TumorSynthLib.domain.contrasts import CONTRAST_TITLES

from ..logic import Logic
from ..results.outputs import Output
from ..synthesis.tasks import Task
from .scanSection import Connect

# Takes a task, and a function that turns its value into the message to show.
Start = Callable[[Task[Any], Callable[[Any], str]], None]


class ResultSection:
    def __init__(self, ui: Any, logic: Logic, connect: Connect, start: Start) -> None:
        self._ui = ui
        self._logic = logic
        self._start = start
        connect(ui.applyButton, "clicked()", lambda: start(logic.synthesizing(), self._applied))
        connect(ui.randomButton, "clicked()", lambda: start(logic.addingRandom(), lambda _circles: ""))
        connect(ui.growButton, "clicked()", lambda: start(logic.growing(ui.stepsSpinBox.value), self._grown))
        connect(ui.exportButton, "clicked()", self._onExport)
        ui.batchLayoutComboBox.addItem("BraTS", "brats")
        ui.batchLayoutComboBox.addItem("nnU-Net", "nnunet")
        connect(ui.batchButton, "clicked()", self._onBatch)
        connect(ui.originalButton, "toggled(bool)", logic.display.showOriginal)
        connect(ui.contrastComboBox, "currentIndexChanged(int)", self._onContrast)

    def refresh(self, busy: bool) -> None:
        ui, display = self._ui, self._logic.display
        for button in (ui.applyButton, ui.exportButton, ui.randomButton, ui.batchButton):
            button.enabled = not busy
        ui.growButton.enabled = ui.growButton.enabled and not busy
        ui.originalButton.enabled = display.canCompare
        ui.originalButton.checked = display.showingOriginal
        combo = ui.contrastComboBox
        if list(display.volumes) != [combo.itemData(index) for index in range(combo.count)]:
            combo.clear()
            for contrast in display.volumes:
                combo.addItem(CONTRAST_TITLES[contrast], contrast)
        combo.currentIndex = combo.findData(display.contrast)

    def _onContrast(self, _index: int) -> None:
        self._logic.display.showContrast(self._ui.contrastComboBox.currentData)

    def _onExport(self) -> None:
        self._logic.request()
        if directory := qt.QFileDialog.getExistingDirectory(self._ui.exportButton, _("Export into a folder")):
            message = _("Exported to {directory}").format(directory=directory)
            self._start(self._logic.exporting(directory), lambda _none: message)

    def _onBatch(self) -> None:
        ui = self._ui
        out = Path(ui.batchOutPathEdit.currentPath)
        if not out.is_absolute():
            raise TumorSynthError(_("Choose an output folder for the data set."))
        count, seed = ui.batchCountSpinBox.value, ui.batchSeedSpinBox.value
        scans, layout = ui.batchScansPathEdit.currentPath or None, ui.batchLayoutComboBox.currentData

        def describe(outcomes: list[Any]) -> str:
            failed = [outcome for outcome in outcomes if outcome.error]
            message = _("{done} of {count} cases are in {out}.").format(done=count - len(failed), count=count, out=out)
            if failed:
                raise TumorSynthError(f"{message} {failed[0].host}: {failed[0].error}")
            return message

        self._start(self._logic.batching(out, count, seed, scans, layout), describe)

    def _applied(self, output: Output) -> str:
        folder = self._logic.scene.GetSubjectHierarchyNode().GetItemName(output.folder)
        return _('Done. The new nodes are in the Data module, under "{folder}".').format(folder=folder)

    def _grown(self, output: Output) -> str:
        slicer.modules.sequences.showSequenceBrowser(output.browser)
        return _("Done. Play the series with the sequence toolbar.")
