"""Slicer's real scene and slice view from the slicer-core package, without a window."""

import numpy as np
import slicer
import vtk
from slicer.util import arrayFromVolume, updateVolumeFromArray, vtkMatrixFromArray

CENTER = (-25, 10, 20)
RADII = (14, 9, 5)


class Application:
    """A scene with the logic classes that the desktop application would attach to it."""

    def __init__(self, temporary):
        self.scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        self.logic = slicer.vtkSlicerApplicationLogic()
        self.logic.SetMRMLScene(self.scene)
        self.logic.SetTemporaryPath(str(temporary))
        self._remote, self._io = slicer.vtkMRMLRemoteIOLogic(), slicer.vtkDataIOManagerLogic()
        self._remote.GetCacheManager().SetRemoteCacheDirectory(str(temporary / "cache"))
        self._remote.SetMRMLScene(self.scene)
        self._io.SetMRMLApplicationLogic(self.logic)
        self._io.SetAndObserveDataIOManager(self._remote.GetDataIOManager())
        self._remote.AddDataIOToScene()
        self.modules = {
            "Colors": slicer.vtkMRMLColorLogic(),
            "Markups": slicer.vtkSlicerMarkupsLogic(),
            "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
            "Sequences": slicer.vtkSlicerSequencesLogic(),
        }
        for name, module in self.modules.items():
            module.SetMRMLApplicationLogic(self.logic)
            module.SetMRMLScene(self.scene)
            self.logic.SetModuleLogic(name, module)
        self.slice_logic = slicer.vtkMRMLSliceLogic()
        self.slice_logic.SetMRMLApplicationLogic(self.logic)
        self.slice_logic.SetMRMLScene(self.scene)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(self.scene)
        self.slice_logic.AddSliceNode("Red").SetOrientation("Axial")
        self.slice_logic.GetSliceNode().SetDefaultOrientation("Axial")
        self.views = []

    def close(self):
        """The logic classes hold bare pointers, and would crash if the garbage collector chose the order."""
        for view in self.views:
            view.close()
        for logic in (self.slice_logic, *self.modules.values(), self._io, self._remote, self.logic):
            logic.SetMRMLScene(None)
            logic.SetMRMLApplicationLogic(None)
        self._io.SetAndObserveDataIOManager(None)

    @property
    def background(self):
        return self.scene.GetNodeByID(self.slice_logic.GetSliceCompositeNode().GetBackgroundVolumeID() or "")

    def add_volume(self, name, volume, kind="vtkMRMLScalarVolumeNode"):
        node = self.scene.AddNewNodeByClass(kind, name)
        node.SetIJKToRASMatrix(vtkMatrixFromArray(volume.affine))
        updateVolumeFromArray(node, volume.array.T)
        node.CreateDefaultDisplayNodes()
        return node

    def load(self, kind, storage_kind, path):
        node, storage = self.scene.AddNewNodeByClass(kind, path.name), self.scene.AddNewNodeByClass(storage_kind)
        node.SetAndObserveStorageNodeID(storage.GetID())
        storage.SetFileName(str(path))
        assert storage.ReadData(node)
        node.CreateDefaultDisplayNodes()
        return node

    def add_transform(self, matrix):
        node = self.scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        node.SetMatrixTransformToParent(vtkMatrixFromArray(np.array(matrix, float)))
        return node

    def node_ids(self):
        return {node.GetID() for node in self.scene.GetNodes()}

    def exported_labels(self, segmentation):
        """The label map that Slicer's own export gives, indexed (i, j, k)."""
        node = self.scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
        extent = slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY
        assert self.modules["Segmentations"].ExportAllSegmentsToLabelmapNode(segmentation, node, extent)
        return voxels(node)


class SliceView:
    """Takes mouse events through Slicer's own interactor style and markups widgets. Nothing is rendered."""

    def __init__(self, application, orientation):
        self.node = application.slice_logic.GetSliceNode()
        self.node.SetOrientation(orientation)
        application.slice_logic.ResizeSliceNode(600, 600)
        self.node.SetFieldOfView(200, 200, 1)
        self._window, renderer = vtk.vtkGenericOpenGLRenderWindow(), vtk.vtkRenderer()
        self._window.SetReadyForRendering(False)
        self._window.SetSize(600, 600)
        self._window.SetScreenSize(1920, 1080)
        self._window.AddRenderer(renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self._interactor.Enable()
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.SetRenderer(renderer)
        markups = slicer.vtkMRMLMarkupsDisplayableManager()
        markups.SetMRMLApplicationLogic(application.logic)
        self._managers.AddDisplayableManager(markups)
        self._managers.SetMRMLDisplayableNode(self.node)
        self._style = slicer.vtkMRMLSliceViewInteractorStyle()
        self._style.SetSliceLogic(application.slice_logic)
        self._style.SetDisplayableManagers(self._managers)
        self._style.SetInteractor(self._interactor)
        application.views.append(self)

    def close(self):
        self._style.SetInteractor(None)
        self._managers.SetMRMLDisplayableNode(None)

    def move(self, point_ras):
        x, y, _, _ = np.linalg.solve(slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS()), (*point_ras, 1))
        self._interactor.SetEventPosition(round(x), round(y))
        self._interactor.MouseMoveEvent()

    def drag(self, *points_ras):
        """With one point, a click."""
        self.move(points_ras[0])
        self._interactor.LeftButtonPressEvent()
        for point in points_ras[1:]:
            self.move(point)
        self._interactor.LeftButtonReleaseEvent()


def voxels(node):
    return arrayFromVolume(node).T.copy()


def handle(circles, index):
    return np.array(circles.node.GetNthControlPointPositionWorld(index))


def ball(volume, center_ras, radius_mm):
    index = np.moveaxis(np.indices(volume.array.shape), 0, -1)
    return np.linalg.norm(volume.grid.to_ras(index) - center_ras, axis=-1) <= radius_mm
