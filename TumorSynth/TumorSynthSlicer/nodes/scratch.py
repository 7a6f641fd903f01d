"""Nodes that only serve the display: never listed, never saved."""

from typing import Any

import slicer

from TumorSynthLib.domain.labels import LABEL_COLORS, NESTED_LABELS


def addScratchNode(scene: slicer.vtkMRMLScene, node: Any, display: slicer.vtkMRMLDisplayNode, name: str) -> Any:
    for part in (display, node):
        part.SetName(name)
        part.HideFromEditorsOn()
        part.SaveWithSceneOff()
        part.SelectableOff()
    # Linked first, or the Markups module would give the node a second display node.
    node.SetAndObserveDisplayNodeID(scene.AddNode(display).GetID())
    return scene.AddNode(node)


def addScratchVolume(scene: slicer.vtkMRMLScene, name: str) -> slicer.vtkMRMLScalarVolumeNode:
    node = addScratchNode(scene, slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLScalarVolumeDisplayNode(), name)
    node.GetDisplayNode().SetDefaultColorMap()
    return node


def addRegionModels(scene: slicer.vtkMRMLScene, name: str) -> list[slicer.vtkMRMLModelNode]:
    """An empty model for each region, outermost first, in its color and cut by the slice views."""
    models = []
    for label in NESTED_LABELS:
        display = slicer.vtkMRMLModelDisplayNode()
        display.SetColor(LABEL_COLORS[label])
        display.SetVisibility2D(True)
        models.append(addScratchNode(scene, slicer.vtkMRMLModelNode(), display, name))
    return models


def removeWithDisplay(scene: slicer.vtkMRMLScene, node: slicer.vtkMRMLDisplayableNode) -> None:
    """Does nothing to a node that has already left the scene."""
    for part in (node, node.GetDisplayNode(), node.GetStorageNode()) if scene.IsNodePresent(node) else ():
        if part is not None and scene.IsNodePresent(part):
            scene.RemoveNode(part)
