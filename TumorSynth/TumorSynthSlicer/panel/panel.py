"""Ties the panel's sections to the logic, and keeps the preview in step with the scene."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from TumorSynthLib import TumorSynthError

from ..logic import modelDiffersMessage
from ..state.parameters import isInputVolume
from ..synthesis.synthesis import Request
from ..synthesis.tasks import Task
from .applicationLogic import ApplicationLogic
from .dependencies import ensureEngine
from .resultSection import ResultSection
from .runner import Job, Runner
from .scanSection import ScanSection
from .status import Status
from .tumorSection import TumorSection

_RELEASE_POLL_MS = 20


class Panel(VTKObservationMixin):
    """A change only asks for a refresh. That runs from the event loop, where editing the scene is safe."""

    def __init__(self, ui: Any, logic: ApplicationLogic) -> None:
        super().__init__()
        self.ui = ui
        self.logic = logic
        self.status = Status(ui)
        self.runner = Runner(self._refreshSoon)
        self._entered = self._refreshing = self._declined = self._volumesLoaded = False
        self._outlined: Request | None = None
        # A preview that failed or was canceled is not tried again until something changes.
        self._attempted: Request | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._refresh)
        self._scanSection = ScanSection(ui, logic, self._connect)
        self._tumorSection = TumorSection(ui, logic, self._connect)
        self._resultSection = ResultSection(ui, logic, self._connect, self._start)
        self._connect(ui.cancelButton, "clicked()", self._onCancel)
        self._connect(ui.previewCheckBox, "toggled(bool)", self._onPreviewToggled)
        logic.onChange = self._refreshSoon
        scene = logic.scene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(scene, scene.NodeAddedEvent, self._onNodeAdded)
        interaction = scene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._refreshSoon)
        crosshair = scene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        self.addObserver(crosshair, crosshair.CursorPositionModifiedEvent, self._onCursorMoved)

    @property
    def idle(self) -> bool:
        """Whether the panel and the views have caught up with every change."""
        return not (self.runner.jobs or self._timer.active or self._refreshing)

    @property
    def _dragging(self) -> bool:
        onSlider = bool(qt.QApplication.mouseButtons() & qt.Qt.LeftButton)
        return onSlider or any(circles.dragging for circles in self.logic.circles)

    def enter(self) -> None:
        self._entered = True
        self._volumesLoaded = not self.logic.parameters.volumes()
        self._attempted = None
        self._refreshSoon()

    def exit(self) -> None:
        """Other modules get the real nodes in the views, not a preview that they cannot list."""
        self._entered = False
        self._tumorSection.endPlacing()
        if all(job.isPreview for job in self.runner.jobs):
            self.runner.cancel()
        self.logic.clearPreview()

    def cleanup(self) -> None:
        self.removeObservers()
        self._tumorSection.endPlacing()
        self.runner.shutdown()
        self.logic.onChange = lambda: None
        self._timer.stop()

    def _connect(self, widget: qt.QWidget, signal: str, action: Callable[..., object]) -> None:
        """Runs `action` for the user's own input only, and shows its error in the panel."""

        def slot(*arguments: Any) -> None:
            if self._refreshing:
                return
            if not self.status.isError or self._attempted is None:
                self.status.tell()
            try:
                action(*arguments)
            except Exception as error:
                self.status.fail(error)
            self._refreshSoon()

        widget.connect(signal, slot)

    def _start(self, task: Task[Any], describe: Callable[[Any], str]) -> None:
        ensureEngine()
        self._declined = False
        self.status.tell()
        self.runner.start(Job(task, lambda value: self.status.tell(describe(value)), self.status.fail))

    def _refreshSoon(self, *_args: Any) -> None:
        self._timer.start(0)

    def _refresh(self) -> None:
        if self._refreshing or self.logic.scene.IsBatchProcessing():
            self._timer.start(_RELEASE_POLL_MS)
            return
        self._refreshing = True
        try:
            hint, problems = self._refreshSections()
        except Exception as error:
            self.status.fail(error)
            hint, problems = "", []
        finally:
            self._refreshing = False
        self.status.show(self.runner.step, hint, problems)

    def _refreshSections(self) -> tuple[str, list[str]]:
        logic = self.logic
        logic.sync()
        if self._volumesLoaded and self._entered:
            self._volumesLoaded = False
            logic.guessScan()
        self._tumorSection.refresh()
        self._scanSection.refresh()
        hint = self._updatePreview()
        self._resultSection.refresh(busy=any(not job.isPreview for job in self.runner.jobs))
        if self._tumorSection.placement is not None:
            hint = _("Click in a slice view, inside the brain.")
        return hint, [*logic.circles.problems, *[modelDiffersMessage()] * logic.modelDiffers]

    def _updatePreview(self) -> str:
        """Returns what the user could do next."""
        logic = self.logic
        try:
            request = logic.request()
        except TumorSynthError as missing:
            logic.clearPreview()
            return str(missing)
        if self._entered and self.ui.previewCheckBox.checked and not self._declined and request != logic.display.shown:
            if self._dragging:
                self._outline(request)
                self._timer.start(_RELEASE_POLL_MS)
            elif request != self._attempted and not self.runner.jobs:
                self._preview(request)
        return _("Adjust the tumor, then press Apply.")

    def _outline(self, request: Request) -> None:
        if request not in (self._outlined, self._attempted):
            self._outlined, self._attempted = request, None
            self.status.tell()
            try:
                self.logic.outline()
            except TumorSynthError as error:
                self._onPreviewFailed(error)

    def _preview(self, request: Request) -> None:
        self._attempted, self._outlined = request, None
        self.status.tell()
        try:
            ensureEngine()
        except TumorSynthError:
            self._declined = True
            raise
        self.runner.start(Job(self.logic.previewing(), self._onPreviewed, self._onPreviewFailed, isPreview=True))

    def _onPreviewed(self, _none: None) -> None:
        self._attempted = None

    def _onPreviewFailed(self, error: Exception) -> None:
        self.logic.clearPreview()
        self.status.fail(error)

    def _onPreviewToggled(self, _on: bool) -> None:
        self._attempted = None
        self.logic.clearPreview()

    def _onCancel(self) -> None:
        self.runner.cancel()
        self.status.tell(_("Canceled."))

    def _onCursorMoved(self, *_args: Any) -> None:
        if self._entered and not self._refreshing:
            self._tumorSection.faceViewUnderCursor()

    def _onSceneClosing(self, *_args: Any) -> None:
        self.runner.cancel()
        self._tumorSection.endPlacing()
        self._attempted = None
        self.status.tell()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeAdded(self, _scene: Any, _event: str, node: slicer.vtkMRMLNode) -> None:
        if isInputVolume(node) and not self.logic.scene.IsImporting():
            self._volumesLoaded = True
