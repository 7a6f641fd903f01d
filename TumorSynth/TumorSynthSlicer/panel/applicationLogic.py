"""The logic that the console gets."""

import slicer

from ..logic import Logic
from .dependencies import ensureEngine
from .sample import loadSample


class ApplicationLogic(Logic):
    """Adds the two things that only the application can do."""

    def installDependencies(self) -> None:
        """Asks first, and does nothing if all is there."""
        ensureEngine()

    def loadSample(self) -> slicer.vtkMRMLScalarVolumeNode:
        """Loads a healthy T1 and makes it the scan."""
        node = loadSample()
        self.setScan(t1=node)
        return node
