"""What the views show: the scan, the preview, or the last output."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import slicer
from slicer.util import VTKObservationMixin

from TumorSynthLib import Volume
from TumorSynthLib.domain.contrasts import CONTRAST_TITLES, CONTRASTS

from ..nodes.scratch import addScratchVolume, removeWithDisplay
from ..nodes.volumes import copyWindow
from ..results.outputs import Output, Painting, VolumeNodes, fillVolumes
from ..state.parameters import Parameters
from ..synthesis.synthesis import Request
from ..translation import tr as _
from .host import Host
from .outline import Outline
from .slices import Slices

if TYPE_CHECKING:
    from TumorSynthLib import Result, Scan

_OUTPUT = "output."


class Display(VTKObservationMixin):
    """The preview reuses one set of scratch nodes, so any number of previews leaves nothing behind.

    shown: the request whose painted result the views show, if any.
    loaded: whether the output came from a file, so that its request is not yet known.
    """

    def __init__(self, scene: slicer.vtkMRMLScene, parameters: Parameters) -> None:
        super().__init__()
        self.slices = Slices(scene, parameters)
        self.showingOutlines = True
        self._scene = scene
        self._parameters = parameters
        self._windows: dict[str, tuple[float, float] | None] = {}
        self._fitted: dict[str, tuple[float, float] | None] = {}
        self.forget()
        self.addObserver(scene, scene.EndImportEvent, self._onSceneLoaded)
        self._onSceneLoaded()

    def forget(self) -> None:
        """For when the scene was closed, and took the nodes with it."""
        self.shown: Request | None = None
        self.showingOriginal = self.loaded = False
        self.previewVolumes: dict[str, slicer.vtkMRMLScalarVolumeNode] = {}
        self.outline: Outline | None = None
        self.host: Host | None = None
        self._centeredBrain: Volume | None = None

    @property
    def originals(self) -> VolumeNodes:
        """The scan's nodes, with its estimated contrasts."""
        nodes = self._parameters.volumes() | (self.host.estimates if self.host else {})
        return {contrast: nodes[contrast] for contrast in CONTRASTS if contrast in nodes}

    @property
    def synthetic(self) -> VolumeNodes:
        return self.previewVolumes or self._parameters.volumes(_OUTPUT)

    @property
    def volumes(self) -> VolumeNodes:
        """The nodes that the slice views can switch between."""
        return self.originals if self.showingOriginal or not self.synthetic else self.synthetic

    @property
    def canCompare(self) -> bool:
        return bool(self.synthetic and self.originals)

    @property
    def outputSegmentation(self) -> slicer.vtkMRMLSegmentationNode | None:
        return self._parameters.reference(_OUTPUT + "segmentation")

    def showContrast(self, contrast: str | None = None) -> None:
        """Without one, each view keeps its own."""
        self.slices.show(self.volumes, self.originals, self.synthetic, contrast)

    def showOriginal(self, original: bool) -> None:
        self.keepAdjustedWindows()
        self.showingOriginal = original
        self.showContrast()
        self._showOverlays()

    def showOutlines(self, visible: bool) -> None:
        self.showingOutlines = visible
        self._showOverlays()

    def drawOutline(self, labelVolumes: Sequence[Volume]) -> None:
        if self.outputSegmentation is not None:
            self._setOutput(None)
            self.showContrast()
        self.shown = None
        self.outline = self.outline or Outline(self._scene)
        self.outline.draw(labelVolumes)
        self._showOverlays()

    def showHost(self, scan: "Scan | None") -> None:
        self.keepAdjustedWindows()
        if (earlier := self.host) is not None and earlier.scan is scan:
            return
        self.host = None if scan is None else Host(self._scene, scan, self._parameters.volumes())
        if self.host is not None and self.host.scan.brain_mask is not self._centeredBrain:
            self._centeredBrain = self.host.scan.brain_mask
            self.host.faceCameras()
        if earlier is not None:
            self.showContrast()
            self._remove(earlier.nodes)

    def fitTo(self, result: "Result") -> None:
        """Shows its host. A window that the user has not set is fitted: Slicer's own ends where a tumor begins."""
        self.showHost(result.scan)
        for contrast, (low, high) in result.windows().items():
            display = (node := self.originals[contrast]).GetDisplayNode()
            if display is not None and (display.GetAutoWindowLevel() or _window(node) == self._fitted.get(contrast)):
                display.AutoWindowLevelOff()
                display.SetWindowLevelMinMax(low, high)
                self._fitted[contrast] = _window(node)

    def showPreview(self, result: "Result") -> None:
        self.fitTo(result)
        unused = [self.previewVolumes.pop(contrast) for contrast in set(self.previewVolumes) - set(result.volumes)]
        name, kept = _("{contrast} preview"), self.previewVolumes
        self.previewVolumes = {
            contrast: kept.get(contrast) or addScratchVolume(self._scene, name.format(contrast=title))
            for contrast, title in CONTRAST_TITLES.items()
            if contrast in result.volumes
        }
        fillVolumes(Painting(result.volumes, result.labels, result.scan.estimated), self.originals, self.previewVolumes)
        self._windows = {contrast: _window(node) for contrast, node in self.previewVolumes.items()}
        self.drawOutline([result.labels])
        self.showOriginal(False)
        self._remove(unused)

    def showOutput(self, output: Output | None) -> None:
        """None sets the last output aside; it stays in the scene."""
        self._setOutput(output)
        self._endPreview()

    def endPreview(self) -> None:
        if self.previewVolumes or self.outline:
            self._endPreview()

    def keepAdjustedWindows(self) -> None:
        """What the user did to the window and level of the preview was meant for the scan."""
        for contrast, original in self.originals.items():
            preview = self.previewVolumes.get(contrast)
            if preview is not None and _window(preview) != self._windows.get(contrast):
                copyWindow(preview, original)
                self._windows[contrast] = _window(preview)

    def _setOutput(self, output: Output | None) -> None:
        if (earlier := self.outputSegmentation) is not None:
            earlier.SetDisplayVisibility(False)
        nodes = {} if output is None else {**output.volumes, "segmentation": output.segmentation}
        self._parameters.setReferences({_OUTPUT + role: nodes.get(role) for role in (*CONTRASTS, "segmentation")})
        self.loaded = False

    def _endPreview(self) -> None:
        self.keepAdjustedWindows()
        nodes = [*self.previewVolumes.values(), *(self.outline.models if self.outline else ())]
        self.previewVolumes, self.outline, self.shown = {}, None, None
        self.showOriginal(False)
        self._remove(nodes)

    def _remove(self, nodes: Sequence[slicer.vtkMRMLDisplayableNode]) -> None:
        for node in nodes:
            removeWithDisplay(self._scene, node)

    def _showOverlays(self) -> None:
        for node in filter(None, [*(self.outline.models if self.outline else ()), self.outputSegmentation]):
            if (display := node.GetDisplayNode()) is not None:
                display.SetVisibility(not self.showingOriginal)
                display.SetVisibility2D(self.showingOutlines)

    def _onSceneLoaded(self, *_args: Any) -> None:
        self.loaded = True
        if self.slices.areEmpty:  # It was saved during a preview, and previews are not saved.
            self.showContrast()


def _window(node: slicer.vtkMRMLScalarVolumeNode) -> tuple[float, float] | None:
    display = node.GetDisplayNode()
    return None if display is None else (display.GetWindow(), display.GetLevel())
