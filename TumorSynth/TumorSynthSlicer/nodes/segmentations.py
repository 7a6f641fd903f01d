"""Between segmentation nodes and the engine's label volumes."""

from collections.abc import Hashable, Mapping

import numpy as np
import slicer
import vtk
from slicer.util import arrayFromVTKMatrix
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from TumorSynthLib import TumorSynthError, Volume
from TumorSynthLib.domain.labels import EDEMA, ENHANCING, LABEL_NAMES, NECROSIS, LabelMap
from TumorSynthLib.domain.volume import bounding_box

from ..translation import tr as _
from .volumes import ijkToNode, nodeToWorld

# Outermost first, as the radii are.
NESTED_LABELS = (EDEMA, ENHANCING, NECROSIS)
COLORS = {EDEMA: (0.30, 0.80, 0.40), ENHANCING: (1.00, 0.82, 0.20), NECROSIS: (0.90, 0.25, 0.25)}
_OPACITY_3D = {EDEMA: 0.25, ENHANCING: 0.5, NECROSIS: 1.0}
_TYPE_CODES = {
    EDEMA: "SCT^79654002^Edema",
    ENHANCING: "SCT^86049000^Neoplasm, Primary",
    NECROSIS: "SCT^6574001^Necrosis",
}
_TERMINOLOGY = (
    "Segmentation category and type - DICOM master list~SCT^49755003^Morphologically Altered Structure"
    "~{type}~^^~Anatomic codes - DICOM master list~SCT^12738006^Brain~^^"
)
_LABELMAP = slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName()


def addTumorSegments(node: slicer.vtkMRMLSegmentationNode) -> None:
    """Three empty segments on one labelmap, with their names as IDs.

    All three always exist, in the order of their values, so that Slicer's own export numbers them
    as the engine does even when a region is absent.
    """
    labelmap = slicer.vtkOrientedImageData()
    for label in sorted(NESTED_LABELS):
        segment = slicer.vtkSegment()
        segment.SetName(LABEL_NAMES[label])
        segment.SetColor(COLORS[label])
        segment.SetLabelValue(label)
        segment.SetTerminology(_TERMINOLOGY.format(type=_TYPE_CODES[label]))
        segment.AddRepresentation(_LABELMAP, labelmap)
        node.GetSegmentation().AddSegment(segment, LABEL_NAMES[label])


def styleTumorSegments(display: slicer.vtkMRMLSegmentationDisplayNode) -> None:
    """Outlines in the slices, since a fill would hide the painted tumor, and see-through shells in 3D."""
    display.SetVisibility2DFill(False)
    for label, opacity in _OPACITY_3D.items():
        display.SetSegmentOpacity3D(LABEL_NAMES[label], opacity)


def writeLabels(node: slicer.vtkMRMLSegmentationNode, labels: Volume, frame: slicer.vtkMRMLVolumeNode) -> None:
    """Fills the segments that `addTumorSegments` made, for use under the transform of `frame`."""
    box = bounding_box(labels.array) if labels.array.any() else (slice(0, 1),) * 3
    image = slicer.vtkOrientedImageData()
    image.SetImageToWorldMatrix(ijkToNode(labels, frame))
    image.SetExtent([end for side in box for end in (side.start, side.stop - 1)])
    image.GetPointData().SetScalars(numpy_to_vtk(labels.array[box].ravel(order="F"), deep=True))
    labelmap = node.GetSegmentation().GetSegment(LABEL_NAMES[EDEMA]).GetRepresentation(_LABELMAP)
    labelmap.ShallowCopy(image)
    labelmap.Modified()


def segmentationStamp(node: slicer.vtkMRMLSegmentationNode) -> Hashable:
    """Changes whenever `readLabels` or `readMask` would give something else."""
    source = node.GetSegmentation().GetSourceRepresentationName()
    segments = [(segment, segment.GetRepresentation(source)) for segment in _segments(node).values()]
    edits = tuple((segment.GetName(), data and data.GetMTime()) for segment, data in segments)
    return node.GetID(), edits, nodeToWorld(node).tobytes()


def readLabels(node: slicer.vtkMRMLSegmentationNode) -> LabelMap:
    """Segments count by name, never by number: label schemes give the same numbers different meanings."""
    byName = {LABEL_NAMES[label].casefold(): label for label in NESTED_LABELS}
    labels = {}
    for segmentId, segment in _segments(node).items():
        if segment.GetName().casefold() not in byName:
            message = _('Rename the segment "{segment}" of "{name}" to one of: {names}.')
            names = ", ".join(LABEL_NAMES[label] for label in NESTED_LABELS)
            raise TumorSynthError(message.format(segment=segment.GetName(), name=node.GetName(), names=names))
        labels[segmentId] = byName[segment.GetName().casefold()]
    # Where segments overlap the inner region wins.
    merged = _merge(node, dict(sorted(labels.items(), key=lambda item: NESTED_LABELS.index(item[1]))))
    return LabelMap(merged.array, merged.affine)


def readMask(node: slicer.vtkMRMLSegmentationNode) -> Volume:
    """1 in any segment."""
    return _merge(node, dict.fromkeys(_segments(node), 1))


def _segments(node: slicer.vtkMRMLSegmentationNode) -> dict[str, slicer.vtkSegment]:
    segmentation = node.GetSegmentation()
    return {segmentId: segmentation.GetSegment(segmentId) for segmentId in segmentation.GetSegmentIDs()}


def _merge(node: slicer.vtkMRMLSegmentationNode, labels: Mapping[str, int]) -> Volume:
    segmentIds, values = vtk.vtkStringArray(), vtk.vtkIntArray()
    for segmentId, label in labels.items():
        segmentIds.InsertNextValue(segmentId)
        values.InsertNextValue(label)
    image = slicer.vtkOrientedImageData()
    if labels and node.CreateBinaryLabelmapRepresentation():
        extent = slicer.vtkSegmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS
        node.GenerateMergedLabelmapForAllSegments(image, extent, None, segmentIds, values)
    if image.IsEmpty() or image.GetScalarRange()[1] == 0:
        message = _('"{name}" is empty. Draw in it with Segment Editor, or choose None.')
        raise TumorSynthError(message.format(name=node.GetName()))
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    affine = nodeToWorld(node) @ arrayFromVTKMatrix(matrix)
    affine[:, 3] = affine @ (*image.GetExtent()[::2], 1)
    array = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions(), order="F")
    return Volume(array.astype(np.uint8), affine)
