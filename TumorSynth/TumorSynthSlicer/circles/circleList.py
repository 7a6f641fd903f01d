"""All the circles of a scene, and the placing of new ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

import slicer

from TumorSynthLib import Tumor, TumorSynthError

from ..nodes.lookup import nodesOfClass
from ..nodes.scratch import addScratchNode, removeWithDisplay
from ..state.records import Settings
from ..translation import tr as _
from .circles import Circles, holdsCircles, readCircles

_POINT_LIST = "vtkMRMLMarkupsFiducialNode"


class CircleList:
    """A sequence of `Circles`. `read` brings it up to date with the scene, and `draw` the scene with it.

    selected: the circles that were touched last, which the panel's sliders act on.
    problems: why any saved circles could not be read. Their nodes are left as they are.
    brought: the settings that came with a loaded markups file, until they are stored.
    """

    def __init__(self, scene: slicer.vtkMRMLScene, onChange: Callable[[], None]) -> None:
        self.selected: Circles | None = None
        self.problems: list[str] = []
        self._scene = scene
        self._onChange = onChange
        self.brought: Settings | None = None
        self._items: list[Circles] = []
        self._deleted: list[Circles] = []

    def __iter__(self) -> Iterator[Circles]:
        return iter(list(self._items))

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Circles:
        return self._items[index]

    def read(self) -> None:
        """Drops deleted circles and takes up loaded ones. It changes nothing in the scene."""
        for circles in self:
            if not self._scene.IsNodePresent(circles.node):
                self._drop(circles)
        self.problems = []
        known = [circles.node for circles in self]
        for node in nodesOfClass(self._scene, _POINT_LIST):
            if node not in known and holdsCircles(node):
                try:
                    tumor, settings = readCircles(node)
                except TumorSynthError as error:
                    self.problems.append(f"{node.GetName()}: {error}")
                    continue
                self.brought = self.brought if self._items else settings
                self._take(node, tumor, settings)

    def draw(self) -> None:
        """Takes away the spheres of deleted circles, and adds those of loaded ones."""
        while self._deleted:
            self._deleted.pop().release()
        for circles in self:
            circles.draw()

    def add(self, tumor: Tumor, settings: Settings) -> Circles:
        node = self._scene.AddNewNodeByClass(_POINT_LIST, self._scene.GenerateUniqueName(_("Tumor")))
        node.CreateDefaultDisplayNodes()
        _styleHandles(node.GetDisplayNode())
        circles = self._take(node, tumor, settings)
        self.draw()
        return circles

    def remove(self, circles: Circles) -> None:
        self._drop(circles)
        self.draw()
        removeWithDisplay(self._scene, circles.node)

    def clear(self) -> None:
        for circles in self:
            self.remove(circles)

    def restore(self, tumors: Sequence[tuple[str, Tumor]], settings: Settings) -> None:
        """Makes the list hold these names and tumors. Circles that stay keep their nodes."""
        for circles in self._items[len(tumors) :]:
            self.remove(circles)
        for index, (name, tumor) in enumerate(tumors):
            circles = self[index] if index < len(self) else self.add(tumor, settings)
            circles.node.SetName(name)
            if circles.tumor != tumor:
                circles.update(**asdict(tumor))

    def select(self, circles: Circles) -> None:
        self.selected = circles
        self._onChange()

    def setVisible(self, visible: bool) -> None:
        for circles in self:
            circles.node.SetDisplayVisibility(visible)
        self._onChange()

    def _drop(self, circles: Circles) -> None:
        self._items.remove(circles)
        self._deleted.append(circles)
        if not self._items:
            self.brought = None
        if self.selected is circles:
            self.selected = self._items[-1] if self._items else None
        self._onChange()

    def _take(self, node: slicer.vtkMRMLMarkupsFiducialNode, tumor: Tumor, settings: Settings) -> Circles:
        circles = Circles(node, tumor, settings, self.select)
        self._items.append(circles)
        self.select(circles)
        return circles


class Placement:
    """Puts the views in place mode for one click.

    The click goes to a node of its own, which `finish` removes. Call that once `waiting` is false,
    and not from within an observer: the view is still using the node then.
    """

    def __init__(self, scene: slicer.vtkMRMLScene) -> None:
        self._scene = scene
        self._node = addScratchNode(
            scene,
            slicer.vtkMRMLMarkupsFiducialNode(),
            slicer.vtkMRMLMarkupsFiducialDisplayNode(),
            "TumorSynth",
        )
        _styleHandles(self._node.GetDisplayNode())
        self._selection = scene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
        self._interaction = scene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
        self._selection.SetReferenceActivePlaceNodeClassName(_POINT_LIST)
        self._selection.SetActivePlaceNodeID(self._node.GetID())
        self._interaction.SwitchToSinglePlaceMode()

    @property
    def waiting(self) -> bool:
        return (
            self._interaction.GetCurrentInteractionMode() == self._interaction.Place
            and self._selection.GetActivePlaceNodeID() == self._node.GetID()
            and self._node.GetNumberOfDefinedControlPoints() == 0
        )

    def finish(self) -> tuple[float, float, float] | None:
        """The point that was clicked, if any."""
        if self._selection.GetActivePlaceNodeID() == self._node.GetID():
            self._interaction.SwitchToViewTransformMode()
        clicked = self._node.GetNumberOfDefinedControlPoints() > 0
        point = tuple(self._node.GetNthControlPointPositionWorld(0)) if clicked else None
        removeWithDisplay(self._scene, self._node)
        return point


def _styleHandles(display: slicer.vtkMRMLMarkupsDisplayNode) -> None:
    display.SetPointLabelsVisibility(False)
    display.SetGlyphScale(2.8)
    display.SetSelectedColor(1.0, 0.35, 0.85)
    display.SetColor(0.1, 0.6, 1.0)
    display.SetOccludedVisibility(True)
    # In 3D a dragged handle would otherwise jump onto whatever surface lies behind it.
    display.SetSnapMode(display.SnapModeUnconstrained)
