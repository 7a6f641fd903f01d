"""What the views show of a prepared scan: its estimated contrasts without a tumor, and its brain in 3D."""

from typing import TYPE_CHECKING

import numpy as np
import slicer

from TumorSynthLib import Volume
from TumorSynthLib.domain.contrasts import CONTRAST_TITLES

from ..nodes.lookup import nodesOfClass
from ..nodes.scratch import addScratchNode, addScratchVolume
from ..nodes.volumes import writeVolume
from ..results.outputs import VolumeNodes
from ..state.parameters import CONTRAST_ATTRIBUTE
from ..translation import tr as _
from .outline import surface

if TYPE_CHECKING:
    from TumorSynthLib import Scan

_CAMERA_DISTANCE_MM = 420


class Host:
    """sources: the nodes that the scan was read from."""

    def __init__(self, scene: slicer.vtkMRMLScene, scan: "Scan", sources: VolumeNodes) -> None:
        self.scan = scan
        self.estimates: dict[str, slicer.vtkMRMLScalarVolumeNode] = {}
        reference = next(node for contrast, node in sources.items() if scan.volumes[contrast] is scan.reference)
        for contrast in scan.estimated:
            name = _("{contrast} (estimated)").format(contrast=CONTRAST_TITLES[contrast])
            node = self.estimates[contrast] = addScratchVolume(scene, name)
            node.SetAttribute(CONTRAST_ATTRIBUTE, contrast)
            writeVolume(node, scan.volumes[contrast], reference)
        self.brain = _addBrain(scene, scan)

    @property
    def nodes(self) -> list[slicer.vtkMRMLDisplayableNode]:
        return [*self.estimates.values(), self.brain]

    def faceCameras(self) -> None:
        """Centers the brain in each 3D view, seen from above, in front and to the left."""
        scene, center = self.brain.GetScene(), np.array(self.brain.GetPolyData().GetCenter())
        for view in nodesOfClass(scene, "vtkMRMLViewNode"):
            view.SetBoxVisible(False)
            view.SetAxisLabelsVisible(False)
        for camera in nodesOfClass(scene, "vtkMRMLCameraNode"):
            camera.SetFocalPoint(*center)
            camera.SetPosition(*center + _CAMERA_DISTANCE_MM * np.array([-0.75, 0.5, 0.43]))
            camera.SetViewUp(0, 0, 1)
            camera.ResetClippingRange()


def _addBrain(scene: slicer.vtkMRMLScene, scan: "Scan") -> slicer.vtkMRMLModelNode:
    display = slicer.vtkMRMLModelDisplayNode()
    display.SetColor(0.95, 0.88, 0.85)
    display.SetOpacity(0.2)
    model = addScratchNode(scene, slicer.vtkMRMLModelNode(), display, "TumorSynth brain")
    mask, step = scan.brain_mask, np.maximum(2.5 // scan.brain_mask.grid.spacing_mm, 1).astype(int)
    coarse = Volume(mask.array[:: step[0], :: step[1], :: step[2]], mask.grid.lattice(0, 1, step).affine)
    model.SetAndObservePolyData(surface(coarse))
    return model
