"""Things that a user does in the course of work, each from an empty scene."""

import numpy as np
import qt
import slicer
import vtk

from TumorSynthLib.files.volumes import read_volume

LEFT, RIGHT = (-25, 10, 20), (28, -20, 30)


def a_preset_is_for_the_next_tumor_and_apply_does_not_hide_the_first(user):
    first = user.place("Red", LEFT)
    user.choose("presetComboBox", "Small lesion")
    user.click("applyButton")
    assert not first.visible
    second = user.place("Red", RIGHT)
    assert (first.tumor.radii, second.tumor.radii) == ((28, 19, 12), (10, 6, 3)) and first.visible

    user.expand("growthSection")
    user.ui.stepsSpinBox.value = 2
    user.click("growButton")
    user.answer_dialog(user.folder)
    user.click("exportButton")
    early, late = (read_volume(user.folder / f"step-0{step}/seg.nii.gz").array > 0 for step in (1, 2))
    assert "2 steps" in user.message and 0.9 * late.sum() < early.sum() < late.sum() - 3000


def a_tumor_goes_into_the_scan_that_is_viewed_and_is_exported_as_its_file_lies(user):
    user.place("Red", LEFT)
    own = slicer.util.loadVolume(str(path := user.data("healthy/kirby21_113/t1.nii.gz")), {"name": "Series 4"})
    user.settle()
    own.GetRASBounds(bounds := [0.0] * 6)
    circles = user.place("Red", np.reshape(bounds, (3, 2)).mean(1) + np.array((25, -10, 45)))
    assert user.ui.t1Selector.currentNode() is own and list(user.logic.circles) == [circles]
    assert 0 < np.mean(user.voxels() != user.voxels(own)) < 0.1, user.message
    user.logic.export(user.folder / "own")
    assert read_volume(user.folder / "own/t1.nii.gz").grid.matches(read_volume(path).grid)


def an_outdated_result_leaves_the_views(user):
    source, circles = user.background, user.place("Red", LEFT)
    user.click("applyButton")
    applied = user.logic.display.outputSegmentation
    user.click("variationButton")
    user.place("Red", (-70, 75, 20))
    assert "outside" in user.message and user.background is source and not applied.GetDisplayVisibility()
    user.click("removeButton")
    assert not user.panel.status.isError
    assert (
        abs(user.slice_widget("Yellow").mrmlSliceNode().GetSliceToRAS().GetElement(0, 3) - circles.tumor.center[0]) < 1
    )


def a_saved_result_stays_and_a_notice_hides_no_message(user):
    user.place("Red", LEFT)
    user.click("applyButton")
    user.logic.setOptions(modelChecksum="0" * 64)
    assert slicer.util.saveScene(str(user.folder / "scene.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(user.folder / "scene.mrb"))
    user.settle()
    assert user.background.GetName() == "Synthetic T1" and not user.logic.display.previewVolumes
    user.logic.setModel("paper")
    user.settle()
    assert "another model" in user.message and "missing contrasts" in user.message and "--" not in user.message


def an_error_ends_with_its_cause(user):
    source = user.background
    user.logic.addCircles(LEFT, (10, 6, 3))
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformToParent(vtk.vtkThinPlateSplineTransform())
    source.SetAndObserveTransformNodeID(warp.GetID())
    user.settle()
    user.click("randomButton")
    assert "warping" in user.message and not user.ui.applyButton.enabled
    source.SetAndObserveTransformNodeID(None)
    user.settle()
    assert "warping" not in user.message and user.ui.applyButton.enabled


def every_edit_can_be_undone(user):
    circles = user.place("Red", LEFT)
    tumors = [circles.tumor]
    target = user.grab("Red", circles, 0) + np.array((0, -8, 0))
    for point in (target + np.array((0, 4, 0)), target):
        user.drag_to("Red", point)
        user.pause(0.2)
    user.release("Red", target)
    for edit in (lambda: user.choose("kindComboBox", "Solid"), lambda: user.click("variationButton")):
        tumors.append(circles.tumor)
        edit()
    user.click("previousButton")
    assert circles.tumor == tumors[-1] and circles.tumor.radii[2] == 0
    user.click("removeButton")
    for _ in range(3):
        user.click("undoButton")
    for tumor in tumors[::-1]:
        assert [each.tumor for each in user.logic.circles] == [tumor]
        user.press(qt.Qt.Key_Z, qt.Qt.ControlModifier)
    assert len(user.logic.circles) == 0
    user.click("redoButton")
    assert user.logic.display.shown.tumors == (tumors[0],)


def run(user):
    user.open_module()
    for case in (
        a_preset_is_for_the_next_tumor_and_apply_does_not_hide_the_first,
        a_tumor_goes_into_the_scan_that_is_viewed_and_is_exported_as_its_file_lies,
        an_outdated_result_leaves_the_views,
        a_saved_result_stays_and_a_notice_hides_no_message,
        an_error_ends_with_its_cause,
        every_edit_can_be_undone,
    ):
        print(case.__name__)
        slicer.mrmlScene.Clear()
        user.load_sample()
        user.choose("presetComboBox", "Glioblastoma")
        case(user)
