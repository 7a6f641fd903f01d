"""The module that Slicer loads. The work is done in TumorSynthSlicer and TumorSynthLib."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

MANUAL = Path(__file__).resolve().parents[1] / "docs/slicer.md"


def _isSlicerTooOld() -> bool:
    return find_spec("slicer.packaging") is None


class TumorSynth(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("TumorSynth")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Image Synthesis")]
        parent.dependencies = ["Markups", "Models", "SampleData", "SegmentEditor", "Sequences", "Volumes"]
        parent.contributors = [_("The TumorSynth contributors")]
        parent.helpText = _(
            "Adds a synthetic glioma, with its exact segmentation, to a healthy brain MRI. Choose a scan, "
            "press Place, click in a slice view, adjust the circles and press Apply. For research use only. "
            'See the <a href="{manual}">manual</a>.'
        ).format(manual=MANUAL.as_uri())
        parent.acknowledgementText = _(
            "Follows the concentric-circle idea of Kim et al., Medical Physics 2021. "
            "The shipped model learned from the BraTS data; see its model card."
        )
        if not _isSlicerTooOld():
            slicer.app.connect("startupCompleted()", self._onStartup)

    def _onStartup(self) -> None:
        from TumorSynthSlicer.panel.sample import registerSample
        from TumorSynthSlicer.panel.viewSection import registerLayouts

        registerSample()
        if slicer.app.layoutManager() is not None:
            registerLayouts()
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, self._onSceneLoaded)

    def _onSceneLoaded(self, scene: slicer.vtkMRMLScene, _event: str) -> None:
        # The spheres are not saved. Starting the module draws them again, even if it is not opened.
        if scene.GetSingletonNode("TumorSynth", "vtkMRMLScriptedModuleNode") is not None:
            qt.QTimer.singleShot(0, lambda: slicer.util.getModuleLogic("TumorSynth"))


class TumorSynthWidget(ScriptedLoadableModuleWidget):
    panel: Any = None

    def setup(self) -> None:
        super().setup()
        if _isSlicerTooOld():
            message = _("TumorSynth needs Slicer 5.12 or later. This is {version}.")
            self.layout.addWidget(qt.QLabel(message.format(version=slicer.app.applicationVersion)))
            self.layout.addStretch()
            return
        from TumorSynthSlicer.panel.applicationLogic import ApplicationLogic
        from TumorSynthSlicer.panel.panel import Panel

        form = slicer.util.loadUI(self.resourcePath("UI/TumorSynth.ui"))
        self.layout.addWidget(form)
        self.logic = ApplicationLogic(slicer.mrmlScene)
        self.panel = Panel(slicer.util.childWidgetVariables(form), self.logic)
        if self.parent.isEntered:  # Reloading does not enter the module again.
            self.enter()

    def enter(self) -> None:
        if self.panel is not None:
            self.panel.enter()

    def exit(self) -> None:
        if self.panel is not None:
            self.panel.exit()

    def cleanup(self) -> None:
        if self.panel is not None:
            self.panel.cleanup()
            self.logic.cleanup()


class TumorSynthTest(ScriptedLoadableModuleTest):
    """What Reload and Test runs. It closes the scene."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_circlesBecomeATumorOfTheirVolume()

    def test_circlesBecomeATumorOfTheirVolume(self) -> None:
        from TumorSynthLib.domain.tumor import ball_volume_mm3

        logic = slicer.util.getModuleLogic("TumorSynth")
        source = logic.loadSample()
        original = slicer.util.arrayFromVolume(source).copy()
        logic.addCircles(center=(-25, 10, 20), radii=(20, 13, 7), seed=1)
        output = logic.synthesize()

        necrosis = slicer.util.arrayFromSegmentBinaryLabelmap(output.segmentation, "Necrosis", source) > 0
        synthetic = slicer.util.arrayFromVolume(output.volumes["t1"])
        self.assertAlmostEqual(necrosis.sum() / ball_volume_mm3(7), 1, delta=0.05)
        self.assertLess(synthetic[necrosis].mean(), original[necrosis].mean())
        self.assertTrue((slicer.util.arrayFromVolume(source) == original).all())
        self.delayDisplay(_("Test passed"))
