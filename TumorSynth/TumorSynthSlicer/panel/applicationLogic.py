"""The logic that the console gets."""

import slicer

from ..logic import Logic
from .dependencies import require
from .sample import loadSample


class ApplicationLogic(Logic):
    """Adds what only the application can do."""

    def __init__(self, scene: slicer.vtkMRMLScene) -> None:
        super().__init__(scene)
        self.synthesis.require = require

    def installDependencies(self) -> None:
        """Of all actions on your own scans. It asks first, and does nothing if all is there."""
        require("tumor", "skull", "files")

    def loadSample(self, head: bool = False) -> slicer.vtkMRMLScalarVolumeNode:
        """Loads a healthy T1 and makes it the scan. head: a real one, which is downloaded."""
        node = loadSample(head)
        self.setScan(t1=node)
        return node
