import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
from core_scene import CENTER, RADII, Application, voxels

from TumorSynthLib import Tumor, TumorSynthError
from TumorSynthLib.models.catalog import DEFAULT_MODEL, shipped_models
from TumorSynthSlicer.logic import Logic
from TumorSynthSlicer.state import records

FORMAT_1 = Path(__file__).with_name("circles-format-1.mrk.json")


@pytest.fixture
def reopen(application, tmp_path):
    """Gives another application and its logic with the same scene, by way of a .mrb file."""
    other = Application(tmp_path)
    slicer.mrmlScene, logic = application.scene, Logic(other.scene)

    def reopen():
        assert application.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
        assert other.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
        return other, logic

    yield reopen
    logic.cleanup()
    other.close()


def load_markups(application, path):
    return application.scene.GetNodeByID(application.modules["Markups"].LoadMarkups(str(path)))


def test_a_scene_saved_during_a_preview_makes_the_same_tumors(application, logic, t1_node, reopen):
    logic.addCircles((-25.123456789, 10 / 3, 20), RADII, seed=2**62 + 1, prominence=1.3)
    logic.addCircles((28, -20, 30), (8, 4, 0), seed=7)
    logic.setOptions(massEffect=0.4)
    logic.preview()
    previewed = application.background
    other, restored = reopen()

    assert application.background is previewed
    assert other.background.GetName() == t1_node.GetName()
    assert other.scene.GetNumberOfNodesByClass("vtkMRMLVolumeNode") == 1
    assert [each.tumor for each in restored.circles] == [each.tumor for each in logic.circles]
    assert restored.settings == logic.settings
    assert np.array_equal(voxels(restored.synthesize().volumes["t1"]), voxels(previewed))
    assert not restored.modelDiffers


def test_a_markups_file_alone_restores_circles_and_settings(application, logic, tmp_path):
    circles = logic.addCircles((-25.5, 1 / 3, 20), RADII, seed=11, prominence=0.7)
    logic.setOptions(massEffect=1.5, fillMissing=True)
    storage = application.scene.AddNewNodeByClass("vtkMRMLMarkupsJsonStorageNode")
    storage.SetFileName(str(tmp_path / "tumor.mrk.json"))
    assert storage.WriteData(circles.node)
    tumor, settings = circles.tumor, logic.settings

    application.scene.Clear()
    assert len(logic.circles) == 0 and logic.settings == records.Settings()
    load_markups(application, tmp_path / "tumor.mrk.json")
    assert logic.settings == settings
    assert [each.tumor for each in logic.circles] == [tumor]


def test_reading_the_circles_and_settings_changes_nothing_in_the_scene(application, logic):
    def state():
        return {each: application.scene.GetNodeByID(each).GetMTime() for each in application.node_ids()}

    def read():
        before, found = state(), (len(logic.circles), logic.settings.massEffect)
        assert state() == before
        return found

    assert read() == (0, 1)
    node = load_markups(application, FORMAT_1)
    assert read() == (1, 0.5)
    logic.sync()
    spheres = logic.circles[0].spheres.models
    assert len(spheres) == 3 and logic.parameters.settings.massEffect == 0.5
    application.scene.RemoveNode(node)
    assert read() == (0, 0.5)
    logic.sync()
    assert not any(map(application.scene.IsNodePresent, spheres))


def test_format_1_still_opens(application, logic):
    load_markups(application, FORMAT_1)
    assert [each.tumor for each in logic.circles] == [Tumor((-25, 10, 20), (25, 16, 9), seed=3, prominence=1.25)]
    assert logic.settings.massEffect == 0.5


@pytest.mark.parametrize(
    ("change", "problem"),
    [({"TumorSynth": 2}, "newer TumorSynth"), ({"radii": [1, 2]}, "damaged"), ({"settings": 5}, "damaged")],
)
def test_unreadable_circles_are_reported_and_left_alone(application, logic, change, problem):
    node = load_markups(application, FORMAT_1)
    text = json.dumps(json.loads(node.GetNthControlPointDescription(0)) | change)
    node.SetNthControlPointDescription(0, text)
    assert len(logic.circles) == 0
    assert problem in logic.circles.problems[0]
    assert node.GetNthControlPointDescription(0) == text


def test_a_scene_made_with_another_model_opens_and_says_so(logic, t1_node, reopen, tmp_path, caplog):
    own = Path(shutil.copy(shipped_models()[DEFAULT_MODEL], tmp_path / "own.tsmodel"))
    with zipfile.ZipFile(own, "a") as archive:
        archive.comment = b"another model"
    logic.setModel(own)
    logic.addCircles(CENTER, RADII, seed=1)
    logic.preview()
    assert logic.synthesis.synthesizer.model.path == own and not logic.modelDiffers
    other, restored = reopen()

    assert "own.tsmodel" not in str(other.scene.GetSingletonNode("TumorSynth", "vtkMRMLScriptedModuleNode"))
    restored.preview()
    assert restored.modelDiffers
    restored.synthesize()
    assert "will differ" in caplog.text and not restored.modelDiffers


def test_a_path_in_a_scene_is_never_loaded_as_a_model(application, logic, tmp_path):
    node = load_markups(application, FORMAT_1)
    settings = replace(records.Settings(), model=str(shutil.copy(shipped_models()[DEFAULT_MODEL], tmp_path)))
    node.SetNthControlPointDescription(0, records.encode(settings, radii=RADII, seed=0, prominence=1))
    assert logic.settings == settings
    assert logic.synthesis.model == DEFAULT_MODEL


def test_a_damaged_model_file_is_named(logic, t1_node, tmp_path):
    (tmp_path / "bad.tsmodel").write_bytes(b"not a model")
    logic.setModel(tmp_path / "bad.tsmodel")
    logic.addCircles(CENTER, RADII)
    with pytest.raises(TumorSynthError, match=r"bad\.tsmodel is damaged"):
        logic.synthesize()
