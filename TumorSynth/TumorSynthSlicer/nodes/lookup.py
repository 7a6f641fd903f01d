"""Lists a scene's nodes."""

from typing import Any

import slicer


def nodesOfClass(scene: slicer.vtkMRMLScene, className: str) -> list[Any]:
    """The scene's own GetNodesByClass leaks its nodes, and slicer.util's ignores the scene that it is given."""
    return [scene.GetNthNodeByClass(index, className) for index in range(scene.GetNumberOfNodesByClass(className))]
