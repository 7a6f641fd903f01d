"""The selectors for the scan, the drawn tumor and the model, and the settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from TumorSynthLib.domain.tumor import MAX_MASS_EFFECT
from TumorSynthLib.models.catalog import tumor_models

from ..workspace import ROLE_CLASSES
from .applicationLogic import ApplicationLogic

Connect = Callable[[qt.QWidget, str, Callable[..., object]], None]


class ScanSection:
    def __init__(self, ui: Any, logic: ApplicationLogic, connect: Connect) -> None:
        self._ui = ui
        self._logic = logic
        self._selectors = {role: getattr(ui, f"{role}Selector") for role in ROLE_CLASSES}
        for role, selector in self._selectors.items():
            selector.nodeTypes = ROLE_CLASSES[role]
            selector.setMRMLScene(logic.scene)
            # Only the user's own choice: a selector also moves by itself when its node is deleted.
            connect(selector, "nodeActivated(vtkMRMLNode*)", partial(self._onNodeChosen, role))
        ui.massEffectSlider.maximum = MAX_MASS_EFFECT
        connect(ui.sampleButton, "clicked()", logic.loadSample)
        connect(ui.drawButton, "clicked()", self._onDraw)
        connect(ui.massEffectSlider, "valueChanged(double)", lambda value: logic.setOptions(massEffect=value))
        connect(ui.fillMissingCheckBox, "toggled(bool)", lambda on: logic.setOptions(fillMissing=on))
        connect(ui.displacementCheckBox, "toggled(bool)", lambda on: logic.setOptions(keepDisplacement=on))
        connect(ui.oneSliceCheckBox, "toggled(bool)", lambda on: logic.setOptions(oneSlice=on))
        ui.modelComboBox.addItems(list(tumor_models()))
        connect(ui.modelComboBox, "textActivated(QString)", logic.setModel)
        connect(ui.modelFileButton, "clicked()", self._onModelFile)

    def refresh(self) -> None:
        ui, logic = self._ui, self._logic
        for role, selector in self._selectors.items():
            selector.setCurrentNode(logic.parameters.reference(role))
        settings, synthesis = logic.settings, logic.synthesis
        ui.massEffectSlider.value = settings.massEffect
        ui.fillMissingCheckBox.checked = settings.fillMissing
        ui.displacementCheckBox.checked = settings.keepDisplacement
        ui.oneSliceCheckBox.checked = settings.oneSlice
        ui.oneSliceCheckBox.enabled = synthesis.traits.paints_one_slice
        ui.massEffectSlider.enabled = synthesis.traits.moves_tissue
        ui.modelComboBox.currentIndex = ui.modelComboBox.findText(str(synthesis.model))
        ui.modelFileLabel.text = "" if synthesis.modelFile is None else synthesis.modelFile.name
        ui.modelFileLabel.visible = synthesis.modelFile is not None
        device = _("not chosen yet") if synthesis.synthesizer is None else str(synthesis.synthesizer.device).upper()
        ui.deviceLabel.text = _("Device: {device}").format(device=device)

    def _onNodeChosen(self, role: str, node: slicer.vtkMRMLNode | None) -> None:
        self._logic.setInputs(**{role: node})

    def _onModelFile(self) -> None:
        title = _("Choose a model file that you trust: it contains code")
        if path := qt.QFileDialog.getOpenFileName(self._ui.modelFileButton, title):
            self._logic.setModel(path)

    def _onDraw(self) -> None:
        logic = self._logic
        drawing = logic.parameters.reference("drawing") or logic.newDrawing()
        drawing.SetDisplayVisibility(True)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(drawing)
        editor.setSourceVolumeNode(next(iter(logic.parameters.volumes().values()), None))
