"""Load sample shows a plain tumor in four contrasts and in 3D, and one click compares them."""

import hashlib
from pathlib import Path

import numpy as np
import qt
import SampleData
import slicer

from TumorSynthLib.domain.contrasts import CONTRASTS


def shown(user, view):
    return user.slice_widget(view).sliceLogic().GetBackgroundLayer().GetVolumeNode()


def check_tumor_is_plain(user):
    assert list(user.logic.display.volumes) == list(CONTRASTS), user.message
    result = user.logic.synthesis.results[user.logic.display.shown]
    tumor, brain = result.labels.array > 0, result.scan.brain_on_reference()
    for contrast, node in user.logic.display.volumes.items():
        display = node.GetDisplayNode()
        gray = (result.volumes[contrast].array - display.GetWindowLevelMin()) / display.GetWindow()
        assert 0.2 < np.median(gray[brain]) < 0.7 and np.mean(gray[tumor] > 1) < 0.05, contrast
        if bright := {"flair": 2, "t1c": 3}.get(contrast):
            assert np.median(gray[result.labels.array == bright]) > np.median(gray[brain]) + 0.15, contrast
    camera = slicer.app.layoutManager().threeDWidget(0).threeDView().cameraNode()
    assert np.allclose(camera.GetFocalPoint(), user.logic.display.host.brain.GetPolyData().GetCenter())


def compare(user):
    usual = slicer.app.layoutManager().layout
    user.click("contrastsButton")
    assert [shown(user, f"TumorSynth-{name}") for name in CONTRASTS] == list(user.logic.display.volumes.values())
    first = user.slice_widget("TumorSynth-flair")
    first.sliceController().setSliceOffsetValue(offset := first.sliceLogic().GetSliceOffset() + 5)
    assert abs(user.slice_widget("TumorSynth-t2").sliceLogic().GetSliceOffset() - offset) < 1e-3

    user.click("beforeAfterButton")
    user.choose("contrastComboBox", "T2")
    user.click("variationButton")
    assert [shown(user, f"TumorSynth-{name}").GetName() for name in ("before", "after")] == [
        "T2 (estimated)",
        "T2 preview",
    ]
    outline = user.logic.display.outline.models[0].GetDisplayNode()
    user.click("outlinesCheckBox")
    assert not outline.GetVisibility2D() and user.logic.circles[0].visible
    user.click("applyButton")
    assert not user.logic.display.outputSegmentation.GetDisplayNode().GetVisibility2D()
    user.click("beforeAfterButton")
    assert slicer.app.layoutManager().layout == usual


def put_head_in_the_cache(user):
    """Another real head stands in for MRHead, which would need the network."""
    slicer.mrmlScene.GetCacheManager().SetRemoteCacheDirectory(str(user.folder))
    head = slicer.util.loadVolume(str(user.data("healthy/kirby21_113/t1.nii.gz")), {"show": False})
    path = user.folder / "MR-head.nrrd"
    assert slicer.util.saveNode(head, str(path))
    slicer.mrmlScene.RemoveNode(head)
    source = SampleData.SampleDataLogic().sourceForSampleName("MRHead")
    source.checksums = [f"SHA256:{hashlib.sha256(path.read_bytes()).hexdigest()}"]


def run(user):
    user.open_module()
    assert not user.ui.applyButton.enabled and not user.ui.randomButton.enabled
    manual = slicer.modules.tumorsynth.helpText.split('href="')[1].split('"')[0]
    assert Path(qt.QUrl(manual).toLocalFile()).is_file()
    buttons = [each for each in vars(user.ui).values() if isinstance(each, qt.QPushButton)]
    assert [each.name for each in buttons if each.icon.pixmap(16, 16).isNull()] == []
    user.click("sampleButton")
    check_tumor_is_plain(user)
    compare(user)
    put_head_in_the_cache(user)
    user.click("headButton")
    assert user.ui.t1Selector.currentNode().GetName() == "MRHead" and len(user.logic.circles) == 1
    check_tumor_is_plain(user)
