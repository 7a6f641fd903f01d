"""A healthy scan to try the module on."""

import slicer
from slicer.i18n import tr as _

from TumorSynthLib import TumorSynthError
from TumorSynthLib.demo import demo_scan_path

from ..state.parameters import SAMPLE_ATTRIBUTE
from .dependencies import RESOURCES, require

SAMPLE_NAME = "TumorSynthHealthyT1"


def loadSample(head: bool = False) -> slicer.vtkMRMLScalarVolumeNode:
    """The ICBM 152 template, which comes inside nilearn's wheel, or Slicer's own MRHead."""
    if head:
        from SampleData import SampleDataLogic

        try:
            node = SampleDataLogic().downloadMRHead()
        except (OSError, RuntimeError, ValueError) as error:
            raise TumorSynthError(_("MRHead could not be downloaded; check the network or proxy.")) from error
    else:
        require("sample")
        node = slicer.util.loadVolume(str(demo_scan_path()), {"name": "Healthy T1"})
    node.SetAttribute(SAMPLE_ATTRIBUTE, "true")
    return node


def registerSample() -> None:
    from SampleData import SampleDataLogic

    def load(_source: object) -> None:
        with slicer.util.tryWithErrorDisplay(_("The sample scan could not be loaded."), waitCursor=True):
            loadSample()

    SampleDataLogic.registerCustomSampleDataSource(
        category="TumorSynth",
        sampleName=SAMPLE_NAME,
        uris=[],
        fileNames=[],
        customDownloader=load,
        thumbnailFileName=str(RESOURCES / "Icons" / f"{SAMPLE_NAME}.png"),
    )
