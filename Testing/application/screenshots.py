"""Takes the tutorial's pictures into the scenario's folder. Run it as a scenario: see driver.py."""

import slicer
from PIL import Image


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
    capture(user, "circles.png")

    user.click("applyButton")
    user.click("outlinesCheckBox")
    user.click("contrastsButton")
    capture(user, "contrasts.png")

    user.click("contrastsButton")
    user.click("outlinesCheckBox")
    for name, contrast in {"Red": "flair", "Green": "t1c", "Yellow": "t2"}.items():
        composite = user.slice_widget(name).mrmlSliceCompositeNode()
        composite.SetBackgroundVolumeID(user.logic.display.volumes[contrast].GetID())
    user.logic.onChange()
    capture(user, "result.png")
