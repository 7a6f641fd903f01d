import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from TumorSynthLib import Scan, Tumor, TumorSynthError, Volume
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthLib.domain.labels import CAVITY, EDEMA, encode_labels, nested_regions
from TumorSynthLib.domain.tumor import ball_volume_mm3
from TumorSynthTraining.evaluation.measures.shapes import dice

LEFT = Tumor((-27, 5, 25), (18, 12, 7), seed=1)
RIGHT = Tumor((30, -45, 25), (10, 6, 3), seed=2)


@pytest.fixture(scope="module")
def result(synthesizer, template_scan):
    return synthesizer.add(template_scan, LEFT)


def test_several_tumors_each_keep_their_volume(synthesizer, template_scan):
    both = synthesizer.add(template_scan, [LEFT, RIGHT])
    assert np.count_nonzero(both.labels.array) == pytest.approx(ball_volume_mm3(18) + ball_volume_mm3(10), rel=0.01)


def test_overlapping_tumors_merge_with_the_inner_regions_on_top(synthesizer, template_scan):
    tumors = [LEFT, replace(LEFT, center=(-27, -5, 25), seed=5)]
    alone = [nested_regions(synthesizer.add(template_scan, t, mass_effect=0).labels.array) for t in tumors]
    merged = synthesizer.add(template_scan, tumors, mass_effect=0)
    assert np.array_equal(nested_regions(merged.labels.array), alone[0] | alone[1])


@pytest.fixture(scope="module")
def flair(four_contrasts):
    """In eight bits, all of which it uses."""
    volume = four_contrasts.volumes["flair"]
    return Volume(np.ceil(volume.array * (255 / volume.array.max())).astype(np.uint8), volume.affine)


def test_a_bright_tumor_widens_a_uint8_scan_instead_of_clipping(synthesizer, flair):
    eight_bit = synthesizer.add(Scan({"flair": flair}), replace(LEFT, prominence=2), mass_effect=0)
    floating = Scan({"flair": Volume(flair.array.astype(np.float32), flair.affine)})
    exact = synthesizer.add(floating, replace(LEFT, prominence=2), mass_effect=0).volumes["flair"].array
    assert exact.max() > 255
    assert np.abs(eight_bit.volumes["flair"].array - exact).max() <= 0.5


@pytest.mark.parametrize("background", [np.nan, None], ids=["NaN background", "negative background"])
def test_a_z_scored_scan_gets_the_same_tumor(synthesizer, template, result, background):
    scored = (template.array.astype(np.float32) - 170) / 40
    if background is not None:
        scored[template.array == 0] = background
    other = synthesizer.add(Scan({"t1": Volume(scored, template.affine)}), LEFT)
    assert dice(other.labels.array > 0, result.labels.array > 0) > 0.98
    assert np.array_equal(np.isnan(other.volumes["t1"].array), np.isnan(scored))
    inside = result.labels.array > 0
    assert np.abs(other.volumes["t1"].array * 40 + 170 - result.volumes["t1"].array)[inside].mean() < 2


def test_contrasts_on_different_grids_come_back_each_on_its_own(synthesizer, template, flair):
    turn = np.array([[0.995, -0.1, 0, 0], [0.1, 0.995, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    slab = Volume(np.zeros((220, 260, 38)), turn @ template.grid.lattice(0, 1, [0.9, 0.9, 5]).affine)
    thick = Volume(resample_volume(flair, slab.grid).numpy(), slab.affine)
    result = synthesizer.add(Scan({"t1": template, "flair": thick}), LEFT, mass_effect=0)
    assert result.labels.grid.matches(template.grid)
    assert result.volumes["flair"].grid.matches(thick.grid)
    changed = np.argwhere(result.volumes["flair"].array != thick.array)
    centroid = result.labels.grid.to_ras(np.argwhere(result.labels.array).mean(0))
    assert np.linalg.norm(thick.grid.to_ras(changed.mean(0)) - centroid) < 3
    assert result.on_one_grid().volumes["flair"].grid.matches(template.grid)


def test_prominence_scales_how_far_the_tumor_stands_out(synthesizer, flair):
    scan = Scan({"flair": flair})
    results = [synthesizer.add(scan, replace(LEFT, prominence=p), mass_effect=0) for p in (0.5, 1, 1.5)]
    levels = [np.median(each.volumes["flair"].array[each.labels.array == EDEMA]) for each in results]
    assert levels[0] < levels[1] < levels[2]


def test_the_users_own_labels_are_painted_as_given(synthesizer, template_scan, result):
    old_style = encode_labels(result.labels, "brats2021")
    painted = synthesizer.paint(template_scan, old_style, seed=1, label_scheme="brats2021")
    assert np.array_equal(painted.labels.array, result.labels.array)
    assert np.abs(painted.displacement().array).max() > 1
    with pytest.raises(TumorSynthError, match="holds 4"):
        synthesizer.paint(template_scan, old_style)


def test_labels_from_another_space_are_refused(synthesizer, template_scan, result):
    with pytest.raises(TumorSynthError, match="outside the healthy brain"):
        synthesizer.paint(template_scan, Volume(result.labels.array, result.labels.grid.lattice(200, 1).affine))


def test_new_tumors_avoid_a_patients_old_one_and_the_labels_merge(synthesizer, result):
    old = result.labels.array.copy()
    old[old == 1] = CAVITY
    patient = Scan(result.volumes, labels=Volume(old, result.labels.affine), label_scheme="brats2024")
    both = synthesizer.add(patient, Tumor((-30, -30, 30), (18, 10, 5)))
    assert np.array_equal(both.labels.array[old > 0], old[old > 0])
    assert np.array_equal(both.volumes["t1"].array[old > 0], result.volumes["t1"].array[old > 0])
    assert np.count_nonzero(both.labels.array[old == 0]) == pytest.approx(ball_volume_mm3(18), rel=0.01)
    with pytest.raises(TumorSynthError, match="resection cavity"):
        both.label_map("brats2023")
    with pytest.raises(TumorSynthError, match="already has"):
        synthesizer.add(patient, LEFT)


def test_the_quick_outline_is_close_to_the_final_labels(synthesizer, template_scan, result):
    outline = synthesizer.outline(template_scan, LEFT)
    quick = resample_volume(Volume(outline.array > 0, outline.affine), result.labels.grid).numpy() > 0.5
    assert dice(quick, result.labels.array > 0) > 0.85


def test_a_growth_series_is_nested_and_ends_as_add_does(synthesizer, template_scan, result):
    series = list(synthesizer.grow(template_scan, LEFT, steps=3))
    regions = [nested_regions(step.labels.array) for step in series]
    assert not any((earlier & ~later).any() for earlier, later in pairwise(regions))
    assert [region[0].sum() for region in regions] == pytest.approx([ball_volume_mm3(r) for r in (6, 12, 18)], rel=0.01)
    assert np.array_equal(series[-1].volumes["t1"].array, result.volumes["t1"].array)


def test_random_tumors_vary_as_patients_do(synthesizer, template_scan):
    cases = [synthesizer.random_tumors(template_scan, seed) for seed in range(150)]
    assert cases[3] == synthesizer.random_tumors(template_scan, 3)
    outer, core, necrosis = np.array([case[0].radii for case in cases]).T
    assert 22.6 < np.median(outer) < 32
    assert np.corrcoef(outer, core)[0, 1] > 0.3
    assert 0.03 < np.mean([len(case) > 1 for case in cases]) < 0.3
    assert 0.03 < np.mean(core**3 - necrosis**3 < 0.02 * outer**3) < 0.4
    assert 0.35 < np.mean([case[0].center[0] > 0 for case in cases]) < 0.65


def test_filling_adds_the_missing_contrasts_and_keeps_a_seeds_shape(synthesizer, template_scan, result):
    filled = synthesizer.fill_missing(template_scan)
    assert filled.estimated == ("flair", "t1c", "t2")
    assert filled.volumes["t1"] is template_scan.volumes["t1"]
    ventricle, white = (tuple(result.labels.grid.to_index(p).astype(int)) for p in ((-8, 5, 18), (-27, -10, 32)))
    t2, flair = filled.volumes["t2"].array, filled.volumes["flair"].array
    assert t2[ventricle] > 1.5 * t2[white]
    assert flair[ventricle] < 0.7 * flair[white]
    assert np.array_equal(synthesizer.add(filled, LEFT).labels.array, result.labels.array)


def test_a_synthesizer_and_a_scan_survive_pickling(synthesizer, template_scan, result):
    other, scan = pickle.loads(pickle.dumps((synthesizer, template_scan)))
    assert np.array_equal(other.add(scan, LEFT).volumes["t1"].array, result.volumes["t1"].array)
