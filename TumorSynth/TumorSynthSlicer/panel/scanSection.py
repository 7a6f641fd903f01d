"""The selectors for the scan, the drawn tumor and the model, and the settings."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from TumorSynthLib.demo import DEMO_TUMOR
from TumorSynthLib.domain.labels import INPUT_SCHEMES
from TumorSynthLib.domain.tumor import MAX_MASS_EFFECT
from TumorSynthLib.models.catalog import tumor_models

from ..synthesis.tasks import Task
from ..workspace import ROLE_CLASSES
from .actions import Connect, Start, addChoices, choose
from .applicationLogic import ApplicationLogic


class ScanSection:
    def __init__(self, ui: Any, logic: ApplicationLogic, connect: Connect, start: Start) -> None:
        self._ui = ui
        self._logic = logic
        self._selectors = {role: getattr(ui, f"{role}Selector") for role in ROLE_CLASSES}
        for role, selector in self._selectors.items():
            selector.nodeTypes = ROLE_CLASSES[role]
            selector.setMRMLScene(logic.scene)
            # Only the user's own choice: a selector also moves by itself when its node is deleted.
            connect(selector, "nodeActivated(vtkMRMLNode*)", partial(self._onNodeChosen, role))
        ui.massEffectSlider.maximum = MAX_MASS_EFFECT
        connect(ui.sampleButton, "clicked()", lambda: start(self._showingSample(head=False), self._sampleShown))
        connect(ui.headButton, "clicked()", lambda: start(self._showingSample(head=True), self._sampleShown))
        connect(ui.drawButton, "clicked()", self._onDraw)
        connect(ui.massEffectSlider, "valueChanged(double)", lambda value: logic.setOptions(massEffect=value))
        connect(ui.fillMissingCheckBox, "toggled(bool)", lambda on: logic.setOptions(fillMissing=on))
        connect(ui.displacementCheckBox, "toggled(bool)", lambda on: logic.setOptions(keepDisplacement=on))
        connect(ui.oneSliceCheckBox, "toggled(bool)", lambda on: logic.setOptions(oneSlice=on))
        ui.modelComboBox.addItems(list(tumor_models()))
        connect(ui.modelComboBox, "textActivated(QString)", logic.setModel)
        connect(ui.modelFileButton, "clicked()", self._onModelFile)
        addChoices(ui.schemeComboBox, {_("From the values"): ""} | {scheme: scheme for scheme in INPUT_SCHEMES})
        connect(ui.schemeComboBox, "currentIndexChanged(int)", self._onScheme)
        addChoices(ui.deviceComboBox, {_("Automatic"): None, "CPU": "cpu", "CUDA": "cuda"})
        connect(
            ui.deviceComboBox, "currentIndexChanged(int)", lambda _index: logic.setDevice(ui.deviceComboBox.currentData)
        )

    def refresh(self, busy: bool) -> None:
        ui, logic = self._ui, self._logic
        ui.sampleButton.enabled = ui.headButton.enabled = not busy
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
        choose(ui.schemeComboBox, settings.labelScheme)
        choose(ui.deviceComboBox, synthesis.device)
        device = synthesis.synthesizer and str(synthesis.synthesizer.device).upper()
        ui.deviceLabel.text = _("In use: {device}").format(device=device) if device else ""

    def _showingSample(self, head: bool) -> Task[None]:
        """With a tumor, in four contrasts."""
        logic = self._logic
        logic.loadSample(head)
        logic.circles.clear()
        logic.setInputs(drawing=None)
        logic.setOptions(fillMissing=True)
        if head:
            # Only the place is drawn: another seed might give a faint tumor.
            (circles,) = yield from logic.addingRandom(DEMO_TUMOR.seed, radii=DEMO_TUMOR.radii, region="frontal")
            circles.update(**asdict(replace(DEMO_TUMOR, center=circles.tumor.center)))
        else:
            logic.addCircles(**asdict(DEMO_TUMOR))
            logic.centerViews()
        yield from logic.previewing()
        logic.display.showContrast("t1c")

    def _sampleShown(self, _none: None) -> str:
        return _("Drag the circles, or press New variation. Then press Apply.")

    def _onScheme(self, _index: int) -> None:
        self._logic.setOptions(labelScheme=self._ui.schemeComboBox.currentData)

    def _onNodeChosen(self, role: str, node: slicer.vtkMRMLNode | None) -> None:
        self._logic.setInputs(**{role: node})

    def _onModelFile(self) -> None:
        title = _("Choose a model file that you trust: it contains code")
        if path := qt.QFileDialog.getOpenFileName(self._ui.modelFileButton, title):
            self._logic.setModel(path)

    def _onDraw(self) -> None:
        logic = self._logic
        logic.followView()
        if not isinstance(drawing := logic.parameters.reference("drawing"), slicer.vtkMRMLSegmentationNode):
            drawing = logic.newDrawing()
        drawing.SetDisplayVisibility(True)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(drawing)
        editor.setSourceVolumeNode(next(iter(logic.parameters.volumes().values()), None))
