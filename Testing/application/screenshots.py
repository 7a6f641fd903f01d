"""Takes the tutorial's pictures into the scenario's folder. Run it as a scenario: see driver.py."""

import slicer
from PIL import Image

from TumorSynthLib.demo import DEMO_TUMOR


def capture(user, name):
    user.settle()
    user.pause(1)
    path = str(user.folder / name)
    slicer.util.mainWindow().grab().save(path)
    Image.open(path).convert("RGB").save(path, optimize=True)


def run(user):
    user.open_module()
    slicer.util.setStatusBarVisible(False)
    user.click("sampleButton")
    circles = user.place("Red", DEMO_TUMOR.center)
    circles.update(center=DEMO_TUMOR.center, radii=DEMO_TUMOR.radii, seed=DEMO_TUMOR.seed)
    view = slicer.app.layoutManager().threeDWidget(0).threeDView()
    view.mrmlViewNode().SetBoxVisible(False)
    view.mrmlViewNode().SetAxisLabelsVisible(False)
    camera = view.cameraNode()
    camera.SetFocalPoint(*DEMO_TUMOR.center)
    camera.SetPosition(-150, 150, 130)
    camera.ResetClippingRange()
    capture(user, "circles.png")

    user.click("fillMissingCheckBox")
    user.click("applyButton")
    for name, contrast in {"Red": "flair", "Green": "t1c", "Yellow": "t2"}.items():
        composite = user.slice_widget(name).mrmlSliceCompositeNode()
        composite.SetBackgroundVolumeID(user.logic.display.volumes[contrast].GetID())
    user.logic.onChange()
    capture(user, "result.png")
