"""Random, estimated contrasts, the displacement, a growth series and Batch."""

import csv

import qt
import slicer


def make_cohort(user):
    ui, out = user.ui, user.folder / "cohort"
    ui.batchOutPathEdit.currentPath, ui.batchCountSpinBox.value = str(out), 1
    for name, choice in {"Space": "BraTS", "Kind": "Solid", "Region": "Temporal"}.items():
        user.choose(f"batch{name}ComboBox", choice)
    ui.batchLeastVolumeSpinBox.value, ui.batchMostVolumeSpinBox.value = 2, 4
    ui.batchLeastProminenceSpinBox.value, ui.batchTruthCheckBox.checked = 1.5, True
    assert not ui.sheetButton.enabled
    user.click("batchButton")
    (row,) = csv.DictReader((out / "manifest.csv").read_text().splitlines())
    assert (row["kind"], row["region"], float(row["prominence"])) == ("solid", "temporal", 1.5), row
    assert 1.9 < float(row["lesion_ml"]) < 4.2 and list(out.glob("*/to-host.tfm")) and list(out.glob("**/added.nii.gz"))

    viewer = qt.QTextBrowser()  # It stands in for the desktop's picture viewer.
    qt.QDesktopServices.setUrlHandler("file", viewer, "setSource")
    user.click("sheetButton")
    assert viewer.source.toLocalFile() == str(out / "contact-sheet.png")
    qt.QDesktopServices.unsetUrlHandler("file")


def run(user):
    user.open_module()
    ui = user.ui
    user.load_sample()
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
    user.wait_for(lambda: ui.progressBar.maximum == 1000 and ui.progressBar.value >= 2)
    assert not ui.applyButton.enabled and "min left" in user.message
    user.click("cancelButton")
    user.wait_for((out / "manifest.csv").exists)
    count = len(list(out.glob("*/tumor.json"))) + 1
    assert 1 < count < 100
    ui.batchCountSpinBox.value = count
    user.click("batchButton")
    assert user.message.startswith("All cases") and len(list(out.glob("*/tumor.json"))) == count
    make_cohort(user)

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
