"""Random, estimated contrasts, the displacement, a growth series and Batch."""

import slicer


def run(user):
    user.open_module()
    ui = user.ui
    user.click("sampleButton")
    user.click("randomButton")
    first = user.logic.circles[0].tumor
    user.click("randomButton")
    assert first not in [each.tumor for each in user.logic.circles] and user.logic.display.shown is not None

    user.expand("growthSection")
    ui.stepsSpinBox.value = 3
    user.click("growButton")
    browser, last = slicer.util.getNode("Tumor growth"), user.voxels()
    browser.SetSelectedItemNumber(0)
    user.pause(0.2)
    assert browser.GetNumberOfItems() == 3 and (user.voxels() != last).any()

    user.expand("batchSection")
    user.click("batchButton")
    assert "Choose an output folder" in user.message
    out = user.folder / "set"
    ui.batchOutPathEdit.currentPath, ui.batchCountSpinBox.value = str(out), 1000
    user.click("batchButton", settle=False)
    user.wait_for(lambda: ui.progressBar.maximum == 1000 and ui.progressBar.value >= 1)
    assert not ui.applyButton.enabled
    user.click("cancelButton")
    user.wait_for((out / "manifest.csv").exists)
    count = len(list(out.glob("*/tumor.json"))) + 1
    assert 1 < count < 100
    ui.batchCountSpinBox.value = count
    user.click("batchButton")
    assert user.message.startswith(f"{count} of {count}") and len(list(out.glob("*/tumor.json"))) == count

    user.expand("advancedSection")
    user.click("displacementCheckBox")
    user.click("fillMissingCheckBox")
    assert ui.contrastComboBox.count == 4
    ui.contrastComboBox.currentIndex = ui.contrastComboBox.findText("T1c")
    user.click("applyButton")
    assert user.background.GetName() == "Synthetic T1c (estimated)"
    assert slicer.util.saveNode(slicer.util.getNode("Synthetic mass effect"), str(user.folder / "field.nii.gz"))
    assert slicer.util.saveScene(str(user.folder / "scene.mrb"))

    assert not ui.oneSliceCheckBox.enabled
    ui.modelComboBox.textActivated("paper")
    user.settle()
    user.click("oneSliceCheckBox")
    user.click("applyButton")
    assert ui.modelComboBox.currentText == "paper" and not ui.massEffectSlider.enabled
    changed = user.voxels(user.logic.synthesize().volumes["t1"]) != user.voxels(user.logic.parameters.volumes()["t1"])
    assert 1 <= changed.any((1, 2)).sum() <= len(user.logic.circles)
