"""What the user has set up in the scene: the scan, the circles or a drawing, and the settings."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer
import vtk
from slicer.util import VTKObservationMixin

from TumorSynthLib import Tumor, TumorSynthError
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.tumor import PRESETS
from TumorSynthLib.models.catalog import tumor_models

from .circles.circleList import CircleList
from .circles.circles import Circles, newSeed
from .nodes.segmentations import addTumorSegments
from .state.parameters import SCAN_ROLES, Parameters, plainlyNamedVolumes
from .state.records import Settings
from .synthesis.synthesis import Request, Synthesis
from .translation import tr as _
from .views.display import Display

_SEGMENTATION, _VOLUME = "vtkMRMLSegmentationNode", "vtkMRMLScalarVolumeNode"
ROLE_CLASSES = {
    **dict.fromkeys(CONTRASTS, (_VOLUME,)),
    "brainMask": ("vtkMRMLLabelMapVolumeNode", _VOLUME, _SEGMENTATION),
    "labels": (_SEGMENTATION,),
    "drawing": (_SEGMENTATION,),
}
_INPUT_EVENTS = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkSegmentation.SegmentModified,
    slicer.vtkSegmentation.SegmentRemoved,
)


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
        self.addObserver(scene, scene.EndImportEvent, self._watchInputs)
        self.addObserver(scene, scene.EndCloseEvent, self._onSceneClosed)
        self._watchInputs()

    def cleanup(self) -> None:
        """Takes the preview and the spheres out of the scene, and stops observing it."""
        self.removeObservers()
        self._inputObservers.removeObservers()
        self.display.removeObservers()
        self.display.clearPreview()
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
        volumes = plainlyNamedVolumes(self.scene)
        if self.parameters.volumes().items() <= volumes.items():
            self.setInputs(**volumes)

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
        before = self.parameters.volumes()
        self.parameters.setReferences(nodes)
        if self.parameters.volumes() != before:
            self.display.showOutput(None)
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

    def addCircles(
        self,
        center: tuple[float, float, float],
        radii: tuple[float, float, float] = PRESETS["glioblastoma"],
        seed: int | None = None,
        prominence: float = 1.0,
        kind: str | None = None,
    ) -> Circles:
        """Without a seed, one is drawn. A drawn tumor that was in use is set aside."""
        tumor = Tumor(center, radii, newSeed() if seed is None else seed, prominence, kind)
        self.sync()
        self.setInputs(drawing=None)
        return self.circles.add(tumor, self.settings)

    def removeCircles(self, circles: Circles) -> None:
        self.circles.remove(circles)

    def _changed(self, *_args: Any) -> None:
        self.onChange()

    def _watchInputs(self, *_args: Any) -> None:
        self._inputObservers.removeObservers()
        for node in {self.parameters.reference(role) for role in ROLE_CLASSES} - {None}:
            for event in _INPUT_EVENTS:
                self._inputObservers.addObserver(node, event, self._changed)
        self._changed()

    def _onSceneClosed(self, *_args: Any) -> None:
        self.display.forgetPreview()
        self.synthesis.forgetScan()
        self._watchInputs()
