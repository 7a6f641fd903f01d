"""What the views show, and the layouts that compare."""

from functools import partial
from typing import Any
from xml.sax.saxutils import escape

import slicer
from slicer.i18n import tr as _

from TumorSynthLib.domain.contrasts import CONTRAST_TITLES

from ..logic import Logic
from ..views.slices import AFTER_VIEW, BEFORE_VIEW, CONTRAST_VIEWS
from .actions import Connect, addChoices, choose

# Slicer numbers its layouts. These must not change, as saved scenes hold them.
CONTRASTS_LAYOUT, BEFORE_AFTER_LAYOUT = 84701, 84702
_ROWS = {
    CONTRASTS_LAYOUT: [list(CONTRAST_VIEWS)[:2], list(CONTRAST_VIEWS)[2:]],
    BEFORE_AFTER_LAYOUT: [[BEFORE_VIEW, AFTER_VIEW]],
}
_VIEW = """<item><view class="vtkMRMLSliceNode" singletontag="{name}">
<property name="orientation" action="default">Axial</property>
<property name="viewlabel" action="default">{title}</property>
<property name="viewcolor" action="default">#b9c4d0</property>
<property name="viewgroup" action="default">{layout}</property>
</view></item>"""


def registerLayouts() -> None:
    titles = {name: CONTRAST_TITLES[contrast] for name, contrast in CONTRAST_VIEWS.items()}
    titles |= {BEFORE_VIEW: _("Before"), AFTER_VIEW: _("After")}
    node = slicer.app.layoutManager().layoutLogic().GetLayoutNode()
    for layout, rows in _ROWS.items():
        lines = ["".join(_VIEW.format(name=n, title=escape(titles[n]), layout=layout) for n in row) for row in rows]
        items = "".join(f'<item><layout type="horizontal">{line}</layout></item>' for line in lines)
        if not node.IsLayoutDescription(layout):
            node.AddLayoutDescription(layout, f'<layout type="vertical">{items}</layout>')


class ViewSection:
    def __init__(self, ui: Any, logic: Logic, connect: Connect) -> None:
        self._ui, self._logic = ui, logic
        self._usualLayout = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
        self._buttons = {CONTRASTS_LAYOUT: ui.contrastsButton, BEFORE_AFTER_LAYOUT: ui.beforeAfterButton}
        for layout, button in self._buttons.items():
            connect(button, "toggled(bool)", partial(self._onCompare, layout))
        connect(ui.showCirclesCheckBox, "toggled(bool)", lambda on: logic.circles.setVisible(on))
        connect(ui.outlinesCheckBox, "toggled(bool)", logic.display.showOutlines)
        connect(ui.originalButton, "toggled(bool)", logic.display.showOriginal)
        connect(ui.contrastComboBox, "currentIndexChanged(int)", self._onContrast)

    def refresh(self) -> None:
        ui, display, manager = self._ui, self._logic.display, slicer.app.layoutManager()
        ui.showCirclesCheckBox.enabled = len(self._logic.circles) > 0
        ui.showCirclesCheckBox.checked = any(circles.visible for circles in self._logic.circles)
        ui.outlinesCheckBox.checked = display.showingOutlines
        ui.originalButton.enabled, ui.originalButton.checked = display.canCompare, display.showingOriginal
        for layout, useful in {
            CONTRASTS_LAYOUT: len(display.volumes) > 1,
            BEFORE_AFTER_LAYOUT: display.canCompare,
        }.items():
            self._buttons[layout].checked = shown = manager is not None and manager.layout == layout
            self._buttons[layout].enabled = useful or shown
        combo = ui.contrastComboBox
        if list(display.volumes) != [combo.itemData(index) for index in range(combo.count)]:
            combo.clear()
            addChoices(combo, {CONTRAST_TITLES[contrast]: contrast for contrast in display.volumes})
        combo.enabled = combo.count > 1 and not ui.contrastsButton.checked
        choose(combo, display.slices.contrast)

    def _onContrast(self, _index: int) -> None:
        self._logic.display.showContrast(self._ui.contrastComboBox.currentData)

    def _onCompare(self, layout: int, on: bool) -> None:
        manager, display = slicer.app.layoutManager(), self._logic.display
        contrast = display.slices.contrast
        if manager.layout not in _ROWS:
            self._usualLayout = manager.layout
        manager.setLayout(layout if on else self._usualLayout)
        if not on:
            return
        slicer.app.processEvents()  # The views get their size, to which the image is fitted.
        display.showContrast(contrast if layout == BEFORE_AFTER_LAYOUT else None)
        views = [manager.sliceWidget(name).sliceLogic() for row in _ROWS[layout] for name in row]
        fitted = next(view for view in views if view.GetBackgroundLayer().GetVolumeNode())
        fitted.FitSliceToBackground()
        for view in views:
            view.GetSliceCompositeNode().SetLinkedControl(True)
            view.GetSliceCompositeNode().SetHotLinkedControl(True)
            node, first = view.GetSliceNode(), fitted.GetSliceNode()
            node.GetSliceToRAS().DeepCopy(first.GetSliceToRAS())
            node.SetFieldOfView(*first.GetFieldOfView())
            node.UpdateMatrices()
        self._logic.centerViews()
