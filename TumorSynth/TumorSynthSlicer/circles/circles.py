"""One tumor's circles: a point list with a handle for the center and one for each radius."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
from slicer.util import VTKObservationMixin, arrayFromVTKMatrix

from TumorSynthLib import Tumor
from TumorSynthLib.domain.tumor import MAX_RADIUS_MM, MIN_RADIUS_MM, fitting_kinds

from ..state import records
from ..state.records import Settings
from .presets import radiiFor
from .spheres import Spheres

HANDLES = ("center", "outer", "core", "necrosis")
# A handle nearer than this would cover the center's, so the region closes and its handle hides.
MIN_HANDLE_MM = 1.0
_MOVED_MM = 2e-3
_HANDLE_ANGLES = np.radians([0, 120, 240])


def newSeed() -> int:
    return secrets.randbelow(1_000_000)


def holdsCircles(node: slicer.vtkMRMLMarkupsNode) -> bool:
    return node.GetNumberOfControlPoints() > 0 and records.isRecord(node.GetNthControlPointDescription(0))


def readCircles(node: slicer.vtkMRMLMarkupsNode) -> tuple[Tumor, Settings]:
    """The record is in the center's description, the only text that both .mrb and .mrk.json keep."""

    def read(record: dict[str, Any]) -> tuple[Tumor, Settings]:
        center = node.GetNthControlPointPositionWorld(0)
        tumor = Tumor(center, record["radii"], record["seed"], record["prominence"], record.get("kind"))
        return tumor, Settings.fromRecord(record)

    return records.decode(node.GetNthControlPointDescription(0), read)


class Circles(VTKObservationMixin):
    """Keeps `node`, its spheres and `tumor` in step, whichever of them is changed.

    circles.update(radii=(20, 12, 5), seed=7)
    circles.setRadius(1, 25)    # the outer circle gives way
    """

    def __init__(
        self,
        node: slicer.vtkMRMLMarkupsFiducialNode,
        tumor: Tumor,
        settings: Settings,
        onChange: Callable[["Circles"], None],
    ) -> None:
        super().__init__()
        self.node = node
        self.tumor = _rounded(tumor)
        self.spheres = Spheres(node.GetScene())
        self._settings = settings
        self._onChange = onChange
        self._directions = _spreadIn(np.eye(3)[:2] * [[-1], [1]])
        self._writing = self.dragging = self.centerWasDragged = False
        for event in (node.PointModifiedEvent, node.PointRemovedEvent, node.TransformModifiedEvent):
            self.addObserver(node, event, self._onPointsChanged)
        self.addObserver(node, node.PointStartInteractionEvent, lambda *_: self._setDragging(True))
        self.addObserver(node, node.PointEndInteractionEvent, lambda *_: self._setDragging(False))
        self.addObserver(node, node.DisplayModifiedEvent, self._drawSpheres)

    @property
    def visible(self) -> bool:
        display = self.node.GetDisplayNode()
        return display is not None and bool(display.GetVisibility())

    def update(self, **changes: Any) -> None:
        """Sets any of `Tumor`'s fields. With radii that its kind does not fit, the seed picks the kind again."""
        if self.tumor.kind not in fitting_kinds(changes.get("radii", self.tumor.radii)):
            changes.setdefault("kind", None)
        self.tumor = _rounded(replace(self.tumor, **changes))
        self._write()
        self.node.SetDisplayVisibility(True)
        self._onChange(self)

    def setRadius(self, index: int, radius_mm: float) -> None:
        """Sets the outer (0), core (1) or necrosis (2) radius, and pushes the others to stay nested."""
        radius_mm = min(max(radius_mm, MIN_RADIUS_MM if index == 0 else 0), MAX_RADIUS_MM)
        outside = [max(other, radius_mm) for other in self.tumor.radii[:index]]
        inside = [min(other, radius_mm) for other in self.tumor.radii[index + 1 :]]
        self.update(radii=(*outside, radius_mm, *inside))

    def setKind(self, kind: str | None) -> None:
        """Radii that do not fit it give way."""
        self.update(kind=kind, radii=radiiFor(kind, self.tumor.radii))

    def newVariation(self) -> None:
        self.update(seed=newSeed())

    def faceView(self, sliceNode: slicer.vtkMRMLSliceNode) -> None:
        """Turns the handles into the plane of a slice view, where they can be grabbed."""
        axes = arrayFromVTKMatrix(sliceNode.GetSliceToRAS())[:3, :3].T
        if not self.dragging and np.abs(self._directions @ axes[2]).max() > 0.05:
            self._directions = _spreadIn(axes[:2])
            self._write()

    def carry(self, settings: Settings) -> None:
        """Stores the scene's settings too, so that this node's own file makes the same tumor again."""
        self._settings = settings
        self._write()

    def draw(self) -> None:
        """Brings the handles and spheres into the scene, if they are not there yet."""
        if not self.spheres.models:
            self._write()

    def release(self) -> None:
        """Leaves the node as a plain point list."""
        self.removeObservers()
        self.spheres.remove()

    def _positions(self) -> np.ndarray:
        offsets = self._directions * np.array(self.tumor.radii)[:, None]
        return np.vstack([np.zeros(3), offsets]) + self.tumor.center

    def _setDragging(self, dragging: bool) -> None:
        self.dragging = dragging
        self._write()
        self._onChange(self)

    def _onPointsChanged(self, *_: Any) -> None:
        node = self.node
        if self._writing or node.GetScene() is None or node.GetScene().IsClosing():
            return
        if not node.GetNumberOfControlPoints() == node.GetNumberOfDefinedControlPoints() == len(HANDLES):
            self._write()  # A deleted handle comes back.
            return
        points = np.array([node.GetNthControlPointPositionWorld(index) for index in range(len(HANDLES))])
        moved = np.flatnonzero(np.linalg.norm(points - self._positions(), axis=1) > _MOVED_MM).tolist()
        if 0 in moved:
            self.centerWasDragged = self.dragging
            self.update(center=points[0])
        elif moved:
            offset = points[moved[0]] - points[0]
            distance_mm = float(np.linalg.norm(offset))
            if distance_mm >= MIN_HANDLE_MM:
                self._directions[moved[0] - 1] = offset / distance_mm
            self.setRadius(moved[0] - 1, round(distance_mm, 1) if distance_mm >= MIN_HANDLE_MM else 0)

    def _write(self) -> None:
        node, tumor = self.node, self.tumor
        record = records.encode(
            self._settings, radii=tumor.radii, seed=tumor.seed, prominence=tumor.prominence, kind=tumor.kind
        )
        self._writing = True
        try:
            with slicer.util.NodeModify(node):
                if node.GetNumberOfControlPoints() != len(HANDLES):
                    node.SetFixedNumberOfControlPoints(False)
                    node.RemoveAllControlPoints()
                    for label in HANDLES:
                        node.AddControlPoint(tumor.center, label)
                    node.SetFixedNumberOfControlPoints(True)
                for index, position in enumerate(self._positions()):
                    node.SetNthControlPointPositionWorld(index, *position)
                for index, radius_mm in enumerate(tumor.radii, start=1):
                    node.SetNthControlPointSelected(index, False)
                    node.SetNthControlPointVisibility(index, radius_mm >= MIN_HANDLE_MM or self.dragging)
                node.SetNthControlPointDescription(0, record)
        finally:
            self._writing = False
        self._drawSpheres()

    def _drawSpheres(self, *_: Any) -> None:
        if self.node.GetScene() is not None:
            self.spheres.show(self.tumor, self.visible)


def _rounded(tumor: Tumor) -> Tumor:
    """To a micrometer, so that the center is the same after a trip through a file or a transform."""
    return replace(tumor, center=tuple(np.round(tumor.center, 3)))


def _spreadIn(planeAxes: np.ndarray) -> np.ndarray:
    """Three directions far apart in a plane, so that equal radii do not stack their handles."""
    return np.column_stack([np.cos(_HANDLE_ANGLES), np.sin(_HANDLE_ANGLES)]) @ planeAxes
