"""A module that loads before TumorSynth, and hides what Slicer 5.10 lacks."""

import sys

from slicer.ScriptedLoadableModule import ScriptedLoadableModule

sys.modules["slicer.packaging"] = None


class AsInSlicer510(ScriptedLoadableModule):
    def __init__(self, parent):
        super().__init__(parent)
        parent.title = "As in Slicer 5.10"
