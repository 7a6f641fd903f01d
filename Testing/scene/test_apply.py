import json

import numpy as np
import pytest
import vtk
from core_scene import CENTER, RADII, voxels
from scipy.spatial.transform import Rotation

from TumorSynthLib import Scan, Synthesizer, Tumor, TumorSynthError, Volume
from TumorSynthLib.files.volumes import read_volume
from TumorSynthSlicer.nodes.volumes import ijkToWorld
from TumorSynthSlicer.synthesis.tasks import run


@pytest.fixture
def circles(logic, t1_node):
    return logic.addCircles(CENTER, RADII, seed=1)


def after_first_step(task, interruption):
    """The same task, during whose first step the user does something."""
    value = yield next(task)
    interruption()
    while True:
        try:
            value = yield task.send(value)
        except StopIteration as end:
            return end.value


def test_apply_and_export_give_what_the_engine_gives(application, logic, t1_node, small_template, circles, tmp_path):
    expected = Synthesizer().add(Scan({"t1": small_template}), Tumor(CENTER, RADII, seed=1))
    output = logic.synthesize()
    assert np.array_equal(voxels(output.volumes["t1"]), expected.volumes["t1"].array)
    assert np.array_equal(ijkToWorld(output.volumes["t1"]), small_template.affine)
    assert np.array_equal(application.exported_labels(output.segmentation), expected.labels.array)
    assert np.array_equal(voxels(t1_node), small_template.array)

    logic.export(tmp_path / "out")
    assert np.array_equal(read_volume(tmp_path / "out/seg.nii.gz").array, expected.labels.array)
    with pytest.raises(TumorSynthError, match="exists"):
        logic.export(tmp_path / "out")


def test_the_output_is_described_and_carries_no_identity(application, logic, t1_node, circles):
    hierarchy = application.scene.GetSubjectHierarchyNode()
    patient = hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "Subject 17")
    hierarchy.SetItemUID(hierarchy.CreateItem(patient, t1_node), "DICOM", "1.2.3")
    t1_node.SetAttribute("DICOM.instanceUIDs", "1.2.3.4")
    t1_node.GetDisplayNode().AutoWindowLevelOff()
    t1_node.GetDisplayNode().SetWindowLevel(123, 45)
    output = logic.synthesize()

    assert hierarchy.GetItemParent(output.folder) == hierarchy.GetSceneItemID()
    for node in (output.volumes["t1"], output.segmentation):
        item = hierarchy.GetItemByDataNode(node)
        assert hierarchy.GetItemParent(item) == output.folder
        assert node.GetAttribute("TumorSynth.Synthetic") == "true"
        assert not hierarchy.GetItemUID(item, "DICOM")
        assert "Subject 17" not in str(node) and "1.2.3" not in str(node)
    display = output.volumes["t1"].GetDisplayNode()
    assert (display.GetWindow(), display.GetLevel()) == (123, 45)
    for name, code in {"Edema": "79654002", "Enhancing tumor": "86049000", "Necrosis": "6574001"}.items():
        segment = output.segmentation.GetSegmentation().GetSegment(name)
        assert f"SCT^{code}^" in segment.GetTerminology()
        assert segment.GetRepresentation("Closed surface").GetNumberOfPolys() > 0
    assert json.loads(output.segmentation.GetAttribute("TumorSynth.Record"))["tumors"][0]["seed"] == 1

    assert application.background is output.volumes["t1"]
    logic.display.showOriginal(True)
    assert application.background is t1_node and not output.segmentation.GetDisplayVisibility()
    logic.display.showOriginal(False)
    assert application.background is output.volumes["t1"] and output.segmentation.GetDisplayVisibility()


def test_an_absent_region_does_not_renumber_the_others(application, logic, circles):
    circles.update(radii=(14, 9, 0))
    assert np.unique(application.exported_labels(logic.synthesize().segmentation)).tolist() == [0, 2, 3]


def test_previews_leave_no_nodes_and_equal_apply(application, logic, t1_node, circles):
    before = application.node_ids()
    assert not logic.outline()
    logic.preview()
    during, whole = application.node_ids(), logic.display.outline.models[0]
    circles.update(center=(25, 10, 20))
    assert logic.outline()
    assert whole.GetPolyData().GetCenter() == pytest.approx((25, 10, 20), abs=10)
    application.background.GetDisplayNode().SetWindowLevel(90, 150)
    logic.preview()
    assert application.node_ids() == during
    assert application.background.GetDisplayNode().GetWindow() == t1_node.GetDisplayNode().GetWindow() == 90
    previewed = voxels(application.background)
    logic.clearPreview()
    assert application.node_ids() == before and application.background is t1_node
    assert np.array_equal(voxels(logic.synthesize().volumes["t1"]), previewed)


def test_a_parent_transform_is_respected(application, logic, t1_node, small_template, circles):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("z", 10, degrees=True).as_matrix(), (200, 0, -50)
    transform = application.add_transform(matrix)
    for node in (t1_node, circles.node):
        node.SetAndObserveTransformNodeID(transform.GetID())
    output = logic.synthesize()
    assert output.volumes["t1"].GetParentTransformNode() is transform
    assert ijkToWorld(output.volumes["t1"]) == pytest.approx(matrix @ small_template.affine)
    bounds = np.zeros(6)
    output.segmentation.GetRASBounds(bounds)
    assert bounds.reshape(3, 2).mean(1) == pytest.approx(circles.tumor.center, abs=10)
    labels = application.exported_labels(output.segmentation)
    assert small_template.grid.to_ras(np.argwhere(labels).mean(0)) == pytest.approx(CENTER, abs=7)


def test_contrasts_keep_their_own_grids_and_estimates_are_marked(application, logic, small_template, t1_node, circles):
    thick = np.where(small_template.array > 0, 300.0 - small_template.array, 0)[:, :, ::2]
    t2 = Volume(thick.astype(np.float32), small_template.grid.lattice(0, thick.shape, (1, 1, 2)).affine)
    logic.setScan(t1=t1_node, t2=application.add_volume("T2", t2))
    logic.setOptions(fillMissing=True)
    volumes = logic.synthesize().volumes
    assert np.array_equal(ijkToWorld(volumes["t2"]), t2.affine) and voxels(volumes["t2"]).shape == thick.shape
    estimated = {contrast for contrast, node in volumes.items() if node.GetAttribute("TumorSynth.Estimated") == "true"}
    assert estimated == {"flair", "t1c"}
    assert "estimated" in volumes["t1c"].GetName()
    logic.display.showContrast("t1c")
    logic.display.showOriginal(True)
    before = application.background
    assert before.GetName() == "T1c (estimated)" and 0 < np.mean(voxels(before) != voxels(volumes["t1c"])) < 0.1
    logic.display.showOriginal(False)
    assert application.background is volumes["t1c"]
    logic.display.showHost(None)
    logic.display.showOriginal(True)
    assert application.background is t1_node
    logic.display.showOriginal(False)
    assert application.background is volumes["t1c"]


def test_the_transform_moves_the_scan_as_the_tumor_did(application, logic, small_template, circles):
    circles.update(radii=(25, 16, 9))
    logic.setOptions(keepDisplacement=True)
    output = logic.synthesize()
    reslice = vtk.vtkImageReslice()
    source = logic.parameters.reference("t1")
    toRAS, chain = vtk.vtkTransform(), vtk.vtkGeneralTransform()
    toRAS.SetMatrix(small_template.affine.ravel())
    for part in (toRAS.GetInverse(), output.transform.GetTransformFromParent(), toRAS):
        chain.Concatenate(part)
    reslice.SetInputData(source.GetImageData())
    reslice.SetResliceTransform(chain)
    reslice.SetInterpolationModeToLinear()
    reslice.Update()
    warped = np.asarray(reslice.GetOutput().GetPointData().GetScalars()).reshape(small_template.array.shape, order="F")
    synthetic = voxels(output.volumes["t1"]).astype(float)
    tumor = application.exported_labels(output.segmentation)
    moved = (np.abs(synthetic - small_template.array) > 10) & (tumor == 0)
    assert np.median(np.abs(synthetic - warped)[moved]) < np.median(np.abs(synthetic - small_template.array)[moved]) / 3


def test_a_growth_series_plays_nested_tumors_and_cancels_cleanly(application, logic, circles):
    before, task = application.node_ids(), logic.growing(3)
    step = next(task)
    while step.done == 0:
        step = task.send(step.work())
    task.close()
    assert application.node_ids() == before

    output, stages, images = logic.grow(3), [], []
    for step in range(3):
        output.browser.SetSelectedItemNumber(step)
        stages.append(application.exported_labels(output.segmentation) > 0)
        images.append(voxels(output.volumes["t1"]))
    assert 0 < stages[0].sum() < stages[1].sum() < stages[2].sum()
    assert (stages[0] <= stages[1]).all() and (stages[1] <= stages[2]).all()
    assert np.array_equal(images[2], voxels(logic.synthesize().volumes["t1"]))
    assert not np.array_equal(images[0], images[2])


def test_random_replaces_only_its_own_unedited_circles(logic, circles):
    first = logic.addRandom(seed=1)
    second = logic.addRandom(seed=2)
    assert list(logic.circles) == [circles, *second]
    second[0].newVariation()
    third = logic.addRandom(seed=1)
    assert list(logic.circles) == [circles, second[0], *third]
    assert [each.tumor for each in third] == [each.tumor for each in first]


def test_batch_writes_cases_and_finishes_what_is_missing(logic, t1_node, tmp_path):
    assert [outcome.error for outcome in logic.batch(tmp_path / "set", count=1)] == [None]
    assert [outcome.case for outcome in logic.batch(tmp_path / "set", count=2)] == ["Synthetic-00001"]
    assert len(list((tmp_path / "set").glob("*/*-seg.nii.gz"))) == 2


def test_a_center_outside_the_brain_leaves_no_output(application, logic, circles):
    circles.update(center=(90, 90, 90))
    before = application.node_ids()
    with pytest.raises(TumorSynthError, match="outside"):
        logic.synthesize()
    assert application.node_ids() == before


def test_deleting_the_scan_mid_work_leaves_no_output(application, logic, t1_node, circles):
    with pytest.raises(TumorSynthError, match="Choose a scan"):
        run(after_first_step(logic.synthesizing(), lambda: application.scene.RemoveNode(t1_node)))
    assert application.scene.GetNumberOfNodesByClass("vtkMRMLVolumeNode") == 0


def test_closing_the_scene_mid_preview_shows_nothing(application, logic, circles):
    run(after_first_step(logic.previewing(), application.scene.Clear))
    assert application.scene.GetNumberOfNodesByClass("vtkMRMLVolumeNode") == 0
    assert len(logic.circles) == 0


def test_the_paper_model_paints_one_slice_when_asked_and_the_default_ignores_that(logic, t1_node):
    def slices():
        return np.count_nonzero(voxels(logic.synthesize().volumes["t1"]) != voxels(t1_node), axis=(0, 1)).nonzero()[0]

    logic.addCircles(CENTER, (14, 9, 5))
    logic.setOptions(fillMissing=True, oneSlice=True, massEffect=0)
    assert len(slices()) > 10
    logic.setModel("paper")
    assert logic.synthesis.traits.paints_one_slice and 1 <= len(slices()) <= 3
