"""Placing circles, and the controls of the selected tumor."""

from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from TumorSynthLib.domain.tumor import MAX_PROMINENCE, MAX_RADIUS_MM, PRESETS, ball_volume_mm3

from ..circles.circleList import Placement
from ..circles.circles import HANDLES, Circles, newSeed
from ..logic import Logic
from ..nodes.segmentations import COLORS, NESTED_LABELS
from .scanSection import Connect


class TumorSection:
    def __init__(self, ui: Any, logic: Logic, connect: Connect) -> None:
        self.placement: Placement | None = None
        self._ui = ui
        self._logic = logic
        self._sliders = [getattr(ui, f"{name}Slider") for name in HANDLES[1:]]
        self._volumeLabels = [getattr(ui, f"{name}VolumeLabel") for name in HANDLES[1:]]
        for index, (name, label) in enumerate(zip(HANDLES[1:], NESTED_LABELS, strict=True)):
            color = qt.QColor.fromRgbF(*COLORS[label]).name()
            getattr(ui, f"{name}Label").styleSheet = f"border: none; border-left: 6px solid {color}; padding-left: 2px"
            self._sliders[index].maximum = MAX_RADIUS_MM
            connect(self._sliders[index], "valueChanged(double)", partial(self._onRadius, index))
        titles = {
            "glioblastoma": _("Glioblastoma"),
            "low-grade": _("Low-grade"),
            "small lesion": _("Small lesion"),
        }
        for name in PRESETS:
            ui.presetComboBox.addItem(titles.get(name, name), name)
        ui.presetComboBox.addItem(_("Custom"))
        ui.prominenceSlider.maximum = MAX_PROMINENCE
        ui.seedEdit.setValidator(qt.QRegExpValidator(qt.QRegExp("[0-9]{1,20}"), ui.seedEdit))
        connect(ui.placeButton, "toggled(bool)", self._onPlace)
        connect(ui.tumorComboBox, "currentIndexChanged(int)", self._onTumorChosen)
        connect(ui.removeButton, "clicked()", self._onRemove)
        connect(ui.presetComboBox, "currentIndexChanged(int)", self._onPreset)
        connect(ui.prominenceSlider, "valueChanged(double)", self._setProminence)
        connect(ui.seedEdit, "editingFinished()", lambda: self._setSeed(int(ui.seedEdit.text)))
        connect(ui.variationButton, "clicked()", lambda: self._setSeed(newSeed()))
        connect(ui.showCirclesCheckBox, "toggled(bool)", lambda on: logic.circles.setVisible(on))

    def endPlacing(self) -> None:
        placement, self.placement = self.placement, None
        if placement is not None and (center := placement.finish()) is not None:
            self._logic.addCircles(center, self._presetRadii)
            self._logic.display.centerViews(center)
            self.faceViewUnderCursor()

    def faceViewUnderCursor(self) -> None:
        crosshair = self._logic.scene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        sliceNode: slicer.vtkMRMLSliceNode | None = crosshair.GetCursorPositionXYZ([0.0] * 3)
        for circles in self._logic.circles if sliceNode is not None else ():
            circles.faceView(sliceNode)

    def refresh(self) -> None:
        if self.placement is not None and not self.placement.waiting:
            self.endPlacing()
        ui, everyCircles, settings = self._ui, self._logic.circles, self._logic.settings
        selected = None if self._drawing else everyCircles.selected
        self._followDraggedCenter(selected)
        ui.placeButton.checked = self.placement is not None
        names = [circles.node.GetName() for circles in everyCircles]
        if names != [ui.tumorComboBox.itemText(index) for index in range(ui.tumorComboBox.count)]:
            ui.tumorComboBox.clear()
            ui.tumorComboBox.addItems(names)
        for widget in (
            ui.tumorComboBox,
            ui.removeButton,
            ui.showCirclesCheckBox,
            ui.growButton,
            *self._sliders,
        ):
            widget.enabled = selected is not None
        for widget in (ui.prominenceSlider, ui.seedEdit, ui.variationButton):
            widget.enabled = selected is not None or self._drawing
        ui.presetComboBox.enabled = not self._drawing
        ui.showCirclesCheckBox.checked = any(circles.visible for circles in everyCircles)
        self._logic.display.setOutlineVisible(ui.showCirclesCheckBox.checked and not self._drawing)
        seed, prominence = settings.drawingSeed, settings.drawingProminence
        if selected is not None:
            seed, prominence, radii = selected.tumor.seed, selected.tumor.prominence, selected.tumor.radii
            ui.tumorComboBox.currentIndex = list(everyCircles).index(selected)
            presets = list(PRESETS.values())
            ui.presetComboBox.currentIndex = presets.index(radii) if radii in presets else len(presets)
        else:
            radii = self._presetRadii
        for slider, label, radius_mm in zip(self._sliders, self._volumeLabels, radii, strict=True):
            slider.value = radius_mm
            label.text = _("{volume:.1f} mL").format(volume=ball_volume_mm3(radius_mm) / 1000)
        ui.prominenceSlider.value = prominence
        if not ui.seedEdit.modified:
            ui.seedEdit.text = str(seed)

    @property
    def _drawing(self) -> bool:
        return self._logic.parameters.reference("drawing") is not None

    @property
    def _presetRadii(self) -> tuple[float, float, float]:
        return PRESETS[self._ui.presetComboBox.currentData or next(iter(PRESETS))]

    def _followDraggedCenter(self, circles: Circles | None) -> None:
        """On release the slices pass through the center again, so that every view shows the handles."""
        if circles is not None and circles.centerWasDragged and not circles.dragging:
            circles.centerWasDragged = False
            self._logic.display.centerViews(circles.tumor.center)

    def _onPlace(self, pressed: bool) -> None:
        self.endPlacing()
        if pressed:
            self.placement = Placement(self._logic.scene)

    def _onTumorChosen(self, index: int) -> None:
        circles = self._logic.circles[index]
        self._logic.circles.select(circles)
        self._logic.display.centerViews(circles.tumor.center)

    def _onRemove(self) -> None:
        if (selected := self._logic.circles.selected) is not None:
            self._logic.removeCircles(selected)

    def _onPreset(self, _index: int) -> None:
        if preset := self._ui.presetComboBox.currentData:
            self._update(radii=PRESETS[preset])

    def _onRadius(self, index: int, radius_mm: float) -> None:
        if (selected := self._logic.circles.selected) is not None:
            selected.setRadius(index, round(radius_mm, 1))

    def _setSeed(self, seed: int) -> None:
        self._ui.seedEdit.modified = False
        if self._drawing:
            self._logic.setOptions(drawingSeed=seed)
        else:
            self._update(seed=seed)

    def _setProminence(self, prominence: float) -> None:
        if self._drawing:
            self._logic.setOptions(drawingProminence=prominence)
        else:
            self._update(prominence=prominence)

    def _update(self, **changes: Any) -> None:
        if (selected := self._logic.circles.selected) is not None:
            selected.update(**changes)
