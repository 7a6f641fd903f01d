"""An export opens again with its circles, and its labels serve as a drawn tumor or an existing one."""

import slicer


def run(user):
    user.open_module()
    user.load_sample()
    ui, source = user.ui, user.background
    user.choose("presetComboBox", "Small lesion")
    tumor, painted = user.place("Red", (-25, 10, 20)).tumor, user.voxels()
    user.logic.export(user.folder / "case")
    user.click("removeButton")

    user.answer_dialog(user.folder / "case")
    user.click("openButton")
    assert user.message == "Opened." and [each.tumor for each in user.logic.circles] == [tumor]
    assert user.background.GetName() == "Synthetic T1" and (user.voxels() == painted).all()

    user.expand("advancedSection")
    user.click("replaceCheckBox")
    for _ in range(2):
        user.click("variationButton")
        user.click("applyButton")
        assert user.count("vtkMRMLSegmentationNode") == 2

    named = slicer.util.loadSegmentation(str(user.folder / "case/segmentation.seg.nrrd"))
    assert named.GetSegmentation().GetSegmentIDs() == ("Necrosis", "Edema", "Enhancing tumor")
    for load in (slicer.util.loadLabelVolume, slicer.util.loadSegmentation):
        ui.drawingSelector.nodeActivated(labels := load(str(user.folder / "case/seg.nii.gz")))
        user.settle()
        assert (user.voxels() != user.voxels(source)).any(), user.message
        assert ui.outerVolumeLabel.text == "4.2 mL" and not user.logic.circles[0].visible
    user.click("showCirclesCheckBox")
    assert user.logic.circles[0].visible

    ui.labelsSelector.nodeActivated(labels)
    user.logic.circles.clear()
    user.place("Red", (28, -20, 30))
    assert user.logic.synthesis.results[user.logic.display.shown].record.volumes_ml.whole > 8

    user.choose("deviceComboBox", "CPU")
    assert ui.deviceLabel.text == "In use: CPU" and user.logic.synthesis.device == "cpu"

    slicer.mrmlScene.Clear()
    user.answer_dialog(user.folder / "case")
    user.click("openButton")
    assert "load its scan" in user.message and (user.voxels() == painted).all()
