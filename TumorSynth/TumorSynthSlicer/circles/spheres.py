"""How circles are drawn: as spheres, whose cuts are concentric circles in every slice view."""

import slicer
import vtk

from TumorSynthLib import Tumor

from ..nodes.scratch import addRegionModels, removeWithDisplay


class Spheres:
    """They enter the scene when they are first shown."""

    def __init__(self, scene: slicer.vtkMRMLScene) -> None:
        self._scene = scene
        self.models: list[slicer.vtkMRMLModelNode] = []

    def _add(self) -> None:
        self.models = addRegionModels(self._scene, "TumorSynth sphere")
        self._sources = [vtk.vtkSphereSource() for _ in self.models]
        for source, model in zip(self._sources, self.models, strict=True):
            source.SetThetaResolution(48)
            source.SetPhiResolution(32)
            model.SetPolyDataConnection(source.GetOutputPort())
            model.GetDisplayNode().SetVisibility3D(False)
            model.GetDisplayNode().SetSliceIntersectionThickness(2)

    def show(self, tumor: Tumor, visible: bool) -> None:
        if not self.models:
            self._add()
        for source, model, radius_mm in zip(self._sources, self.models, tumor.radii, strict=True):
            source.SetCenter(tumor.center)
            source.SetRadius(radius_mm)
            source.Update()
            if (display := model.GetDisplayNode()) is not None:
                display.SetVisibility(visible and radius_mm > 0)

    def remove(self) -> None:
        for model in self.models:
            removeWithDisplay(self._scene, model)
