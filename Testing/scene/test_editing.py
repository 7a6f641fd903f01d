import numpy as np
import pytest
from core_scene import CENTER, RADII, ball, voxels
from hypothesis import given
from hypothesis import strategies as st

from TumorSynthLib import Tumor, TumorSynthError, Volume
from TumorSynthLib.domain.tumor import KINDS, fitting_kinds
from TumorSynthLib.files.nifti import write_volume
from TumorSynthLib.files.volumes import read_volume
from TumorSynthSlicer.circles.presets import presets, radiiFor
from TumorSynthSlicer.nodes.segmentations import readLabels
from TumorSynthSlicer.state.history import History


def view(application, node):
    application.slice_logic.GetSliceCompositeNode().SetBackgroundVolumeID(node.GetID())


@given(st.sampled_from(list(KINDS)), st.lists(st.floats(0, 50).map(lambda r: round(r, 1)), min_size=2, max_size=2))
def test_any_radii_give_way_to_any_kind_and_keep_the_outer_one(kind, inner):
    radii = radiiFor(kind, (50, max(inner), min(inner)))
    assert radii[0] == 50 and kind in fitting_kinds(Tumor(CENTER, radii).radii)


def test_every_kind_has_a_preset_that_fits_it():
    assert {Tumor(CENTER, preset.radii, kind=preset.kind).kind for preset in presets().values()} == set(KINDS)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=12))
def test_undo_walks_back_through_every_change_and_redo_forward(changes):
    box, seen = [0], [0]
    history = History(lambda: box[0], lambda value: box.__setitem__(0, value))
    for change in changes:
        box[0] += change
        seen.append(box[0])
        history.note()
    for step, states in ((history.undo, [*seen[-2::-1], 0]), (history.redo, [*seen[1:], seen[-1]])):
        assert [step() or box[0] for _ in states] == states


def test_undo_brings_back_tumors_and_settings(logic):
    def state():
        return [(each.node.GetName(), each.tumor) for each in logic.circles], logic.settings

    states = []
    for edit in (
        lambda: logic.addCircles(CENTER, RADII, seed=1),
        lambda: logic.addCircles((30, 0, 20), RADII, seed=2, kind="cystic"),
        lambda: logic.circles[1].setKind("non-enhancing"),
        lambda: logic.setOptions(massEffect=0.3),
        lambda: logic.removeCircles(logic.circles[0]),
    ):
        states.append(state())
        edit()
        logic.history.note()
    last = state()
    for earlier in states[::-1]:
        logic.history.undo()
        assert state() == earlier
    for _ in states:
        logic.history.redo()
    assert state() == last
    logic.scene.Clear()
    assert not logic.history.past


def test_each_tumor_goes_back_through_its_own_variations(logic):
    first = logic.addCircles(CENTER, RADII, seed=1)
    logic.setSeed(2)
    logic.setSeed(3)
    second = logic.addCircles((30, 0, 20), RADII, seed=7)
    logic.previousVariation()
    logic.circles.select(first)
    assert [logic.previousVariation() or first.tumor.seed for _ in range(3)] == [2, 1, 1] and second.tumor.seed == 7


def test_the_scan_follows_the_view_and_leaves_the_other_scans_tumors(application, logic, t1_node, small_template):
    logic.addCircles(CENTER, RADII)
    logic.followView()
    assert len(logic.circles) == 1
    own = {name: application.add_volume(f"sub-2_{name}", small_template) for name in ("t1", "flair")}
    view(application, own["flair"])
    logic.followView()
    assert logic.parameters.volumes() == own and len(logic.circles) == 0


def test_an_edit_takes_the_output_out_of_the_views_and_apply_can_replace_it(application, logic, t1_node):
    circles = logic.addCircles(CENTER, RADII, seed=1)
    first = logic.synthesize()
    logic.setAsideOutdated()
    assert application.background is first.volumes["t1"] and not circles.visible
    circles.update(seed=2)
    logic.setAsideOutdated()
    assert application.background is t1_node and not first.segmentation.GetDisplayVisibility()
    kept = logic.synthesize()
    nodes = len(application.node_ids())
    second = logic.synthesize(replace=True)
    assert len(application.node_ids()) == nodes and application.background is second.volumes["t1"]
    assert application.scene.IsNodePresent(first.segmentation)
    assert not application.scene.IsNodePresent(kept.segmentation)


def test_a_growth_series_keeps_the_other_tumors_and_is_exported_as_shown(application, logic, t1_node, tmp_path):
    logic.addCircles((28, -20, 30), (9, 5, 0), seed=2)
    logic.addCircles(CENTER, RADII, seed=1)
    output = logic.grow(2)
    logic.circles.select(logic.circles[0])
    logic.export(tmp_path / "series")
    first, last = (read_volume(tmp_path / f"series/step-0{step}/seg.nii.gz") for step in (1, 2))
    right = ball(first, (28, -20, 30), 25)
    assert first.array[right].any() and np.array_equal(first.array[right], last.array[right])
    assert 0 < np.count_nonzero(first.array[~right]) < np.count_nonzero(last.array[~right]) / 4
    output.browser.SetSelectedItemNumber(0)
    assert np.array_equal(voxels(output.volumes["t1"]), read_volume(tmp_path / "series/step-01/t1.nii.gz").array)


def test_a_left_handed_file_is_exported_as_it_lies_and_opens_again(application, logic, small_template, tmp_path):
    flipped = Volume(small_template.array[::-1], small_template.grid.lattice((98, 0, 0), 1, (-1, 1, 1)).affine)
    write_volume(flipped, tmp_path / "t1.nii.gz")
    node = application.load("vtkMRMLScalarVolumeNode", "vtkMRMLVolumeArchetypeStorageNode", tmp_path / "t1.nii.gz")
    assert not np.array_equal(voxels(node), flipped.array)
    logic.setScan(t1=node)
    logic.setOptions(massEffect=0.5)
    tumor = logic.addCircles(CENTER, RADII, seed=1, kind="ring").tumor
    output = logic.synthesize()
    assert 0 < np.mean(voxels(output.volumes["t1"]) != voxels(node)) < 0.1
    logic.export(tmp_path / "out")
    assert all(read_volume(tmp_path / f"out/{name}.nii.gz").grid.matches(flipped.grid) for name in ("t1", "seg"))

    path = tmp_path / "out/segmentation.seg.nrrd"
    loaded = application.load("vtkMRMLSegmentationNode", "vtkMRMLSegmentationStorageNode", path)
    for name in ("Edema", "Enhancing tumor", "Necrosis"):
        ours, theirs = (each.GetSegmentation().GetSegment(name) for each in (output.segmentation, loaded))
        assert (ours.GetTerminology(), ours.GetColor()) == (theirs.GetTerminology(), theirs.GetColor())
    ours, theirs = (readLabels(each).canonical() for each in (output.segmentation, loaded))
    assert np.array_equal(ours.array, theirs.array) and ours.grid.matches(theirs.grid)

    logic.circles.clear()
    logic.setOptions(massEffect=1)
    logic.setScan(t1=application.add_volume("another person", Volume(flipped.array // 2, flipped.affine)))
    opened = logic.open(tmp_path / "out")
    assert [each.tumor for each in logic.circles] == [tumor] and logic.parameters.volumes() == {"t1": node}
    for again in (opened, logic.synthesize()):
        assert np.array_equal(voxels(again.volumes["t1"]), voxels(output.volumes["t1"]))
    with pytest.raises(TumorSynthError, match=r"no tumor\.json"):
        logic.open(tmp_path)


@pytest.mark.parametrize(
    ("kind", "storage"),
    [
        ("vtkMRMLLabelMapVolumeNode", "vtkMRMLVolumeArchetypeStorageNode"),
        ("vtkMRMLSegmentationNode", "vtkMRMLSegmentationStorageNode"),
    ],
)
@pytest.mark.parametrize(("scheme", "values"), [("", (2, 4, 1)), ("", (2, 3, 1)), ("msd", (1, 3, 2))])
def test_a_brats_label_map_needs_no_renaming(
    application, logic, small_template, tmp_path, kind, storage, scheme, values
):
    depth = sum(ball(small_template, CENTER, radius).astype(int) for radius in RADII)
    write_volume(Volume(np.array([0, *values], np.uint8)[depth], small_template.affine), tmp_path / "seg.nii.gz", "")
    logic.setInputs(drawing=application.load(kind, storage, tmp_path / "seg.nii.gz"))
    logic.setOptions(labelScheme=scheme)
    assert logic.synthesis.drawnRadii() == pytest.approx(RADII, abs=0.3)
