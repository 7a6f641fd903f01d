"""Placing circles, and the controls of the selected tumor."""

from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from TumorSynthLib.domain.labels import LABEL_COLORS, NESTED_LABELS
from TumorSynthLib.domain.tumor import KINDS, MAX_PROMINENCE, MAX_RADIUS_MM, ball_volume_mm3

from ..circles.circleList import Placement
from ..circles.circles import HANDLES, Circles, newSeed
from ..circles.presets import presets
from ..logic import Logic
from .actions import Connect, Start, addChoices, choose


class TumorSection:
    def __init__(self, ui: Any, logic: Logic, connect: Connect, start: Start) -> None:
        self.placement: Placement | None = None
        self._ui, self._logic, self._start = ui, logic, start
        self._sliders = [getattr(ui, f"{name}Slider") for name in HANDLES[1:]]
        self._volumeLabels = [getattr(ui, f"{name}VolumeLabel") for name in HANDLES[1:]]
        for index, (name, label) in enumerate(zip(HANDLES[1:], NESTED_LABELS, strict=True)):
            color = qt.QColor.fromRgbF(*LABEL_COLORS[label]).name()
            getattr(ui, f"{name}Label").styleSheet = f"border: none; border-left: 6px solid {color}; padding-left: 2px"
            self._sliders[index].maximum = MAX_RADIUS_MM
            connect(self._sliders[index], "valueChanged(double)", partial(self._onRadius, index))
        ui.presetComboBox.addItems(list(presets()))
        addChoices(ui.kindComboBox, {_("Any"): None} | {kind.capitalize(): kind for kind in KINDS})
        ui.prominenceSlider.maximum = MAX_PROMINENCE
        ui.seedEdit.setValidator(qt.QRegExpValidator(qt.QRegExp("[0-9]{1,20}"), ui.seedEdit))
        connect(ui.placeButton, "toggled(bool)", self._onPlace)
        connect(ui.randomButton, "clicked()", self._onRandom)
        connect(ui.tumorComboBox, "currentIndexChanged(int)", self._onTumorChosen)
        connect(ui.removeButton, "clicked()", self._onRemove)
        connect(ui.kindComboBox, "currentIndexChanged(int)", self._onKind)
        connect(ui.prominenceSlider, "valueChanged(double)", self._onProminence)
        connect(ui.seedEdit, "editingFinished()", self._onSeedTyped)
        connect(ui.variationButton, "clicked()", lambda: logic.setSeed(newSeed()))
        connect(ui.previousButton, "clicked()", logic.previousVariation)

    def endPlacing(self) -> None:
        placement, self.placement = self.placement, None
        if placement is not None and (center := placement.finish()) is not None:
            logic, preset = self._logic, presets()[self._ui.presetComboBox.currentText]
            logic.followView(self._viewUnderCursor())
            logic.addCircles(center, preset.radii, kind=preset.kind)
            logic.centerViews()
            self.faceViewUnderCursor()

    def faceViewUnderCursor(self) -> None:
        if (sliceNode := self._viewUnderCursor()) is not None:
            for circles in self._logic.circles:
                circles.faceView(sliceNode)

    def refresh(self, busy: bool) -> None:
        ui, logic, selected = self._ui, self._logic, self._logic.edited
        isDrawn = logic.parameters.reference("drawing") is not None
        self._followDraggedCenter(selected)
        ui.placeButton.checked = self.placement is not None
        ui.randomButton.enabled = not busy and bool(logic.parameters.volumes() or logic.viewedElsewhere())
        names = [_("Drawn")] if isDrawn else [circles.node.GetName() for circles in logic.circles]
        if names != [ui.tumorComboBox.itemText(index) for index in range(ui.tumorComboBox.count)]:
            ui.tumorComboBox.clear()
            ui.tumorComboBox.addItems(names)
        for widget in (ui.tumorComboBox, ui.removeButton, *self._sliders):
            widget.enabled = selected is not None
        for widget in (ui.prominenceSlider, ui.seedEdit, ui.variationButton):
            widget.enabled = selected is not None or isDrawn
        ui.kindComboBox.enabled = selected is not None and logic.synthesis.traits.has_kinds
        ui.previousButton.enabled = ui.variationButton.enabled and bool(logic.earlierSeeds)
        if selected is None:
            radii = logic.synthesis.drawnRadii() if isDrawn else (0, 0, 0)
            prominence, kind = logic.settings.drawingProminence, None
        else:
            ui.tumorComboBox.currentIndex = list(logic.circles).index(selected)
            radii, prominence, kind = selected.tumor.radii, selected.tumor.prominence, selected.tumor.kind
        for slider, label, radius_mm in zip(self._sliders, self._volumeLabels, radii, strict=True):
            slider.value = radius_mm
            label.text = _("{volume:.1f} mL").format(volume=ball_volume_mm3(radius_mm) / 1000)
        choose(ui.kindComboBox, kind)
        ui.prominenceSlider.value = prominence
        if not ui.seedEdit.modified:
            ui.seedEdit.text = str(logic.seed)

    def _viewUnderCursor(self) -> slicer.vtkMRMLSliceNode | None:
        return self._logic.scene.GetFirstNodeByClass("vtkMRMLCrosshairNode").GetCursorPositionXYZ([0.0] * 3)

    def _followDraggedCenter(self, circles: Circles | None) -> None:
        """On release the slices pass through the center again, so that every view shows the handles."""
        if circles is not None and circles.centerWasDragged and not circles.dragging:
            circles.centerWasDragged = False
            self._logic.centerViews()

    def _onPlace(self, pressed: bool) -> None:
        self.endPlacing()
        if pressed:
            self.placement = Placement(self._logic.scene)

    def _onRandom(self) -> None:
        self._logic.followView()
        self._start(self._logic.addingRandom(), lambda _circles: "")

    def _onTumorChosen(self, index: int) -> None:
        self._logic.circles.select(self._logic.circles[index])
        self._logic.centerViews()

    def _onRemove(self) -> None:
        if (selected := self._logic.edited) is not None:
            self._logic.removeCircles(selected)
            self._logic.centerViews()

    def _onKind(self, _index: int) -> None:
        if (selected := self._logic.edited) is not None:
            selected.setKind(self._ui.kindComboBox.currentData)

    def _onRadius(self, index: int, radius_mm: float) -> None:
        if (selected := self._logic.edited) is not None:
            selected.setRadius(index, round(radius_mm, 1))

    def _onSeedTyped(self) -> None:
        self._ui.seedEdit.modified = False
        self._logic.setSeed(int(self._ui.seedEdit.text))

    def _onProminence(self, prominence: float) -> None:
        if (selected := self._logic.edited) is None:
            self._logic.setOptions(drawingProminence=prominence)
        else:
            selected.update(prominence=prominence)
