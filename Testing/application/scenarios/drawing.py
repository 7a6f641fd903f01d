"""A tumor painted with Segment Editor's brush takes the place of the circles."""

import qt
import slicer


def run(user):
    user.open_module()
    user.load_sample()
    original = user.voxels()
    user.expand("advancedSection")
    user.click("drawButton")
    assert slicer.util.selectedModule() == "SegmentEditor"
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setCurrentSegmentID("Edema")
    editor.setActiveEffectByName("Paint")
    editor.activeEffect().setCommonParameter("BrushSphere", 1)
    editor.activeEffect().setCommonParameter("BrushDiameterIsRelative", 0)
    editor.activeEffect().setCommonParameter("BrushAbsoluteDiameter", 24)
    user.slice_widget("Red").mrmlSliceNode().JumpSliceByOffsetting(0, 0, 24)
    user.in_view("Red", qt.QEvent.MouseMove, (-28, 10, 24))
    user.in_view("Red", qt.QEvent.MouseButtonPress, (-28, 10, 24))
    user.drag_to("Red", (-28, 0, 24))
    user.release("Red", (-28, 0, 24))

    user.open_module()
    assert (user.voxels() != original).any(), user.message
    assert not user.ui.outerSlider.enabled and user.ui.variationButton.enabled
    user.click("applyButton")
    drawn, made = (
        slicer.util.arrayFromSegmentBinaryLabelmap(slicer.util.getNode(name), "Edema", user.background) > 0
        for name in ("Drawn tumor", "Synthetic segmentation")
    )
    assert drawn.sum() > 5000 and (drawn == made).all()
