"""Runs inside Slicer: works the panel with Qt mouse events, as a user would, for one scenario.

SCENARIO=scenarios/saving.py SCENARIO_FOLDER=out Slicer --testing --python-script driver.py
"""

import os
import runpy
import time
from pathlib import Path

import numpy as np
import qt
import slicer

TIMEOUT_S = 120


class User:
    def __init__(self, folder):
        self.folder = Path(folder)

    @property
    def panel(self):
        return slicer.util.getModuleWidget("TumorSynth").panel

    @property
    def ui(self):
        return self.panel.ui

    @property
    def logic(self):
        return self.panel.logic

    @property
    def message(self):
        return self.ui.messageLabel.text

    @property
    def background(self):
        return self.slice_widget("Red").sliceLogic().GetBackgroundLayer().GetVolumeNode()

    def open_module(self):
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        slicer.util.mainWindow().setGeometry(0, 30, 1500, 950)
        slicer.util.setDataProbeVisible(False)
        slicer.util.selectModule("TumorSynth")
        self.pause(0.5)
        self.settle()

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait_for(lambda: time.monotonic() > end)

    def wait_for(self, condition):
        end = time.monotonic() + TIMEOUT_S
        while not condition():
            assert time.monotonic() < end, f"timed out; the panel says: {self.message}"
            slicer.app.processEvents()
            time.sleep(0.001)

    def settle(self):
        self.wait_for(lambda: self.panel.idle)

    def click(self, name, settle=True):
        widget = getattr(self.ui, name)
        assert widget.enabled and widget.visible, f"{name} cannot be clicked"
        point = qt.QPoint(10, widget.height // 2)
        self.mouse(widget, qt.QEvent.MouseButtonPress, point)
        self.mouse(widget, qt.QEvent.MouseButtonRelease, point)
        if settle:
            self.settle()

    def choose(self, name, text):
        box = getattr(self.ui, name)
        assert box.enabled and box.findText(text) >= 0, f"{name} does not offer {text}"
        box.currentIndex = box.findText(text)
        self.settle()

    def press(self, key, modifiers):
        """Qt hands a key event that no window system sent to the shortcuts first."""
        slicer.util.mainWindow().activateWindow()
        self.pause(0.1)
        qt.QApplication.sendEvent(slicer.util.mainWindow(), qt.QKeyEvent(qt.QEvent.KeyPress, key, modifiers))
        self.pause(0.3)
        self.settle()

    def load_sample(self):
        """The T1 alone, with no tumor."""
        self.logic.loadSample()
        self.settle()

    def data(self, name):
        return Path(os.environ["TUMORSYNTH_DATA"], name)

    def expand(self, name):
        getattr(self.ui, name).collapsed = False
        self.pause(0.1)

    def slice_widget(self, name):
        return slicer.app.layoutManager().sliceWidget(name)

    def in_view(self, name, kind, point_ras, held=False):
        """Sends one mouse event to where a point shows in a slice view."""
        view = self.slice_widget(name).sliceView()
        to_ras = slicer.util.arrayFromVTKMatrix(view.mrmlSliceNode().GetXYToRAS())
        x, y = np.linalg.solve(to_ras, (*point_ras, 1))[:2] / view.devicePixelRatioF()
        self.mouse(view.VTKWidget(), kind, qt.QPoint(round(x), view.height - 1 - round(y)), held)

    def mouse(self, widget, kind, point, held=False):
        button = qt.Qt.NoButton if kind == qt.QEvent.MouseMove else qt.Qt.LeftButton
        buttons = qt.Qt.LeftButton if held or kind == qt.QEvent.MouseButtonPress else qt.Qt.NoButton
        qt.QApplication.sendEvent(widget, qt.QMouseEvent(kind, qt.QPointF(point), button, buttons, qt.Qt.NoModifier))
        slicer.app.processEvents()

    def place(self, view, point_ras):
        self.slice_widget(view).mrmlSliceNode().JumpSliceByOffsetting(*point_ras)
        self.click("placeButton")
        for kind in (qt.QEvent.MouseMove, qt.QEvent.MouseButtonPress, qt.QEvent.MouseButtonRelease):
            self.in_view(view, kind, point_ras)
        self.settle()
        return self.logic.circles.selected

    def grab(self, view, circles, index):
        """Presses on a handle, and returns where it is."""
        self.in_view(view, qt.QEvent.MouseMove, circles.tumor.center)
        point = np.array(circles.node.GetNthControlPointPositionWorld(index))
        self.in_view(view, qt.QEvent.MouseMove, point)
        self.in_view(view, qt.QEvent.MouseButtonPress, point)
        return point

    def drag_to(self, view, point_ras):
        self.in_view(view, qt.QEvent.MouseMove, point_ras, held=True)

    def release(self, view, point_ras):
        self.in_view(view, qt.QEvent.MouseButtonRelease, point_ras)
        self.settle()

    def answer_dialog(self, path):
        """Types a path into the next file dialog, and accepts it."""

        def answer():
            dialog = slicer.app.activeModalWidget()
            slicer.util.findChild(dialog, "fileNameEdit").text = str(path)
            dialog.accept()

        qt.QApplication.setAttribute(qt.Qt.AA_DontUseNativeDialogs)
        qt.QTimer.singleShot(500, answer)

    def answer_question(self, button):
        """Presses a button of the next message box."""
        dialog = slicer.app.activeModalWidget()
        if dialog is not None and dialog.inherits("QMessageBox"):
            dialog.button(button).click()
        else:
            qt.QTimer.singleShot(100, lambda: self.answer_question(button))

    def voxels(self, node=None):
        return slicer.util.arrayFromVolume(node or self.background).copy()

    def count(self, class_name):
        """Without the models that stand for the slice planes."""
        nodes = slicer.util.getNodesByClass(class_name)
        return sum(not slicer.vtkMRMLSliceLogic.IsSliceModelNode(node) for node in nodes)


runpy.run_path(os.environ["SCENARIO"])["run"](User(os.environ["SCENARIO_FOLDER"]))
print("scenario passed")
