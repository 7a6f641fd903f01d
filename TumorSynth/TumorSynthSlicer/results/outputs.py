"""Turns the engine's results into nodes that the user keeps.

Every node is made afresh, under a name of its own, in a folder outside any patient or study.
Nothing is cloned from the source, so none of its DICOM identity can come along.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
import vtk
from slicer.util import vtkMatrixFromArray
from vtk.util.numpy_support import numpy_to_vtk

from TumorSynthLib import Volume
from TumorSynthLib.domain.contrasts import CONTRAST_TITLES

from ..nodes.scratch import removeWithDisplay
from ..nodes.segmentations import addTumorSegments, styleTumorSegments, writeLabels
from ..nodes.volumes import copyWindow, ijkToNode, inSliceOrderOf, writeVolume
from ..state.parameters import CONTRAST_ATTRIBUTE
from ..translation import tr as _

if TYPE_CHECKING:
    from TumorSynthLib import Result

RECORD_ATTRIBUTE = "TumorSynth.Record"
VolumeNodes = Mapping[str, slicer.vtkMRMLScalarVolumeNode]


@dataclass(frozen=True)
class Painting:
    """What the nodes take from a result or its folder. record: the text of tumor.json."""

    volumes: Mapping[str, Volume]
    labels: Volume
    estimated: tuple[str, ...]
    record: str = ""

    @classmethod
    def of(cls, result: "Result") -> "Painting":
        return cls(result.volumes, result.labels, result.scan.estimated, result.record_json())


@dataclass(frozen=True)
class Output:
    """volumes: by contrast. folder: a subject-hierarchy item. browser: of a growth series."""

    volumes: VolumeNodes
    segmentation: slicer.vtkMRMLSegmentationNode
    folder: int
    transform: slicer.vtkMRMLGridTransformNode | None = None
    browser: slicer.vtkMRMLSequenceBrowserNode | None = None

    @property
    def nodes(self) -> list[slicer.vtkMRMLDisplayableNode]:
        return [*self.volumes.values(), self.segmentation, *filter(None, [self.transform])]


def addOutput(
    scene: slicer.vtkMRMLScene, painting: Painting, originals: VolumeNodes, displacement: Volume | None = None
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
    for contrast in painting.volumes:
        name = _("Synthetic {contrast} (estimated)") if contrast in painting.estimated else _("Synthetic {contrast}")
        volumes[contrast] = add("vtkMRMLScalarVolumeNode", name.format(contrast=CONTRAST_TITLES[contrast]))
    fillVolumes(painting, originals, volumes)
    segmentation = add("vtkMRMLSegmentationNode", _("Synthetic segmentation"))
    segmentation.SetAndObserveTransformNodeID(_reference(painting, volumes).GetTransformNodeID())
    fillSegmentation(painting, volumes, segmentation)
    styleTumorSegments(segmentation.GetDisplayNode())
    transform = None
    if displacement is not None:
        transform = add("vtkMRMLGridTransformNode", _("Synthetic mass effect"))
        _markSynthetic(transform)
        # Resampling takes an output point to the input point that it shows, as the engine's field does.
        transform.SetAndObserveTransformFromParent(_gridTransform(displacement))
    return Output(volumes, segmentation, folder, transform)


def removeOutput(scene: slicer.vtkMRMLScene, nodes: Sequence[slicer.vtkMRMLDisplayableNode]) -> None:
    """Its folder goes too, unless the user has put something else there."""
    hierarchy = scene.GetSubjectHierarchyNode()
    folders = {hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node)) for node in nodes}
    for node in nodes:
        removeWithDisplay(scene, node)
    for folder in folders:
        if hierarchy.GetItemName(folder).startswith(_("Synthetic tumor")) and not hierarchy.GetNumberOfItemChildren(
            folder
        ):
            hierarchy.RemoveItem(folder)


def fillVolumes(painting: Painting, originals: VolumeNodes, volumes: VolumeNodes) -> None:
    """Each on the grid, under the transform and in the window of its original."""
    for contrast, node in volumes.items():
        writeVolume(node, painting.volumes[contrast], originals.get(contrast))
        node.SetAttribute(CONTRAST_ATTRIBUTE, contrast)
        node.SetAttribute("TumorSynth.Estimated", str(contrast in painting.estimated).lower())
        _markSynthetic(node)
        if contrast in originals:
            copyWindow(originals[contrast], node)


def fillSegmentation(painting: Painting, volumes: VolumeNodes, node: slicer.vtkMRMLSegmentationNode) -> None:
    """`node` must be empty, and `volumes` filled."""
    reference = _reference(painting, volumes)
    labels = inSliceOrderOf(reference, painting.labels)
    addTumorSegments(node)
    # Slicer's own call for this would fold in the transform whenever the node is outside the scene.
    node.GetSegmentation().SetConversionParameter(
        slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName(),
        slicer.vtkSegmentationConverter.SerializeImageGeometry(ijkToNode(labels, reference), reference.GetImageData()),
    )
    writeLabels(node, labels, reference)
    node.GetSegmentation().CreateRepresentation(slicer.vtkSegmentationConverter.GetClosedSurfaceRepresentationName())
    node.SetAttribute(RECORD_ATTRIBUTE, painting.record)
    _markSynthetic(node)


def _reference(painting: Painting, nodes: VolumeNodes) -> slicer.vtkMRMLScalarVolumeNode:
    """A node that lies on the grid of the labels."""
    return next(node for name, node in nodes.items() if painting.volumes[name].grid.matches(painting.labels.grid))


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
