"""Tumors and their mass effect, against the host's anatomy."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from TumorSynthLib import Scan, Tumor, Volume
from TumorSynthLib.methods.mass_effect import smallest_jacobian
from TumorSynthTraining.evaluation.measures.anatomy import Atlas, anatomy_measures, mass_effect_measures
from TumorSynthTraining.evaluation.patients import displaced_points


def test_the_midline_follows_a_tilted_head(template):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("yz", [8, -14], degrees=True).as_matrix()
    midline = Scan({"t1": Volume(template.array, turn @ template.affine)}).anatomy.midline
    assert midline.normal @ turn[:3, 0] > np.cos(np.radians(1))
    assert abs(midline.offset_mm(np.zeros(3))) < 1


def test_the_jacobian_check_sees_a_fold():
    offsets = torch.zeros(3, 4, 4, 4)
    assert smallest_jacobian(offsets) == 1
    offsets[1, 1, 1, 1] = 1.5
    assert smallest_jacobian(offsets) == pytest.approx(-0.5)


@settings(max_examples=6)
@given(seed=st.integers(0, 1000), strength=st.floats(0.2, 2))
def test_the_displacement_never_folds_and_never_moves_the_outside(synthesizer, template_scan, template, seed, strength):
    result = synthesizer.add(template_scan, synthesizer.random_tumors(template_scan, seed), mass_effect=strength)
    field = result.displacement()
    assert smallest_jacobian(torch.from_numpy(field.array / 4).movedim(3, 0)) > 0
    outside = template.grid.to_ras(2 * np.argwhere(template.array[::2, ::2, ::2] == 0))
    assert np.array_equal(displaced_points(outside, field), outside)
    assert not result.volumes["t1"].array[template.array == 0].any()


def test_the_saved_field_is_the_one_that_moved_the_image(synthesizer, template_scan, template):
    result = synthesizer.add(template_scan, Tumor((-27, -5, 20), (28, 18, 10)))
    index = np.argwhere((template.array > 0) & (result.truth()["painted"].array == 0))[::20]
    sources = displaced_points(template.grid.to_ras(index), result.displacement())
    warped = ndimage.map_coordinates(template.array, template.grid.to_index(sources).T, float, order=1)
    after = result.volumes["t1"].array[tuple(index.T)]
    assert np.abs(after - warped).mean() < 0.15 * np.abs(template.array[tuple(index.T)] - warped).mean()


def test_sulci_close_beside_a_large_tumor_and_only_on_its_side(synthesizer, template_scan, template):
    result = synthesizer.add(template_scan, Tumor((-35, -10, 30), (30, 20, 12)))
    painted = result.truth()["painted"].array > 0
    index = np.argwhere(painted & ~ndimage.maximum_filter(result.labels.array > 0, 9))
    sources = template.grid.to_index(displaced_points(template.grid.to_ras(index), result.displacement()))
    warped = ndimage.map_coordinates(template.array, sources.T, float, order=1)
    fluid = warped < 0.7 * np.median(template.array[template.array > 0])
    assert fluid.sum() > 200
    assert result.volumes["t1"].array[tuple(index.T)][fluid].mean() > 1.05 * warped[fluid].mean()
    assert np.mean(template.grid.to_ras(index)[:, 0] > 12) < 0.02


def test_the_midline_shift_grows_with_volume_to_that_of_patients(synthesizer, template_scan):
    *shifts, jacobian = mass_effect_measures(synthesizer, template_scan).values()
    assert shifts == sorted(shifts)
    assert 7 <= shifts[-1] <= 13
    assert jacobian > 0


def test_tumors_spare_the_ventricles_and_the_falx_and_edema_favors_white_matter(synthesizer, data):
    _, worst_in_csf, white_gain, crossings = anatomy_measures(synthesizer, Atlas.load(data / "healthy/sri24")).values()
    assert worst_in_csf < 2
    assert white_gain >= 10
    assert crossings == 0
