"""The module's parameter node: which nodes are the inputs, and the settings. Scenes save it."""

from collections.abc import Iterable, Mapping

import slicer

from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.names import contrast_named_by

from ..nodes.lookup import nodesOfClass
from . import records
from .records import Settings

MODULE_NAME = "TumorSynth"
SCAN_ROLES = (*CONTRASTS, "brainMask", "labels")
CONTRAST_ATTRIBUTE = "TumorSynth.Contrast"
SAMPLE_ATTRIBUTE = "TumorSynth.Sample"


class Parameters:
    """Looks the node up on every use, since closing or loading a scene replaces what it holds."""

    def __init__(self, scene: slicer.vtkMRMLScene) -> None:
        self._scene = scene

    @property
    def _existing(self) -> slicer.vtkMRMLScriptedModuleNode | None:
        return self._scene.GetSingletonNode(MODULE_NAME, "vtkMRMLScriptedModuleNode")

    def _forWriting(self) -> slicer.vtkMRMLScriptedModuleNode:
        node = self._existing
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(MODULE_NAME)
            node.SetName(MODULE_NAME)
            node.SetModuleName(MODULE_NAME)
            node = self._scene.AddNode(node)
        return node

    @property
    def settings(self) -> Settings:
        text = self._existing and self._existing.GetParameter("settings")
        return records.decode(text, Settings.fromRecord) if text else Settings()

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._forWriting().SetParameter("settings", records.encode(settings))

    def reference(self, role: str) -> slicer.vtkMRMLNode | None:
        return self._existing and self._existing.GetNodeReference(role)

    def setReferences(self, nodes: Mapping[str, slicer.vtkMRMLNode | None]) -> None:
        for role, node in nodes.items():
            self._forWriting().SetNodeReferenceID(role, None if node is None else node.GetID())

    def references(self, role: str) -> list[slicer.vtkMRMLNode]:
        """What is left in the scene of a `setList`."""
        node = self._forWriting()
        found = [node.GetNthNodeReference(role, index) for index in range(node.GetNumberOfNodeReferences(role))]
        return list(filter(None, found))

    def setList(self, role: str, nodes: Iterable[slicer.vtkMRMLNode]) -> None:
        self._forWriting().RemoveNodeReferenceIDs(role)
        for node in nodes:
            self._forWriting().AddNodeReferenceID(role, node.GetID())

    def volumes(self, prefix: str = "") -> dict[str, slicer.vtkMRMLScalarVolumeNode]:
        """The scan's volume nodes by contrast, or those whose roles start with `prefix`."""
        nodes = {contrast: self.reference(prefix + contrast) for contrast in CONTRASTS}
        return {contrast: node for contrast, node in nodes.items() if node is not None}


def isInputVolume(node: slicer.vtkMRMLNode) -> bool:
    """Whether it is a plain image that TumorSynth did not make."""
    isImage = node.GetClassName() == "vtkMRMLScalarVolumeNode" and not node.GetHideFromEditors()
    return isImage and not node.GetAttribute(CONTRAST_ATTRIBUTE)


def inputVolumes(scene: slicer.vtkMRMLScene) -> list[slicer.vtkMRMLScalarVolumeNode]:
    return list(filter(isInputVolume, nodesOfClass(scene, "vtkMRMLScalarVolumeNode")))


def plainlyNamed(nodes: Iterable[slicer.vtkMRMLScalarVolumeNode]) -> dict[str, slicer.vtkMRMLScalarVolumeNode]:
    """By contrast. Two of one contrast may be two people's, and then none is chosen. A sample joins no other scan."""
    found: dict[str, slicer.vtkMRMLScalarVolumeNode] = {}
    nodes = list(nodes)
    for node in [node for node in nodes if not node.GetAttribute(SAMPLE_ATTRIBUTE)] or nodes:
        if contrast := contrast_named_by(node.GetName() or ""):
            if contrast in found:
                return {}
            found[contrast] = node
    return found
