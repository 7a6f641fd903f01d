"""The preview's outline: surfaces that only the slice views show, where they are cut into lines."""

from collections.abc import Sequence

import numpy as np
import slicer
import vtk
from slicer.util import vtkMatrixFromArray
from vtk.util.numpy_support import numpy_to_vtk

from TumorSynthLib import Volume
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.domain.volume import bounding_box

from ..nodes.scratch import addRegionModels, removeWithDisplay


class Outline:
    """Models, because Slicer logs an error whenever an unlisted segmentation is shown or hidden."""

    def __init__(self, scene: slicer.vtkMRMLScene) -> None:
        self._scene = scene
        self.models = addRegionModels(scene, "TumorSynth outline")
        for model in self.models:
            model.GetDisplayNode().SetVisibility3D(False)

    def draw(self, labelVolumes: Sequence[Volume]) -> None:
        parts = [labels.part(bounding_box(labels.array)) for labels in labelVolumes if labels.array.any()]
        regions = [nested_regions(part.array) for part in parts]
        for index, model in enumerate(self.models):
            surfaces = vtk.vtkAppendPolyData()
            surfaces.AddInputData(vtk.vtkPolyData())
            for part, masks in zip(parts, regions, strict=True):
                surfaces.AddInputData(_surface(masks[index], part.affine))
            surfaces.Update()
            model.SetAndObservePolyData(surfaces.GetOutput())

    def setVisible(self, visible: bool) -> None:
        for model in self.models:
            model.SetDisplayVisibility(visible)

    def remove(self) -> None:
        for model in self.models:
            removeWithDisplay(self._scene, model)


def _surface(mask: np.ndarray, affine: np.ndarray) -> vtk.vtkPolyData:
    padded = np.pad(mask, 1).astype(np.uint8)
    image = vtk.vtkImageData()
    image.SetDimensions(padded.shape)
    image.SetOrigin(-1, -1, -1)
    image.GetPointData().SetScalars(numpy_to_vtk(padded.ravel(order="F"), deep=True))
    contour = vtk.vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, 0.5)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    toWorld = vtk.vtkTransform()
    toWorld.SetMatrix(vtkMatrixFromArray(affine))
    placed = vtk.vtkTransformFilter()
    placed.SetTransform(toWorld)
    placed.SetInputConnection(contour.GetOutputPort())
    placed.Update()
    return placed.GetOutput()
