"""Which volume each slice view shows, and where."""

from collections.abc import Sequence

import slicer

from TumorSynthLib.domain.contrasts import CONTRASTS

from ..nodes.lookup import nodesOfClass
from ..results.outputs import VolumeNodes
from ..state.parameters import CONTRAST_ATTRIBUTE, Parameters

# The layout names of the views that compare.
CONTRAST_VIEWS = {f"TumorSynth-{contrast}": contrast for contrast in CONTRASTS}
BEFORE_VIEW, AFTER_VIEW = "TumorSynth-before", "TumorSynth-after"


class Slices:
    def __init__(self, scene: slicer.vtkMRMLScene, parameters: Parameters) -> None:
        self._scene = scene
        self._parameters = parameters
        # By view: the contrast that it shows in place of one that is not at hand, and that one.
        self._standIns: dict[str, tuple[str | None, str | None]] = {}

    @property
    def areEmpty(self) -> bool:
        return not any(view.GetNodeReference("backgroundVolume") for view in self._views())

    @property
    def contrast(self) -> str | None:
        """Of the first view on the screen."""
        return next((self._contrastIn(view) for view in self._views()), None)

    def background(self, sliceNode: slicer.vtkMRMLSliceNode | None) -> slicer.vtkMRMLVolumeNode | None:
        """Of that view, or else of the first on the screen."""
        views = [view for view in self._views() if sliceNode in (None, self._sliceNode(view))]
        return views[0].GetNodeReference("backgroundVolume") if views else None

    def center(self, center_ras: Sequence[float]) -> None:
        """Moves each slice through the point, without panning."""
        for sliceNode in nodesOfClass(self._scene, "vtkMRMLSliceNode"):
            sliceNode.JumpSliceByOffsetting(*center_ras)

    def show(self, usual: VolumeNodes, before: VolumeNodes, after: VolumeNodes, contrast: str | None) -> None:
        """Each view keeps its contrast, unless one is given."""
        drawing, compared = self._parameters.reference("drawing"), None
        for view in self._views() if usual else ():
            if drawing is not None and view.GetNodeReference("labelVolume") is drawing and usual is after:
                view.SetLabelVolumeID(None)
            if (name := view.GetLayoutName()) in CONTRAST_VIEWS:
                node = usual.get(CONTRAST_VIEWS[name])
                view.SetBackgroundVolumeID(None if node is None else node.GetID())
            elif name == BEFORE_VIEW:
                compared = self._showIn(view, before or after, contrast)
            elif name == AFTER_VIEW:
                self._showIn(view, after or before, compared)
            else:
                self._showIn(view, usual, contrast)

    def _showIn(self, view: slicer.vtkMRMLSliceCompositeNode, volumes: VolumeNodes, contrast: str | None) -> str:
        shown = self._contrastIn(view)
        standIn, wanted = self._standIns.pop(view.GetID(), (None, None))
        wanted = contrast or (wanted if shown == standIn else shown)
        chosen = next(each for each in (wanted, "t1", *volumes) if each is not None and each in volumes)
        if chosen != wanted:
            self._standIns[view.GetID()] = chosen, wanted
        view.SetBackgroundVolumeID(volumes[chosen].GetID())
        return chosen

    def _views(self) -> list[slicer.vtkMRMLSliceCompositeNode]:
        """Those on the screen come first, and the view before ahead of the one after."""

        def rank(view: slicer.vtkMRMLSliceCompositeNode) -> tuple[bool, bool]:
            sliceNode = self._sliceNode(view)
            return sliceNode is None or not sliceNode.IsMappedInLayout(), view.GetLayoutName() != BEFORE_VIEW

        return sorted(nodesOfClass(self._scene, "vtkMRMLSliceCompositeNode"), key=rank)

    def _sliceNode(self, view: slicer.vtkMRMLSliceCompositeNode) -> slicer.vtkMRMLSliceNode | None:
        return self._scene.GetSingletonNode(view.GetLayoutName(), "vtkMRMLSliceNode")

    def _contrastIn(self, view: slicer.vtkMRMLSliceCompositeNode) -> str | None:
        node = view.GetNodeReference("backgroundVolume")
        sources = (contrast for contrast, source in self._parameters.volumes().items() if source is node)
        return next(sources, None if node is None else node.GetAttribute(CONTRAST_ATTRIBUTE))
