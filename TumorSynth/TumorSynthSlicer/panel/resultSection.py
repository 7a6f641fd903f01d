"""Undo, Apply, Export, Open and the growth series."""

from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from TumorSynthLib.files.file_names import RECORD_NAME

from ..logic import Logic
from ..results.outputs import Output
from .actions import Connect, Start


class ResultSection:
    def __init__(self, ui: Any, logic: Logic, connect: Connect, start: Start) -> None:
        self._ui, self._logic, self._start = ui, logic, start
        ui.undoButton.shortcut, ui.redoButton.shortcut = (
            qt.QKeySequence("Ctrl+Z"),
            qt.QKeySequence(qt.QKeySequence.Redo),
        )
        connect(ui.undoButton, "clicked()", logic.history.undo)
        connect(ui.redoButton, "clicked()", logic.history.redo)
        connect(ui.applyButton, "clicked()", lambda: start(logic.synthesizing(ui.replaceCheckBox.checked), self._added))
        connect(ui.growButton, "clicked()", lambda: start(logic.growing(ui.stepsSpinBox.value), self._grown))
        connect(ui.exportButton, "clicked()", self._onExport)
        connect(ui.openButton, "clicked()", self._onOpen)

    def refresh(self, ready: bool, busy: bool) -> None:
        """ready: whether there is a scan and a tumor."""
        ui, history = self._ui, self._logic.history
        ui.undoButton.enabled, ui.redoButton.enabled = bool(history.past), bool(history.future)
        ui.applyButton.enabled = ui.exportButton.enabled = ready and not busy
        ui.growButton.enabled = ready and not busy and self._logic.edited is not None
        ui.openButton.enabled = not busy

    def _onExport(self) -> None:
        if not (directory := qt.QFileDialog.getExistingDirectory(self._ui.exportButton, _("Export into a folder"))):
            return
        folders = self._logic.exportFolders(directory)
        earlier = any(Path(folder, RECORD_NAME).exists() for folder in folders)
        question = self._ui.exportButton, "TumorSynth", _("This folder holds a result. Replace it?")
        if earlier and qt.QMessageBox.question(*question) != qt.QMessageBox.Yes:
            return
        message = _("Exported to {directory}") if len(folders) == 1 else _("Exported {steps} steps to {directory}")
        task = self._logic.exporting(directory, overwrite=earlier)
        self._start(task, lambda _none: message.format(directory=directory, steps=len(folders)))

    def _onOpen(self) -> None:
        if directory := qt.QFileDialog.getExistingDirectory(self._ui.openButton, _("Open the folder of a result")):
            self._start(self._logic.opening(directory), self._opened)

    def _opened(self, _output: Output) -> str:
        slicer.util.resetSliceViews()
        self._logic.centerViews()
        return _("Opened.") if self._logic.parameters.volumes() else _("Opened. To edit the tumor, load its scan too.")

    def _added(self, output: Output) -> str:
        folder = self._logic.scene.GetSubjectHierarchyNode().GetItemName(output.folder)
        return _('Done. The new nodes are in the Data module, under "{folder}".').format(folder=folder)

    def _grown(self, output: Output) -> str:
        slicer.modules.sequences.showSequenceBrowser(output.browser)
        return _("Done. Play the series with the sequence toolbar.")
