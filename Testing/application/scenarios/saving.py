"""A scene saved during a preview, and a markups file alone, make the same tumor again."""

import slicer


def run(user):
    user.open_module()
    user.load_sample()
    circles = user.place("Red", (-25, 10, 20))
    user.ui.massEffectSlider.value = 0.5
    user.settle()
    tumor, painted = circles.tumor, user.voxels()
    assert slicer.util.saveNode(circles.node, str(user.folder / "tumor.mrk.json"))
    assert slicer.util.saveScene(str(user.folder / "scene.mrb"))

    slicer.mrmlScene.Clear()
    slicer.util.selectModule("Data")
    slicer.util.loadScene(str(user.folder / "scene.mrb"))
    user.settle()
    assert user.background.GetName() == "Healthy T1" and user.count("vtkMRMLModelNode") == 3
    user.open_module()
    assert [each.tumor for each in user.logic.circles] == [tumor] and (user.voxels() == painted).all()

    slicer.mrmlScene.Clear()
    user.settle()
    assert user.ui.massEffectSlider.value == 1
    path = user.folder / "tumor.mrk.json"
    path.write_text(path.read_text().replace(user.logic.synthesis.synthesizer.model.checksum, "0" * 64))
    slicer.util.loadMarkups(str(path))
    sample = slicer.modules.sampleDataSources["TumorSynth"][0]
    sample.customDownloader(sample)
    user.settle()
    assert user.ui.massEffectSlider.value == 0.5 and (user.voxels() == painted).all()
    assert "will differ" in user.message
