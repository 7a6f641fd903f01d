"""Turns the engine's results into nodes that the user keeps.

Every node is made afresh, under a name of its own, in a folder outside any patient or study.
Nothing is cloned from the source, so none of its DICOM identity can come along.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
import vtk
from slicer.util import vtkMatrixFromArray
from vtk.util.numpy_support import numpy_to_vtk

from TumorSynthLib import Volume
from TumorSynthLib.domain.contrasts import CONTRAST_TITLES

from ..nodes.segmentations import addTumorSegments, styleTumorSegments, writeLabels
from ..nodes.volumes import copyWindow, ijkToNode, writeVolume
from ..state.parameters import CONTRAST_ATTRIBUTE
from ..translation import tr as _

if TYPE_CHECKING:
    from TumorSynthLib import Result

VolumeNodes = Mapping[str, slicer.vtkMRMLScalarVolumeNode]


@dataclass(frozen=True)
class Output:
    """volumes: by contrast. folder: a subject-hierarchy item. browser: of a growth series."""

    volumes: VolumeNodes
    segmentation: slicer.vtkMRMLSegmentationNode
    folder: int
    transform: slicer.vtkMRMLGridTransformNode | None = None
    browser: slicer.vtkMRMLSequenceBrowserNode | None = None


def addOutput(
    scene: slicer.vtkMRMLScene, result: "Result", sources: VolumeNodes, displacement: Volume | None = None
) -> Output:
    hierarchy = scene.GetSubjectHierarchyNode()
    folder = hierarchy.CreateFolderItem(
        hierarchy.GetSceneItemID(), hierarchy.GenerateUniqueItemName(_("Synthetic tumor"))
    )

    def add(className: str, name: str) -> Any:
        node = scene.AddNewNodeByClass(className, scene.GenerateUniqueName(name))
        node.CreateDefaultDisplayNodes()
        hierarchy.CreateItem(folder, node)
        return node

    volumes = {}
    for contrast in result.volumes:
        name = _("Synthetic {contrast}") if contrast in sources else _("Synthetic {contrast} (estimated)")
        volumes[contrast] = add("vtkMRMLScalarVolumeNode", name.format(contrast=CONTRAST_TITLES[contrast]))
    fillVolumes(result, sources, volumes)
    segmentation = add("vtkMRMLSegmentationNode", _("Synthetic segmentation"))
    segmentation.SetAndObserveTransformNodeID(_reference(result, sources).GetTransformNodeID())
    fillSegmentation(result, volumes, segmentation)
    styleTumorSegments(segmentation.GetDisplayNode())
    transform = None
    if displacement is not None:
        transform = add("vtkMRMLGridTransformNode", _("Synthetic mass effect"))
        _markSynthetic(transform)
        # Resampling takes an output point to the input point that it shows, as the engine's field does.
        transform.SetAndObserveTransformFromParent(_gridTransform(displacement))
    return Output(volumes, segmentation, folder, transform)


def fillVolumes(result: "Result", sources: VolumeNodes, volumes: VolumeNodes) -> None:
    """Each on the grid and under the transform of its source."""
    for contrast, node in volumes.items():
        node.SetAndObserveTransformNodeID((sources.get(contrast) or _reference(result, sources)).GetTransformNodeID())
        writeVolume(node, result.volumes[contrast])
        node.SetAttribute(CONTRAST_ATTRIBUTE, contrast)
        node.SetAttribute("TumorSynth.Estimated", str(contrast not in sources).lower())
        _markSynthetic(node)
        if contrast in sources:
            copyWindow(sources[contrast], node)
        elif (display := node.GetDisplayNode()).GetAutoWindowLevel():
            display.AutoWindowLevelOff()
            display.SetWindowLevelMinMax(*np.percentile(result.volumes[contrast].array[::3, ::3, ::3], [0, 99.98]))


def fillSegmentation(result: "Result", volumes: VolumeNodes, node: slicer.vtkMRMLSegmentationNode) -> None:
    """`node` must be empty, and `volumes` filled."""
    reference = _reference(result, volumes)
    addTumorSegments(node)
    # Slicer's own call for this would fold in the transform whenever the node is outside the scene.
    node.GetSegmentation().SetConversionParameter(
        slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName(),
        slicer.vtkSegmentationConverter.SerializeImageGeometry(
            ijkToNode(result.labels, reference), reference.GetImageData()
        ),
    )
    writeLabels(node, result.labels, reference)
    node.GetSegmentation().CreateRepresentation(slicer.vtkSegmentationConverter.GetClosedSurfaceRepresentationName())
    node.SetAttribute("TumorSynth.Record", result.record_json())
    _markSynthetic(node)


def _reference(result: "Result", nodes: VolumeNodes) -> slicer.vtkMRMLScalarVolumeNode:
    """A node that lies on the grid of the labels."""
    return next(nodes[contrast] for contrast in nodes if result.volumes[contrast].grid.matches(result.labels.grid))


def _markSynthetic(node: slicer.vtkMRMLNode) -> None:
    node.SetDescription(_("Synthetic tumor by TumorSynth. Research use only."))
    node.SetAttribute("TumorSynth.Synthetic", "true")


def _gridTransform(displacement: Volume) -> slicer.vtkOrientedGridTransform:
    grid = displacement.grid
    image = vtk.vtkImageData()
    image.SetDimensions(grid.shape)
    image.SetSpacing(grid.spacing_mm)
    image.SetOrigin(grid.affine[:3, 3])
    vectors = displacement.array.transpose(2, 1, 0, 3).reshape(-1, 3)
    image.GetPointData().SetScalars(numpy_to_vtk(vectors, deep=True, array_type=vtk.VTK_DOUBLE))
    directions = np.eye(4)
    directions[:3, :3] = grid.affine[:3, :3] / grid.spacing_mm
    transform = slicer.vtkOrientedGridTransform()
    transform.SetGridDirectionMatrix(vtkMatrixFromArray(directions))
    transform.SetDisplacementGridData(image)
    return transform
