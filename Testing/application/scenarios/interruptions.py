"""Errors, Cancel, and things that vanish while the module is at work."""

import qt
import slicer

CENTER = (-25, 10, 20)


def working(user):
    user.wait_for(lambda: user.ui.cancelButton.visible)


def start_tumor(user):
    user.load_sample()
    circles = user.logic.addCircles(CENTER, (14, 9, 5), seed=1)
    working(user)
    return circles


def run(user):
    user.open_module()
    assert not user.ui.applyButton.enabled and "Choose a scan" in user.message

    circles = start_tumor(user)
    user.click("cancelButton")
    assert user.message == "Canceled." and user.logic.display.shown is None

    circles.update(center=(80, 90, 60))
    user.settle()
    assert "outside" in user.message and user.ui.messageLabel.textFormat == qt.Qt.PlainText
    circles.update(center=CENTER)
    working(user)
    circles.node.UnsetNthControlPointPosition(1)
    user.settle()
    assert not user.panel.status.isError and user.logic.display.shown.tumors == (circles.tumor,)

    (user.folder / "bad.tsmodel").write_text("no model")
    user.expand("advancedSection")
    user.answer_dialog(user.folder / "bad.tsmodel")
    user.click("modelFileButton")
    assert "damaged" in user.message and user.ui.modelFileLabel.text == "bad.tsmodel"
    user.ui.modelComboBox.textActivated("volumetric")
    user.settle()
    assert not user.panel.status.isError and user.logic.display.shown is not None

    circles.newVariation()
    working(user)
    slicer.mrmlScene.RemoveNode(user.ui.t1Selector.currentNode())
    user.settle()
    assert user.count("vtkMRMLScalarVolumeNode") == 0 and "Choose a scan" in user.message

    slicer.mrmlScene.RemoveNode(circles.node)
    user.settle()
    assert user.count("vtkMRMLModelNode") == user.count("vtkMRMLMarkupsDisplayNode") == 0

    start_tumor(user)
    user.click("placeButton", settle=False)
    slicer.mrmlScene.Clear()
    user.settle()
    assert user.count("vtkMRMLModelNode") == user.count("vtkMRMLMarkupsNode") == user.count("vtkMRMLVolumeNode") == 0
    assert not user.ui.placeButton.checked

    tumor = start_tumor(user).tumor
    slicer.util.reloadScriptedModule("TumorSynth")
    user.settle()
    assert [each.tumor for each in user.logic.circles] == [tumor]
    assert user.logic.display.shown is not None and user.count("vtkMRMLModelNode") == 7

    slicer.util.selectModule("Data")
    user.settle()
    assert user.background.GetName().startswith("Healthy T1") and user.count("vtkMRMLScalarVolumeNode") == 1
