"""The console's calls, the manual's example and the self-test, with no main window."""

import contextlib
import sys
from pathlib import Path

import slicer


def run(user):
    assert slicer.util.mainWindow() is None
    logic = slicer.util.getModuleLogic("TumorSynth")
    source = logic.loadSample()
    logic.addCircles(center=(-25, 10, 20), radii=(25, 16, 9), seed=1)
    assert "torch" not in sys.modules
    output = logic.synthesize()
    assert (user.voxels(output.volumes["t1"]) != user.voxels(source)).any()
    assert output.segmentation.GetSegmentation().GetNumberOfSegments() == 3

    tutorial = Path(__file__).parents[3] / "docs/slicer.md"
    with contextlib.chdir(user.folder):
        exec(tutorial.read_text().split("```python")[1].split("```")[0], {"slicer": slicer})
    assert (user.folder / "one-case/t1c.nii.gz").exists() and (user.folder / "data-set/manifest.csv").exists()
    logic.setOptions(fillMissing=False)

    (user.folder / "scans/a").mkdir(parents=True)
    slicer.util.saveNode(source, str(user.folder / "scans/a/t1.nii.gz"))
    outcomes = logic.batch(user.folder / "set", count=2, seed=0, scans=user.folder / "scans", layout="nnunet")
    assert [outcome.error for outcome in outcomes] == [None, None]
    assert len(list((user.folder / "set/labelsTr").iterdir())) == 2

    slicer.selfTests["TumorSynth"](msec=1)
