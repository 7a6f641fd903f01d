"""A user's first tumor: a scan, Place, drag, Apply, compare, Export."""

import sys

import numpy as np
import qt
import slicer

CENTER = np.array((-25, 10, 20))


def run(user):
    user.open_module()
    ui = user.ui
    assert "torch" not in sys.modules
    assert "Choose a scan" in user.message
    user.load_sample()
    source = ui.t1Selector.currentNode()
    original = user.voxels(source)

    circles = user.place("Green", CENTER)
    assert np.allclose(circles.tumor.center, CENTER, atol=1)
    assert not ui.placeButton.checked and not user.panel.status.isError, user.message
    assert (user.voxels() != original).any()
    nodes = slicer.mrmlScene.GetNumberOfNodes()

    painted, outline = user.voxels(), user.logic.display.outline.models[0]
    bounds, center = outline.GetPolyData().GetBounds(), np.array(circles.tumor.center)
    target = center + (user.grab("Yellow", circles, 1) - center) * 16 / 28
    user.drag_to("Yellow", target)
    user.pause(0.3)
    assert abs(ui.outerSlider.value - 16) < 1 and ui.coreSlider.value == ui.outerSlider.value
    assert outline.GetPolyData().GetBounds() != bounds
    assert (user.voxels() == painted).all() and not user.panel.runner.jobs
    user.release("Yellow", target)
    assert (user.voxels() != painted).any()

    ui.outerSlider.value = 22
    user.settle()
    assert abs(np.linalg.norm(circles.node.GetNthControlPointPositionWorld(1) - center) - 22) < 0.01
    assert ui.outerVolumeLabel.text == "44.6 mL"
    for change in (lambda: user.click("variationButton"), lambda: ui.prominenceSlider.setValue(1.5)):
        painted = user.voxels()
        change()
        user.settle()
        assert (user.voxels() != painted).any()
    assert ui.seedEdit.text == str(circles.tumor.seed)
    user.choose("kindComboBox", "Non-enhancing")
    assert ui.necrosisSlider.value == ui.coreSlider.value
    assert slicer.mrmlScene.GetNumberOfNodes() == nodes

    target = user.grab("Red", circles, 0) + np.array((-6, 0, 0))
    user.drag_to("Red", target)
    user.release("Red", target)
    assert np.allclose(circles.tumor.center, target, atol=1)
    assert abs(user.slice_widget("Yellow").mrmlSliceNode().GetSliceToRAS().GetElement(0, 3) - target[0]) < 1

    second = user.place("Red", (28, -20, 30))
    assert ui.tumorComboBox.count == 2 and second is not circles
    user.click("removeButton")
    assert list(user.logic.circles) == [circles]

    previewed = user.voxels()
    user.click("applyButton")
    assert user.background.GetName() == "Synthetic T1" and (user.voxels() == previewed).all()
    assert user.count("vtkMRMLScalarVolumeNode") == 2 and user.count("vtkMRMLSegmentationNode") == 1
    user.click("originalButton")
    assert user.background is source and (user.voxels() == original).all()
    user.click("originalButton")
    assert user.background is not source

    for answer, expected in ((None, "Exported"), (qt.QMessageBox.No, "This is"), (qt.QMessageBox.Yes, "Exported")):
        user.answer_dialog(user.folder)
        if answer is not None:  # Whether to replace the result that is there.
            user.answer_question(answer)
        user.click("exportButton")
        assert expected in user.message, user.message
    exported = slicer.util.loadVolume(str(user.folder / "t1.nii.gz"))
    assert (user.voxels(exported) == previewed).all()
