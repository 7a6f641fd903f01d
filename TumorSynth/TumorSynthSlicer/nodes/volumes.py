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
    """A copy, so that another thread can read it while the user edits or deletes the node.

    Its slices are in the order of the node's file, which Slicer reverses if that is left-handed.
    """
    volumeStamp(node)  # It refuses what is no scalar image.
    volume = Volume(arrayFromVolume(node).copy().T, ijkToWorld(node))
    return _reversed(volume) if _wasReversed(node) else volume


def writeVolume(node: slicer.vtkMRMLVolumeNode, volume: Volume, frame: slicer.vtkMRMLVolumeNode | None) -> None:
    """Under the transform of `frame`, and with its order of slices."""
    volume = inSliceOrderOf(frame, volume)
    with slicer.util.NodeModify(node):
        node.SetAndObserveTransformNodeID(frame and frame.GetTransformNodeID())
        node.SetIJKToRASMatrix(ijkToNode(volume, node))
        updateVolumeFromArray(node, volume.array.T)


def inSliceOrderOf(node: slicer.vtkMRMLVolumeNode | None, volume: Volume) -> Volume:
    """Without a node, as Slicer would load it."""
    wanted = np.eye(4) if node is None else ijkToWorld(node)
    return volume if np.linalg.det(wanted @ volume.affine) > 0 else _reversed(volume)


def copyWindow(source: slicer.vtkMRMLScalarVolumeNode, target: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Shows `target` with the window, level and colors of `source`, so that only the tumor differs."""
    original, display = source.GetDisplayNode(), target.GetDisplayNode()
    if original is not None and display is not None:
        display.AutoWindowLevelOff()
        display.SetWindowLevel(original.GetWindow(), original.GetLevel())
        display.SetAndObserveColorNodeID(original.GetColorNodeID())
        display.SetInterpolate(original.GetInterpolate())


def _reversed(volume: Volume) -> Volume:
    grid = volume.grid.lattice((0, 0, volume.grid.shape[2] - 1), volume.grid.shape, (1, 1, -1))
    return Volume(volume.array[:, :, ::-1], grid.affine)


def _wasReversed(node: slicer.vtkMRMLVolumeNode) -> bool:
    """Slicer keeps no note of it, so the file's header has to tell."""
    import SimpleITK as sitk

    storage, header = node.GetStorageNode(), sitk.ImageFileReader()
    if storage is None or np.linalg.det(np.linalg.solve(nodeToWorld(node), ijkToWorld(node))) < 0:
        return False
    header.SetFileName(storage.GetFileName() or "")
    try:
        header.ReadImageInformation()
    except RuntimeError:  # The file is gone, as after opening an .mrb.
        return False
    directions = np.reshape(header.GetDirection(), (header.GetDimension(), -1))
    return bool(np.linalg.det(directions) < 0)
