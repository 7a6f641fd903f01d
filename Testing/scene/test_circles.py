import numpy as np
import pytest
from core_scene import CENTER, RADII, SliceView, handle

from TumorSynthLib import TumorSynthError
from TumorSynthLib.domain.tumor import MAX_RADIUS_MM, MIN_RADIUS_MM
from TumorSynthSlicer.circles.circleList import Placement
from TumorSynthSlicer.circles.circles import readCircles

PIXEL_MM = 0.4


@pytest.fixture
def circles(logic):
    return logic.addCircles(CENTER, RADII, seed=1)


def view_through(application, circles, orientation="Axial"):
    view = SliceView(application, orientation)
    view.node.JumpSliceByOffsetting(*circles.tumor.center)
    circles.faceView(view.node)
    return view


def assert_drawn_as_set(circles):
    tumor = circles.tumor
    assert handle(circles, 0) == pytest.approx(tumor.center, abs=1e-3)
    for index, (model, radius) in enumerate(zip(circles.spheres.models, tumor.radii, strict=True), start=1):
        assert np.linalg.norm(handle(circles, index) - tumor.center) == pytest.approx(radius, abs=1e-3)
        assert model.GetDisplayNode().GetVisibility() == (radius > 0)
        assert model.GetPolyData().GetBounds()[4:] == pytest.approx(
            tumor.center[2] + np.array([-radius, radius]), abs=1e-3
        )


def test_a_kind_is_saved_with_the_circles_until_their_radii_contradict_it(logic):
    circles = logic.addCircles(CENTER, (14, 9, 5), seed=1, kind="cystic")
    circles.setRadius(2, 7)
    assert readCircles(circles.node)[0].kind == "cystic"
    circles.setRadius(2, 9)
    assert circles.tumor.kind is readCircles(circles.node)[0].kind is None


@pytest.mark.parametrize("orientation", ["Axial", "Coronal", "Sagittal"])
def test_one_click_in_any_view_gives_the_point_and_leaves_no_node(application, orientation):
    view = SliceView(application, orientation)
    view.node.JumpSliceByOffsetting(*CENTER)
    before = application.node_ids()
    placement = Placement(application.scene)
    view.move((0, 0, 0))
    assert placement.waiting
    view.drag(CENTER)
    assert not placement.waiting
    assert placement.finish() == pytest.approx(CENTER, abs=PIXEL_MM)
    assert application.node_ids() == before


def test_giving_up_placing_gives_no_point(application):
    view = SliceView(application, "Axial")
    placement = Placement(application.scene)
    view.move(CENTER)
    assert placement.finish() is None
    interaction = application.logic.GetInteractionNode()
    assert interaction.GetCurrentInteractionMode() == interaction.ViewTransform


def test_dragging_the_center_moves_everything_and_keeps_the_radii(application, circles):
    view_through(application, circles).drag(CENTER, (-20, 0, 20), (20, -30, 20))
    assert circles.tumor.center == pytest.approx((20, -30, 20), abs=2 * PIXEL_MM)
    assert circles.tumor.radii == RADII
    assert_drawn_as_set(circles)


@pytest.mark.parametrize("orientation", ["Axial", "Coronal", "Sagittal"])
@pytest.mark.parametrize("index", [0, 1, 2])
def test_each_radius_can_be_dragged_in_each_view(application, circles, orientation, index):
    view = view_through(application, circles, orientation)
    start = handle(circles, index + 1)
    view.drag(start, CENTER + (start - CENTER) * 1.3)
    expected = [radius * (1.3 if other == index else 1) for other, radius in enumerate(RADII)]
    assert circles.tumor.radii == pytest.approx(expected, abs=2 * PIXEL_MM)
    assert circles.tumor.center == CENTER
    assert_drawn_as_set(circles)


def test_a_handle_dragged_onto_the_center_closes_its_region(application, circles):
    view_through(application, circles).drag(handle(circles, 3), CENTER)
    assert circles.tumor.radii == (*RADII[:2], 0)
    assert not circles.node.GetNthControlPointVisibility(3)


@pytest.mark.parametrize(
    ("index", "radius", "expected"),
    [
        (2, 20, (20, 20, 20)),
        (0, 7, (7, 7, 5)),
        (1, 0, (14, 0, 0)),
        (0, 0, (MIN_RADIUS_MM,) * 3),
        (1, 500, (MAX_RADIUS_MM, MAX_RADIUS_MM, 5)),
    ],
)
def test_circles_stay_nested_and_in_range(circles, index, radius, expected):
    circles.setRadius(index, radius)
    assert circles.tumor.radii == expected
    assert_drawn_as_set(circles)


def test_bad_radii_are_refused_and_change_nothing(application, logic, circles):
    before = application.node_ids()
    with pytest.raises(TumorSynthError, match="order"):
        circles.update(radii=(5, 9, 1))
    with pytest.raises(TumorSynthError, match="negative"):
        logic.addCircles(CENTER, (9, 5, -1))
    assert circles.tumor.radii == RADII
    assert application.node_ids() == before


@pytest.mark.parametrize("index", range(4))
def test_a_deleted_handle_comes_back(logic, circles, index):
    tumor = circles.tumor
    circles.node.UnsetNthControlPointPosition(index)
    assert circles.node.GetNumberOfDefinedControlPoints() == 4
    circles.node.SetFixedNumberOfControlPoints(False)
    circles.node.RemoveNthControlPoint(index)
    assert [each.tumor for each in logic.circles] == [tumor]
    assert_drawn_as_set(circles)


def test_circles_follow_their_parent_transform_without_scaling(application, circles):
    transform = application.add_transform([[2, 0, 0, 5], [0, 2, 0, 0], [0, 0, 2, 0], [0, 0, 0, 1]])
    circles.node.SetAndObserveTransformNodeID(transform.GetID())
    assert (circles.tumor.center, circles.tumor.radii) == ((-45, 20, 40), RADII)
    assert_drawn_as_set(circles)


def test_each_tumor_has_its_own_settings_and_touching_one_selects_it(application, logic, circles):
    other = logic.addCircles((30, 0, 20), (8, 4, 0), seed=2, prominence=1.5)
    assert logic.circles.selected is other
    view_through(application, circles).drag(CENTER, (-20, 10, 20))
    assert logic.circles.selected is circles
    assert (other.tumor.center, other.tumor.seed, other.tumor.prominence) == ((30, 0, 20), 2, 1.5)


@pytest.mark.parametrize("from_data_module", [False, True])
def test_removing_circles_removes_all_their_nodes(application, logic, circles, from_data_module):
    before = application.node_ids()
    other = logic.addCircles((30, 0, 20))
    if from_data_module:
        application.scene.RemoveNode(other.node.GetDisplayNode())
        application.scene.RemoveNode(other.node)
        logic.sync()
    else:
        logic.removeCircles(other)
    assert list(logic.circles) == [circles]
    assert logic.circles.selected is circles
    assert application.node_ids() == before
