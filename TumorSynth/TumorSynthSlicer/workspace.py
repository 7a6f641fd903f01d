"""What the user has set up in the scene: the scan, the circles or a drawing, and the settings."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Any

import slicer
import vtk
from slicer.util import VTKObservationMixin

from TumorSynthLib import Tumor, TumorSynthError
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.names import contrast_named_by
from TumorSynthLib.domain.tumor import GLIOBLASTOMA_RADII
from TumorSynthLib.models.catalog import tumor_models

from .circles.circleList import CircleList
from .circles.circles import Circles, newSeed
from .nodes.segmentations import addTumorSegments, noteNumbering
from .state.history import History
from .state.parameters import SCAN_ROLES, Parameters, inputVolumes, plainlyNamed
from .state.records import Settings
from .synthesis.synthesis import Request, Synthesis
from .translation import tr as _
from .views.display import Display

_SEGMENTATION, _LABEL_MAP, _VOLUME = "vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode", "vtkMRMLScalarVolumeNode"
ROLE_CLASSES = {
    **dict.fromkeys(CONTRASTS, (_VOLUME,)),
    "brainMask": (_LABEL_MAP, _VOLUME, _SEGMENTATION),
    "labels": (_SEGMENTATION, _LABEL_MAP),
    "drawing": (_SEGMENTATION, _LABEL_MAP),
}
_INPUT_EVENTS = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkSegmentation.SegmentModified,
    slicer.vtkSegmentation.SegmentRemoved,
)


@dataclass(frozen=True)
class _Edits:
    """What undo brings back. tumors: each with its name. drawing: a node's ID."""

    tumors: tuple[tuple[str, Tumor], ...]
    settings: Settings
    drawing: str | None


class Workspace(VTKObservationMixin):
    """onChange: called after any change, often from within a scene event. It must not edit the scene."""

    def __init__(self, scene: slicer.vtkMRMLScene) -> None:
        super().__init__()
        self.scene = scene
        self.onChange: Callable[[], None] = lambda: None
        self.parameters = Parameters(scene)
        self.synthesis = Synthesis(self.parameters)
        self.display = Display(scene, self.parameters)
        # Apart from the scene's, since a mixin lets go of its nodes only when all its observers are removed.
        self._inputObservers = VTKObservationMixin()
        self._circles = CircleList(scene, self._changed)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self._changed)
        self.history = History(self._edits, self._restore)
        self._earlierSeeds: dict[Circles | None, list[int]] = defaultdict(list)  # A drawn tumor's are under None.
        self.addObserver(scene, scene.EndImportEvent, self._onSceneChanged)
        self.addObserver(scene, scene.EndCloseEvent, self._onSceneClosed)
        self._watchInputs()

    def cleanup(self) -> None:
        """Takes the preview and the spheres out of the scene, and stops observing it."""
        self.removeObservers()
        self._inputObservers.removeObservers()
        self.display.removeObservers()
        self.display.endPreview()
        self.display.showHost(None)
        self._circles.draw()
        for circles in self._circles:
            circles.release()

    @property
    def circles(self) -> CircleList:
        self._circles.read()
        return self._circles

    @property
    def settings(self) -> Settings:
        """A markups file that was just loaded brings its settings along."""
        return self.circles.brought or self.parameters.settings

    @property
    def modelDiffers(self) -> bool:
        """Whether these tumors were last made by another model than the one that is loaded."""
        synthesizer = self.synthesis.synthesizer
        return synthesizer is not None and self.settings.modelChecksum not in ("", synthesizer.model.checksum)

    def sync(self) -> None:
        """Finishes what loading or deleting circles began: their spheres, and the settings that they bring.

        Each action calls it. That cannot be done as it happens, since the scene must not be edited within its events.
        """
        if (brought := self.circles.brought) is not None:
            self.parameters.settings, self._circles.brought = brought, None
        self._circles.draw()

    def request(self) -> Request:
        self.sync()
        return self.synthesis.request([circles.tumor for circles in self.circles])

    def setScan(self, **nodes: slicer.vtkMRMLNode | None) -> None:
        """Takes flair, t1, t1c, t2, brainMask, and labels for a tumor that the scan already has.

        What is not given is cleared.
        """
        self.setInputs(**dict.fromkeys(SCAN_ROLES) | nodes)

    def guessScan(self) -> None:
        """Chooses the loaded volumes whose names make their contrast plain, unless that undoes a choice."""
        volumes = plainlyNamed(inputVolumes(self.scene))
        if self.parameters.volumes().items() <= volumes.items():
            self.setInputs(**volumes)

    def viewedElsewhere(self, sliceNode: slicer.vtkMRMLSliceNode | None = None) -> dict[str, slicer.vtkMRMLNode]:
        """The scan that a view shows, if that is not the chosen one. It is a T1 unless its name says otherwise."""
        chosen = [self.parameters.reference(role) for role in ROLE_CLASSES]
        others = [node for node in inputVolumes(self.scene) if node not in chosen]
        if (viewed := self.display.slices.background(sliceNode)) is None or viewed not in others:
            return {}
        named = plainlyNamed(others)
        return named if viewed in named.values() else {contrast_named_by(viewed.GetName()) or "t1": viewed}

    def followView(self, sliceNode: slicer.vtkMRMLSliceNode | None = None, keepCircles: bool = False) -> None:
        """Chooses the scan that the user is looking at. The tumors of another scan do not come along, unless asked."""
        if volumes := self.viewedElsewhere(sliceNode):
            if self.parameters.volumes() and not keepCircles:
                self.circles.clear()
                self.setInputs(drawing=None)
            self.setScan(**volumes)

    def setInputs(self, **nodes: slicer.vtkMRMLNode | None) -> None:
        """Changes some of the scan's nodes, or `drawing`: a segmentation to use in place of the circles."""
        for role, node in nodes.items():
            if role not in ROLE_CLASSES:
                message = _("There is no input {role}; choose from {roles}.")
                raise TumorSynthError(message.format(role=role, roles=", ".join(ROLE_CLASSES)))
            fits = isinstance(node, tuple(getattr(slicer, name) for name in ROLE_CLASSES[role]))
            if node is not None and not (fits and self.scene.IsNodePresent(node)):
                message = _("{role} must be a {classes} in the scene.")
                raise TumorSynthError(message.format(role=role, classes=" or ".join(ROLE_CLASSES[role])))
        for node in nodes.values():
            if isinstance(node, slicer.vtkMRMLSegmentationNode):
                noteNumbering(node)
        volumes, drawing = self.parameters.volumes(), self.parameters.reference("drawing")
        self.display.keepAdjustedWindows()
        self.parameters.setReferences(nodes)
        if self.parameters.volumes() != volumes:
            self.display.showOutput(None)
            self.display.showHost(None)
        if self.parameters.reference("drawing") is not drawing:
            self.showHandles(True)
        self._watchInputs()

    def newDrawing(self) -> slicer.vtkMRMLSegmentationNode:
        """An empty segmentation with the three regions, to draw a tumor in. It replaces the circles."""
        self.synthesis.scanStamp()
        node = self.scene.AddNewNodeByClass(_SEGMENTATION, self.scene.GenerateUniqueName(_("Drawn tumor")))
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetOpacity2DFill(0.15)
        node.SetReferenceImageGeometryParameterFromVolumeNode(next(iter(self.parameters.volumes().values())))
        addTumorSegments(node)
        self.setInputs(drawing=node)
        return node

    def setOptions(self, **changes: Any) -> None:
        """Sets any of the fields of `Settings`, such as massEffect, fillMissing or keepDisplacement."""
        self.sync()
        settings = self.parameters.settings = replace(self.settings, **changes)
        for circles in self.circles:
            circles.carry(settings)
        self._changed()

    def setModel(self, model: str | os.PathLike[str]) -> None:
        """A shipped model's name, or a file. A model file is code: use only one that you trust."""
        shipped = model in tumor_models()
        self.synthesis.modelFile = None if shipped else Path(model).absolute()
        self.synthesis.forgetModel()
        self.setOptions(**{"model": model} if shipped else {})

    def setDevice(self, device: str | None) -> None:
        """ "cpu", "cuda" or "cuda:N". None is CUDA when present."""
        self.synthesis.device = device
        self.synthesis.forgetModel()
        self._changed()

    def addCircles(
        self,
        center: tuple[float, ...],
        radii: tuple[float, ...] = GLIOBLASTOMA_RADII,
        seed: int | None = None,
        prominence: float = 1.0,
        kind: str | None = None,
    ) -> Circles:
        """Without a seed, one is drawn. A drawn tumor that was in use is set aside."""
        tumor = Tumor(center, radii, newSeed() if seed is None else seed, prominence, kind)
        self.sync()
        self.setInputs(drawing=None)
        self.showHandles(True)
        return self.circles.add(tumor, self.settings)

    def removeCircles(self, circles: Circles) -> None:
        self.circles.remove(circles)

    def showHandles(self, visible: bool) -> None:
        """Of what is being painted: the drawn tumor, or else the circles."""
        if (drawing := self.parameters.reference("drawing")) is not None:
            drawing.SetDisplayVisibility(visible)
        self.circles.setVisible(visible and drawing is None)

    def centerViews(self) -> None:
        """On the selected tumor, or else on the image."""
        if (selected := self.circles.selected) is not None:
            self.display.slices.center(selected.tumor.center)
        elif (node := next(iter(self.display.volumes.values()), None)) is not None:
            node.GetRASBounds(bounds := [0.0] * 6)
            self.display.slices.center([(low + high) / 2 for low, high in batched(bounds, 2)])

    @property
    def edited(self) -> Circles | None:
        """The selected circles, unless a drawn tumor takes their place."""
        return self.circles.selected if self.parameters.reference("drawing") is None else None

    @property
    def seed(self) -> int:
        return self.settings.drawingSeed if self.edited is None else self.edited.tumor.seed

    @property
    def earlierSeeds(self) -> list[int]:
        return self._earlierSeeds[self.edited]

    def setSeed(self, seed: int) -> None:
        """Of the selected or drawn tumor."""
        if seed != (earlier := self.seed):
            self._writeSeed(seed)
            self.earlierSeeds.append(earlier)

    def previousVariation(self) -> None:
        if self.earlierSeeds:
            self._writeSeed(self.earlierSeeds.pop())

    def _writeSeed(self, seed: int) -> None:
        if self.edited is None:
            self.setOptions(drawingSeed=seed)
        else:
            self.edited.update(seed=seed)

    def _edits(self) -> _Edits:
        tumors = tuple((circles.node.GetName(), circles.tumor) for circles in self.circles)
        drawing, settings = self.parameters.reference("drawing"), Settings()
        with suppress(TumorSynthError):  # Unreadable settings are reported by each action.
            settings = replace(self.settings, modelChecksum="")
        return _Edits(tumors, settings, drawing and drawing.GetID())

    def _restore(self, edits: _Edits) -> None:
        self.setOptions(**asdict(replace(edits.settings, modelChecksum=self.settings.modelChecksum)))
        self.circles.restore(edits.tumors, self.settings)
        self.setInputs(drawing=self.scene.GetNodeByID(edits.drawing or ""))
        self.showHandles(True)

    def _changed(self, *_args: Any) -> None:
        self.onChange()

    def _watchInputs(self, *_args: Any) -> None:
        self._inputObservers.removeObservers()
        for node in {self.parameters.reference(role) for role in ROLE_CLASSES} - {None}:
            for event in _INPUT_EVENTS:
                self._inputObservers.addObserver(node, event, self._changed)
        self._changed()

    def _onSceneClosed(self, *_args: Any) -> None:
        self.display.forget()
        self.synthesis.forgetScan()
        self._onSceneChanged()

    def _onSceneChanged(self, *_args: Any) -> None:
        self.history.clear()
        self._earlierSeeds.clear()
        self._watchInputs()
