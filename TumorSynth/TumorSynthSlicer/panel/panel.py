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
from ..synthesis.needs import NotInstalledError
from ..synthesis.synthesis import Request
from ..synthesis.tasks import Task
from .applicationLogic import ApplicationLogic
from .batchSection import BatchSection
from .resultSection import ResultSection
from .runner import Job, Runner
from .scanSection import ScanSection
from .status import Status
from .tumorSection import TumorSection
from .viewSection import ViewSection

_RELEASE_POLL_MS = 20


class Panel(VTKObservationMixin):
    """A change only asks for a refresh. That runs from the event loop, where editing the scene is safe."""

    def __init__(self, ui: Any, logic: ApplicationLogic) -> None:
        super().__init__()
        self.ui = ui
        self.logic = logic
        self.status = Status(ui)
        self.runner = Runner(self._refreshSoon)
        self._entered = self._refreshing = self._volumesLoaded = False
        self._declined = ""  # Why previews wait for packages.
        self._situation: Request | str = ""  # What there is to paint, or what is missing.
        self._outlined: Request | None = None
        # A preview that failed or was canceled is not tried again until something changes.
        self._attempted: Request | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._refresh)
        self._scanSection = ScanSection(ui, logic, self._connect, self._start)
        self._tumorSection = TumorSection(ui, logic, self._connect, self._start)
        self._viewSection = ViewSection(ui, logic, self._connect)
        self._batchSection = BatchSection(ui, logic, self._connect, self._start)
        self._resultSection = ResultSection(ui, logic, self._connect, self._start)
        self._connect(ui.cancelButton, "clicked()", self._onCancel)
        self._connect(ui.previewCheckBox, "toggled(bool)", self._onPreviewToggled)
        logic.onChange = self._refreshSoon
        scene = logic.scene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(scene, scene.NodeAddedEvent, self._onNodeAdded)
        interaction = scene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._refreshSoon)
        if (layout := scene.GetFirstNodeByClass("vtkMRMLLayoutNode")) is not None:  # Only with a main window.
            self.addObserver(layout, vtk.vtkCommand.ModifiedEvent, self._refreshSoon)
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

    def _connect(self, widget: qt.QObject, signal: str, action: Callable[..., object]) -> None:
        """Runs `action` for the user's own input only, and shows its error in the panel."""

        def slot(*arguments: Any) -> None:
            if self._refreshing:
                return
            if not self.status.isError or self._attempted is None:
                self.status.tell()
            try:
                action(*arguments)
            except Exception as error:
                self._onFailed(error)
            self._refreshSoon()

        widget.connect(signal, slot)

    def _start(self, task: Task[Any], describe: Callable[[Any], str]) -> None:
        self._declined = ""
        self.status.tell()
        self.runner.start(Job(task, lambda value: self.status.tell(describe(value)), self._onFailed))

    def _refreshSoon(self, *_args: Any) -> None:
        self._timer.start(0)

    def _refresh(self) -> None:
        if self._refreshing or self.logic.scene.IsBatchProcessing():
            self._timer.start(_RELEASE_POLL_MS)
            return
        self._refreshing = True
        try:
            with slicer.util.RenderBlocker():
                hint = self._refreshSections()
            problems, notice = self.logic.circles.problems, modelDiffersMessage() * self.logic.modelDiffers
        except Exception as error:
            self.status.fail(error)
            hint, problems, notice = "", [], ""
        finally:
            self._refreshing = False
        self.status.show(self.runner.step, hint, problems, notice)

    def _refreshSections(self) -> str:
        """Returns what the user could do next."""
        logic, tumors = self.logic, self._tumorSection
        logic.sync()
        if self._volumesLoaded and self._entered:
            self._volumesLoaded = False
            logic.guessScan()
        if tumors.placement is not None and not tumors.placement.waiting:
            tumors.endPlacing()
        self._noteSituation()
        if not self._dragging:
            logic.history.note()
        else:
            self._timer.start(_RELEASE_POLL_MS)
        logic.setAsideOutdated()
        self._updatePreview()
        busy = any(not job.isPreview for job in self.runner.jobs)
        for section in (self._scanSection, tumors, self._batchSection):
            section.refresh(busy)
        self._viewSection.refresh()
        self._resultSection.refresh(isinstance(self._situation, Request), busy)
        if tumors.placement is not None:
            return _("Click in a slice view, inside the brain.")
        if isinstance(self._situation, str):
            return self._situation
        if logic.display.outputSegmentation is not None:
            return _("This is the result. Export it, or edit the tumor again.")
        return self._declined or _("Adjust the tumor, then press Apply.")

    def _currentSituation(self) -> Request | str:
        try:
            return self.logic.request()
        except TumorSynthError as missing:
            return str(missing)

    def _noteSituation(self) -> None:
        """An error lasts until something changes. A tumor that is edited goes into the scan that is being viewed."""
        before, now = self._situation, self._currentSituation()
        if self._entered and isinstance(before, Request) and isinstance(now, Request) and before.tumors != now.tumors:
            self.logic.followView(keepCircles=True)
            now = self._currentSituation()
        if now != before and self.status.isError:
            self.status.tell()
        self._situation = now

    def _updatePreview(self) -> None:
        request, wanted = self._situation, self._entered and self.ui.previewCheckBox.checked and not self._declined
        if isinstance(request, str):
            self._attempted = None
            self.logic.clearPreview()
        elif wanted and request != self.logic.display.shown:
            if self._dragging:
                self._outline(request)
            elif request != self._attempted and not self.runner.jobs:
                self._preview(request)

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
        self.runner.start(Job(self.logic.previewing(), self._onPreviewed, self._onPreviewFailed, isPreview=True))

    def _onPreviewed(self, _none: None) -> None:
        self._attempted = None

    def _onPreviewFailed(self, error: Exception) -> None:
        self.logic.display.endPreview()
        self._onFailed(error)

    def _onFailed(self, error: Exception) -> None:
        if isinstance(error, NotInstalledError):
            self._declined = str(error)
        self._situation = self._currentSituation()
        self.status.fail(error)

    def _onPreviewToggled(self, _on: bool) -> None:
        self._attempted = None
        self.logic.clearPreview()

    def _onCancel(self) -> None:
        self.runner.cancel()
        if isinstance(self._situation, Request):
            self._attempted = self._situation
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
