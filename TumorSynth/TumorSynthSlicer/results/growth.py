"""A growth series as sequences that Slicer's sequence toolbar plays."""

from collections import defaultdict
from dataclasses import replace

import slicer

from ..translation import tr as _
from .outputs import Output, Painting, VolumeNodes, fillSegmentation


class Series:
    """Stays outside the scene until `attach`, so a canceled series leaves nothing behind."""

    def __init__(self) -> None:
        self._sequences: dict[str, slicer.vtkMRMLSequenceNode] = defaultdict(slicer.vtkMRMLSequenceNode)

    def append(self, painting: Painting, volumes: VolumeNodes) -> None:
        """Adds a step. `volumes` show the painting, and are copied."""
        segmentation = slicer.vtkMRMLSegmentationNode()
        fillSegmentation(painting, volumes, segmentation)
        for role, node in {**volumes, "segmentation": segmentation}.items():
            sequence = self._sequences[role]
            sequence.SetDataNodeAtValue(node, str(sequence.GetNumberOfDataNodes() + 1)).SelectableOn()

    def attach(self, scene: slicer.vtkMRMLScene, output: Output) -> Output:
        """Makes the output's nodes show whichever step a new browser selects, at first the last."""
        name = scene.GenerateUniqueName(_("Tumor growth"))
        browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", name)
        with slicer.util.NodeModify(browser):
            for role, node in {**output.volumes, "segmentation": output.segmentation}.items():
                sequence = self._sequences[role]
                sequence.SetName(_("{name} growth").format(name=node.GetName()))
                sequence.SetIndexName("step")
                sequence.SetIndexUnit("")
                scene.AddNode(sequence)
                browser.AddProxyNode(node, sequence, False)
            browser.SetPlaybackRateFps(2)
            browser.SelectLastItem()
        # Each step replaces the segments, and with them their own opacities.
        output.segmentation.GetDisplayNode().SetOpacity3D(0.4)
        return replace(output, browser=browser)
