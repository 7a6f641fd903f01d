"""Between segmentation nodes and the engine's label volumes."""

import re
from collections.abc import Hashable, Mapping

import numpy as np
import slicer
import vtk
from slicer.util import arrayFromVTKMatrix
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from TumorSynthLib import TumorSynthError, Volume
from TumorSynthLib.domain.labels import (
    CAVITY,
    DEFAULT_SCHEME,
    EDEMA,
    ENHANCING,
    LABEL_COLORS,
    LABEL_NAMES,
    NECROSIS,
    NESTED_LABELS,
    OUTLINE,
    TERMINOLOGY,
    LabelMap,
    decode_labels,
    encode_labels,
    label_named_by,
)
from TumorSynthLib.domain.volume import bounding_box

from ..translation import tr as _
from .volumes import ijkToNode, nodeToWorld, readVolume

OPACITY_3D = {EDEMA: 0.25, ENHANCING: 0.5, NECROSIS: 1.0}
_NUMBERED = "TumorSynth.Numbered"
_OTHER_SCHEMES = r"BRATS_\d|BraTS-PED"  # The Decathlon's and the children's files use 1, 2 and 3 for other regions.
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
        segment.SetColor(LABEL_COLORS[label])
        segment.SetLabelValue(label)
        segment.SetTerminology(TERMINOLOGY[label])
        segment.AddRepresentation(_LABELMAP, labelmap)
        node.GetSegmentation().AddSegment(segment, LABEL_NAMES[label])


def styleTumorSegments(display: slicer.vtkMRMLSegmentationDisplayNode) -> None:
    """Outlines in the slices, since a fill would hide the painted tumor, and see-through shells in 3D."""
    display.SetVisibility2DFill(False)
    for label, opacity in OPACITY_3D.items():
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


def noteNumbering(node: slicer.vtkMRMLSegmentationNode) -> None:
    """The segments of a plain label map are named by its values. Once it is saved again, its file no longer tells."""
    storage = node.GetStorageNode()
    if storage is not None and (path := storage.GetFileName()) and not re.search(r"\.seg\.n(rrd|hdr)$", path):
        node.SetAttribute(_NUMBERED, "true")


def readLabels(node: slicer.vtkMRMLDisplayableNode, scheme: str | None = None) -> LabelMap:
    """Of a segmentation or a label map. Names come before numbers, whose meaning depends on the label scheme."""
    if not node.IsA("vtkMRMLSegmentationNode"):
        return _decoded(readVolume(node), node, scheme)
    if scheme == OUTLINE:
        return _decoded(readMask(node), node, scheme)
    names = {segmentId: segment.GetName() for segmentId, segment in _segments(node).items()}
    numbers = {
        key: int(match[1]) for key, name in names.items() if (match := re.fullmatch(r"(?:Segment|Label)_(\d+)", name))
    }
    if len(numbers) == len(names) and (scheme or node.GetAttribute(_NUMBERED)):
        return _decoded(_merge(node, numbers), node, scheme)
    labels = {key: label for key, name in names.items() if (label := label_named_by(name))}
    if unknown := [name for key, name in names.items() if key not in labels]:
        message = _('Rename the segment "{segment}" of "{name}" to one of: {names}.')
        if len(numbers) == len(names):
            message += " " + _("Or, if the numbers are labels, choose their label scheme under Advanced.")
        known = ", ".join(LABEL_NAMES[label] for label in NESTED_LABELS)
        raise TumorSynthError(message.format(segment=unknown[0], name=node.GetName(), names=known))
    # Where segments overlap the inner region wins.
    order = sorted(labels, key=lambda key: (labels[key] != EDEMA, labels[key] != ENHANCING))
    merged = _merge(node, {key: labels[key] for key in order})
    return inThreeRegions(LabelMap(merged.array, merged.affine))


def inThreeRegions(labels: LabelMap) -> LabelMap:
    if (labels.array == CAVITY).any():
        raise TumorSynthError(_("The labels have a resection cavity, which only the command line can keep."))
    return LabelMap(encode_labels(labels, DEFAULT_SCHEME).array, labels.affine, labels.read_as)


def _decoded(values: Volume, node: slicer.vtkMRMLNode, scheme: str | None) -> LabelMap:
    if scheme is None and re.match(_OTHER_SCHEMES, node.GetName()):
        raise TumorSynthError(_('Choose the label scheme of "{name}" under Advanced.').format(name=node.GetName()))
    if scheme is None and values.array.max() == 4 and not (values.array == 3).any():
        scheme = "brats2021"
    return inThreeRegions(decode_labels(values, scheme))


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
