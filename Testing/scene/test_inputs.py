import numpy as np
import pytest
import slicer
import vtk
from core_scene import CENTER, RADII, ball, voxels
from vtk.util.numpy_support import numpy_to_vtk

from TumorSynthLib import TumorSynthError, Volume
from TumorSynthSlicer.nodes.segmentations import readLabels, readMask

TINY = Volume(np.ones((2, 2, 2), np.uint8), np.eye(4))


def chosen_names(logic):
    return {contrast: node.GetName() for contrast, node in logic.parameters.volumes().items()}


def draw(drawing, reference, segment, mask):
    """As Segment Editor's effects do."""
    image = slicer.vtkSlicerSegmentationsModuleLogic.CreateOrientedImageDataFromVolumeNode(reference)
    image.UnRegister(None)
    image.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(order="F"), deep=True))
    assert slicer.vtkSlicerSegmentationsModuleLogic.SetBinaryLabelmapToSegment(image, drawing, segment)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["sub-01_T1w", "5: T2 FLAIR ax", "t1_mask", "CT"], {"t1": "sub-01_T1w", "flair": "5: T2 FLAIR ax"}),
        (["case_t1ce", "case_t2"], {"t1c": "case_t1ce", "t2": "case_t2"}),
        (["a_t1", "b_t1", "b_t2"], {}),
    ],
)
def test_volumes_are_chosen_only_where_names_make_it_plain(application, logic, names, expected):
    for name in names:
        application.add_volume(name, TINY)
    logic.guessScan()
    assert chosen_names(logic) == expected


def test_guessing_never_overrules_the_user(application, logic):
    logic.setScan(t2=application.add_volume("mislabeled T1", TINY))
    logic.guessScan()
    assert chosen_names(logic) == {"t2": "mislabeled T1"}


def test_missing_or_wrong_inputs_say_what_to_do(application, logic):
    with pytest.raises(TumorSynthError, match="Choose a scan"):
        logic.synthesize()
    with pytest.raises(TumorSynthError, match="must be a vtkMRMLScalarVolumeNode"):
        logic.setScan(t1="t1.nii.gz")
    with pytest.raises(TumorSynthError, match="no input pd"):
        logic.setScan(pd=None)
    logic.setScan(t1=application.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "blank"))
    with pytest.raises(TumorSynthError, match='"blank" is not a scalar image'):
        logic.synthesize()
    logic.setScan(t1=application.add_volume("T1", TINY))
    with pytest.raises(TumorSynthError, match="Place circles"):
        logic.synthesize()


def test_a_warping_transform_is_refused(application, logic, t1_node):
    warp = application.scene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformToParent(vtk.vtkThinPlateSplineTransform())
    t1_node.SetAndObserveTransformNodeID(warp.GetID())
    with pytest.raises(TumorSynthError, match="Harden"):
        logic.request()


def test_editing_or_moving_an_input_is_noticed(application, logic, t1_node):
    logic.addCircles(CENTER, RADII)
    notices, requests = [], [logic.request()]
    logic.onChange = lambda: notices.append(True)
    slicer.util.arrayFromVolumeModified(t1_node)
    requests.append(logic.request())
    assert notices
    t1_node.SetAndObserveTransformNodeID(application.add_transform(np.diag([-1, 1, 1, 1])).GetID())
    requests.append(logic.request())
    t1_node.GetDisplayNode().SetWindowLevel(10, 5)
    requests.append(logic.request())
    assert len(set(requests)) == 3


def test_segments_count_by_name_and_unknown_names_are_refused(logic, t1_node, small_template):
    drawing = logic.newDrawing()
    with pytest.raises(TumorSynthError, match="is empty"):
        readLabels(drawing)
    mask = ball(small_template, CENTER, 8)
    draw(drawing, t1_node, "Necrosis", mask)
    segment = drawing.GetSegmentation().GetSegment("Necrosis")
    segment.SetName("edema")
    labels = readLabels(drawing)
    assert np.bincount(labels.array.ravel())[1:].tolist() == [0, mask.sum()]
    assert labels.grid.to_ras(np.argwhere(labels.array).mean(0)) == pytest.approx(CENTER, abs=0.5)
    segment.SetName("Segment_1")
    with pytest.raises(TumorSynthError, match='Rename the segment "Segment_1"'):
        readLabels(drawing)
    assert np.unique(readLabels(drawing, "outline").array).tolist() == [0, 2]
    assert readMask(drawing).array.sum() == mask.sum()


def test_a_drawing_takes_the_place_of_the_circles(application, logic, t1_node, small_template):
    logic.addCircles((30, 0, 20), RADII)
    drawing, whole, core = logic.newDrawing(), ball(small_template, CENTER, 12), ball(small_template, CENTER, 7)
    draw(drawing, t1_node, "Edema", whole)
    draw(drawing, t1_node, "Enhancing tumor", core)
    output = logic.synthesize()
    assert np.array_equal(application.exported_labels(output.segmentation), 2 * whole + core)
    logic.setOptions(drawingSeed=5)
    assert not np.array_equal(voxels(logic.synthesize().volumes["t1"]), voxels(output.volumes["t1"]))


def test_a_brain_mask_and_an_existing_tumor_are_respected(application, logic, t1_node, small_template):
    existing, old = logic.newDrawing(), ball(small_template, (-25, 24, 20), 7)
    draw(existing, t1_node, "Enhancing tumor", old)
    brain = (small_template.array > 0) & ~ball(small_template, (-25, -8, 20), 10)
    mask = application.add_volume(
        "mask", Volume(brain.astype(np.uint8), small_template.affine), "vtkMRMLLabelMapVolumeNode"
    )
    logic.setScan(t1=t1_node, brainMask=mask, labels=existing)
    logic.setOptions(massEffect=0)
    logic.addCircles(CENTER, RADII, seed=1)
    labels = application.exported_labels(logic.synthesize().segmentation)
    assert (labels[old] == 3).all()
    assert labels[~old].any() and not labels[~brain].any()


def test_a_deleted_volume_is_freed(application, logic):
    freed = []
    node = application.add_volume("T1", TINY)
    node.AddObserver("DeleteEvent", lambda *_: freed.append(True))
    logic.guessScan()
    application.scene.RemoveNode(node)
    logic.setScan()
    del node
    assert freed
