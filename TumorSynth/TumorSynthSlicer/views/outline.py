"""The preview's outline: surfaces, which the slice views cut into lines."""

from collections.abc import Sequence

import numpy as np
import slicer
import vtk
from slicer.util import vtkMatrixFromArray
from vtk.util.numpy_support import numpy_to_vtk

from TumorSynthLib import Volume
from TumorSynthLib.domain.labels import NESTED_LABELS, nested_regions
from TumorSynthLib.domain.volume import bounding_box

from ..nodes.scratch import addRegionModels
from ..nodes.segmentations import OPACITY_3D


class Outline:
    """Models, because Slicer logs an error whenever an unlisted segmentation is shown or hidden."""

    def __init__(self, scene: slicer.vtkMRMLScene) -> None:
        self.models = addRegionModels(scene, "TumorSynth outline")
        for model, label in zip(self.models, NESTED_LABELS, strict=True):
            model.GetDisplayNode().SetOpacity(OPACITY_3D[label])

    def draw(self, labelVolumes: Sequence[Volume]) -> None:
        parts = [labels.part(bounding_box(labels.array)) for labels in labelVolumes if labels.array.any()]
        regions = [nested_regions(part.array) for part in parts]
        for index, model in enumerate(self.models):
            surfaces = vtk.vtkAppendPolyData()
            surfaces.AddInputData(vtk.vtkPolyData())
            for part, masks in zip(parts, regions, strict=True):
                surfaces.AddInputData(surface(Volume(masks[index], part.affine)))
            surfaces.Update()
            model.SetAndObservePolyData(surfaces.GetOutput())


def surface(mask: Volume) -> vtk.vtkPolyData:
    """Smoothed, and in world coordinates."""
    padded = np.pad(mask.array, 1).astype(np.uint8)
    image = vtk.vtkImageData()
    image.SetDimensions(padded.shape)
    image.SetOrigin(-1, -1, -1)
    image.GetPointData().SetScalars(numpy_to_vtk(padded.ravel(order="F"), deep=True))
    contour = vtk.vtkFlyingEdges3D(compute_normals=False, compute_scalars=False)
    contour.SetValue(0, 0.5)
    toWorld = vtk.vtkTransform()
    toWorld.SetMatrix(vtkMatrixFromArray(mask.affine))
    smooth = vtk.vtkWindowedSincPolyDataFilter(number_of_iterations=12, pass_band=0.05, normalize_coordinates=True)
    placed, normals = vtk.vtkTransformFilter(transform=toWorld), vtk.vtkTriangleMeshPointNormals()
    return (image >> contour >> smooth >> placed >> normals)() if padded.any() else vtk.vtkPolyData()
