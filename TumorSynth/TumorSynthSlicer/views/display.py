"""What the views show: the scan, the preview, or the last output."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import slicer
from slicer.util import VTKObservationMixin

from TumorSynthLib import Volume
from TumorSynthLib.domain.contrasts import CONTRAST_TITLES, CONTRASTS

from ..nodes.lookup import nodesOfClass
from ..nodes.scratch import addScratchNode, removeWithDisplay
from ..nodes.volumes import copyWindow
from ..results.outputs import Output, VolumeNodes, fillVolumes
from ..state.parameters import CONTRAST_ATTRIBUTE, Parameters
from ..synthesis.synthesis import Request
from ..translation import tr as _
from .outline import Outline

if TYPE_CHECKING:
    from TumorSynthLib import Result

_OUTPUT = "output."


class Display(VTKObservationMixin):
    """The preview reuses one set of scratch nodes, so any number of previews leaves nothing behind.

    shown: the request whose painted result the views show, if any.
    """

    def __init__(self, scene: slicer.vtkMRMLScene, parameters: Parameters) -> None:
        super().__init__()
        self.shown: Request | None = None
        self.showingOriginal = False
        self.previewVolumes: dict[str, slicer.vtkMRMLScalarVolumeNode] = {}
        self.outline: Outline | None = None
        self._outlineWanted = True
        self._scene = scene
        self._parameters = parameters
        self._windows: dict[str, tuple[float, float] | None] = {}
        # By view: the contrast that it shows in place of an estimated one, which the original lacks.
        self._standIns: dict[str, tuple[str | None, str | None]] = {}
        self.addObserver(scene, scene.EndImportEvent, self._fillEmptyViews)
        self._fillEmptyViews()

    @property
    def volumes(self) -> VolumeNodes:
        """The nodes that the slice views can switch between."""
        synthetic = self.previewVolumes or self._parameters.volumes(_OUTPUT)
        return synthetic if synthetic and not self.showingOriginal else self._parameters.volumes()

    @property
    def canCompare(self) -> bool:
        return bool(self.previewVolumes or self._parameters.volumes(_OUTPUT))

    @property
    def contrast(self) -> str | None:
        """Of the first slice view."""
        return next((self._contrastIn(view) for view in self._views()), None)

    def showContrast(self, contrast: str) -> None:
        self._setBackgrounds(contrast)

    def showOriginal(self, original: bool) -> None:
        self.keepAdjustedWindows()
        self.showingOriginal = original
        self._setBackgrounds()
        self._showOverlays()

    def showOutline(self, labelVolumes: Sequence[Volume]) -> None:
        self.shown = None
        self.outline = self.outline or Outline(self._scene)
        self.outline.draw(labelVolumes)
        self._showOverlays()

    def setOutlineVisible(self, visible: bool) -> None:
        if visible != self._outlineWanted:
            self._outlineWanted = visible
            self._showOverlays()

    def showPreview(self, result: "Result") -> None:
        self.keepAdjustedWindows()
        unused = [self.previewVolumes.pop(contrast) for contrast in set(self.previewVolumes) - set(result.volumes)]
        for contrast in result.volumes:
            if contrast not in self.previewVolumes:
                node, display = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLScalarVolumeDisplayNode()
                name = _("{contrast} preview").format(contrast=CONTRAST_TITLES[contrast])
                self.previewVolumes[contrast] = addScratchNode(self._scene, node, display, name)
                display.SetDefaultColorMap()
        fillVolumes(result, self._parameters.volumes(), self.previewVolumes)
        self._windows = {contrast: _window(node) for contrast, node in self.previewVolumes.items()}
        self.showOutline([result.labels])
        self.showOriginal(False)
        for node in unused:
            removeWithDisplay(self._scene, node)

    def showOutput(self, output: Output | None) -> None:
        """None sets the last output aside; it stays in the scene."""
        if (earlier := self._parameters.reference(_OUTPUT + "segmentation")) is not None:
            earlier.SetDisplayVisibility(False)
        nodes = {} if output is None else {**output.volumes, "segmentation": output.segmentation}
        self._parameters.setReferences({_OUTPUT + role: nodes.get(role) for role in (*CONTRASTS, "segmentation")})
        self._endPreview()

    def clearPreview(self) -> None:
        if self.previewVolumes or self.outline:
            self.keepAdjustedWindows()
            self._endPreview()

    def forgetPreview(self) -> None:
        """For when the scene was closed, and took the nodes with it."""
        self.previewVolumes, self.outline, self.showingOriginal = {}, None, False
        self.shown = None

    def centerViews(self, center_ras: Sequence[float]) -> None:
        """Moves each slice through the point, without panning."""
        for sliceNode in nodesOfClass(self._scene, "vtkMRMLSliceNode"):
            sliceNode.JumpSliceByOffsetting(*center_ras)

    def _endPreview(self) -> None:
        nodes = list(self.previewVolumes.values())
        if self.outline is not None:
            self.outline.remove()
        self.forgetPreview()
        self.showOriginal(False)
        for node in nodes:
            removeWithDisplay(self._scene, node)

    def _showOverlays(self) -> None:
        if self.outline is not None:
            self.outline.setVisible(self._outlineWanted and not self.showingOriginal)
        if (applied := self._parameters.reference(_OUTPUT + "segmentation")) is not None:
            applied.SetDisplayVisibility(self.outline is None and not self.showingOriginal)

    def _views(self) -> list[slicer.vtkMRMLSliceCompositeNode]:
        return nodesOfClass(self._scene, "vtkMRMLSliceCompositeNode")

    def _contrastIn(self, view: slicer.vtkMRMLSliceCompositeNode) -> str | None:
        node = view.GetNodeReference("backgroundVolume")
        sources = (contrast for contrast, source in self._parameters.volumes().items() if source is node)
        return next(sources, None if node is None else node.GetAttribute(CONTRAST_ATTRIBUTE))

    def _setBackgrounds(self, contrast: str | None = None) -> None:
        """Each view keeps its contrast, unless one is given."""
        volumes = self.volumes
        for view in self._views() if volumes else ():
            shown = self._contrastIn(view)
            standIn, wanted = self._standIns.pop(view.GetID(), (None, None))
            wanted = contrast or (wanted if shown == standIn else shown)
            if wanted is not None and wanted in volumes:
                view.SetBackgroundVolumeID(volumes[wanted].GetID())
            else:
                standIn = "t1" if "t1" in volumes else next(iter(volumes))
                view.SetBackgroundVolumeID(volumes[standIn].GetID())
                self._standIns[view.GetID()] = standIn, wanted

    def _fillEmptyViews(self, *_args: Any) -> None:
        """A scene that was saved during a preview opens with empty views, since previews are not saved."""
        if not any(view.GetNodeReference("backgroundVolume") for view in self._views()):
            self._setBackgrounds()

    def keepAdjustedWindows(self) -> None:
        """What the user did to the window and level of the preview was meant for the scan."""
        for contrast, source in self._parameters.volumes().items():
            preview = self.previewVolumes.get(contrast)
            if preview is not None and _window(preview) != self._windows.get(contrast):
                copyWindow(preview, source)


def _window(node: slicer.vtkMRMLScalarVolumeNode) -> tuple[float, float] | None:
    display = node.GetDisplayNode()
    return None if display is None else (display.GetWindow(), display.GetLevel())
