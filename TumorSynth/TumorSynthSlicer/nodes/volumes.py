"""Between volume nodes and the engine's volumes, which lie in world coordinates."""

from collections.abc import Hashable

import numpy as np
import slicer
import vtk
from slicer.util import arrayFromVolume, arrayFromVTKMatrix, updateVolumeFromArray, vtkMatrixFromArray

from TumorSynthLib import TumorSynthError, Volume

from ..translation import tr as _


def nodeToWorld(node: slicer.vtkMRMLTransformableNode) -> np.ndarray:
    parent = node.GetParentTransformNode()
    if parent is None:
        return np.eye(4)
    if not parent.IsTransformToWorldLinear():
        message = _('"{name}" is under a warping transform. Harden the transform in the Data module first.')
        raise TumorSynthError(message.format(name=node.GetName()))
    matrix = vtk.vtkMatrix4x4()
    parent.GetMatrixTransformToWorld(matrix)
    return arrayFromVTKMatrix(matrix)


def ijkToWorld(node: slicer.vtkMRMLVolumeNode) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return nodeToWorld(node) @ arrayFromVTKMatrix(matrix)


def ijkToNode(volume: Volume, node: slicer.vtkMRMLTransformableNode) -> vtk.vtkMatrix4x4:
    """The matrix that puts `volume` in its place in the world, under `node`'s parent transform."""
    return vtkMatrixFromArray(np.linalg.inv(nodeToWorld(node)) @ volume.affine)


def volumeStamp(node: slicer.vtkMRMLVolumeNode) -> Hashable:
    """Changes whenever `readVolume` would give something else."""
    image = node.GetImageData()
    if image is None or image.GetNumberOfPoints() == 0 or image.GetNumberOfScalarComponents() != 1:
        message = _('"{name}" is not a scalar image. Choose another volume.')
        raise TumorSynthError(message.format(name=node.GetName()))
    return node.GetID(), image.GetMTime(), ijkToWorld(node).tobytes()


def readVolume(node: slicer.vtkMRMLVolumeNode) -> Volume:
    """A copy, so that another thread can read it while the user edits or deletes the node."""
    return Volume(arrayFromVolume(node).copy().T, ijkToWorld(node))


def writeVolume(node: slicer.vtkMRMLVolumeNode, volume: Volume) -> None:
    with slicer.util.NodeModify(node):
        node.SetIJKToRASMatrix(ijkToNode(volume, node))
        updateVolumeFromArray(node, volume.array.T)


def copyWindow(source: slicer.vtkMRMLScalarVolumeNode, target: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Shows `target` with the window, level and colors of `source`, so that only the tumor differs."""
    original, display = source.GetDisplayNode(), target.GetDisplayNode()
    if original is not None and display is not None:
        display.AutoWindowLevelOff()
        display.SetWindowLevel(original.GetWindow(), original.GetLevel())
        display.SetAndObserveColorNodeID(original.GetColorNodeID())
        display.SetInterpolate(original.GetInterpolate())
