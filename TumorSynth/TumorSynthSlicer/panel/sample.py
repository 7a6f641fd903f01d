"""A healthy scan to try the module on."""

import slicer
from slicer.i18n import tr as _

from TumorSynthLib.demo import demo_scan_path

from .dependencies import RESOURCES, ensurePackages

SAMPLE_NAME = "TumorSynthHealthyT1"


def loadSample() -> slicer.vtkMRMLScalarVolumeNode:
    """The ICBM 152 template, which comes inside nilearn's wheel."""
    ensurePackages("nilearn>=0.10")
    return slicer.util.loadVolume(str(demo_scan_path()), {"name": "Healthy T1"})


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
