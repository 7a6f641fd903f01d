"""The shipped model of Kim et al.'s method."""

import json

import numpy as np
import pytest

from TumorSynthLib import Scan, Synthesizer, Tumor, TumorSynthError, Volume
from TumorSynthLib.cli import main
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthLib.domain.labels import EDEMA, ENHANCING, NECROSIS
from TumorSynthLib.files.volumes import read_volume
from TumorSynthTraining.evaluation.measures.shapes import dice
from TumorSynthTraining.evaluation.measures.slices import circularity

TUMOR = Tumor((-28, 10, 22), (18, 12, 7))


@pytest.fixture(scope="module")
def paper():
    return Synthesizer("paper", "cpu")


@pytest.fixture(scope="module")
def result(paper, four_contrasts):
    return paper.add(four_contrasts, TUMOR)


def test_every_slice_of_the_spheres_gets_a_tumor_that_looks_like_one(result):
    labels, flair, t1c = result.labels.array, result.volumes["flair"].array, result.volumes["t1c"].array
    assert 30 <= labels.any((0, 1)).sum() <= 36
    assert dice(labels[..., 1:] > 0, labels[..., :-1] > 0) > 0.9
    assert result.record.volumes_ml.whole == pytest.approx(24.4, rel=0.25)
    assert flair[labels == EDEMA].mean() > 1.15 * result.scan.volumes["flair"].array[labels == EDEMA].mean()
    assert t1c[labels == ENHANCING].mean() > 1.2 * t1c[labels == NECROSIS].mean()


def test_other_inner_circles_change_only_the_grades_and_none_give_none(paper, four_contrasts):
    first, second, bare = (
        paper.add(four_contrasts, Tumor(TUMOR.center, (22, *inner)), one_slice=True).labels.array
        for inner in ((12, 6), (18, 13), (0, 0))
    )
    assert np.array_equal(first > 0, second > 0) and np.array_equal(bare, EDEMA * (first > 0))
    assert (second == NECROSIS).sum() > 2 * (first == NECROSIS).sum()
    assert circularity(first.any(2)) < 0.88


def test_a_tumor_wider_than_the_networks_crop_is_painted_all_over(paper, four_contrasts):
    labels = np.zeros_like(four_contrasts.reference.array)
    labels[64:80, 55:175, 95:97] = EDEMA
    result = paper.paint(four_contrasts, Volume(labels, four_contrasts.reference.affine), label_scheme="brats2023")
    along = result.volumes["flair"].array[66:78, 58:172, 95].mean(0)
    assert along.min() > 1.1 * np.median(four_contrasts.volumes["flair"].array[labels > 0])
    assert np.abs(np.diff(along)).max() < 0.15 * along.mean()


def test_nothing_outside_the_labels_changes_and_no_tissue_moves(result):
    outside = result.labels.array == 0
    assert all(
        np.array_equal(v.array[outside], result.scan.volumes[n].array[outside]) for n, v in result.volumes.items()
    )
    assert result.record.mass_effect == 0 and not result.displacement().array.any()


def test_one_slice_is_the_same_slice_whatever_the_axis_order(paper, four_contrasts, result):
    swap = [2, 1, 0, 3]
    turned = Scan({name: Volume(v.array.T, v.affine[:, swap]) for name, v in four_contrasts.volumes.items()})
    one = paper.add(four_contrasts, TUMOR, one_slice=True)
    other = paper.add(turned, TUMOR, one_slice=True)
    (index,) = np.flatnonzero(one.labels.array.any((0, 1)))
    assert dice(one.labels.array[..., index] > 0, result.labels.array[..., index] > 0) > 0.8
    assert np.array_equal(one.volumes["t1c"].array, other.volumes["t1c"].array.T)
    assert paper.outline(four_contrasts, TUMOR, one_slice=True).array.shape[2] == 1


@pytest.mark.parametrize("thickness", [0.5, 2, 5])
def test_one_slice_fills_one_of_the_scans_own_whatever_their_thickness(paper, four_contrasts, thickness):
    grid = four_contrasts.anatomy.grid
    grid = grid.lattice(0, np.array(grid.shape) // (1, 1, thickness), (1, 1, thickness))
    mask = resample_volume(four_contrasts.brain_mask, grid) > 0.5
    arrays = {name: (resample_volume(volume, grid) * mask).numpy() for name, volume in four_contrasts.volumes.items()}
    result = paper.add(
        Scan({name: Volume(array, grid.affine) for name, array in arrays.items()}), TUMOR, one_slice=True
    )
    areas, edema = np.count_nonzero(result.labels.array, (0, 1)), result.labels.array == EDEMA
    assert areas[areas > 0].tolist() == [pytest.approx(np.pi * 18**2, rel=0.25)]
    assert result.volumes["flair"].array[edema].mean() > 1.15 * arrays["flair"][edema].mean()


@pytest.mark.parametrize("seed", range(3))
def test_algorithm_1_draws_circles_near_the_middle_whose_mask_is_in_the_brain(paper, four_contrasts, seed):
    (tumor,) = paper.random_tumors(four_contrasts, seed)
    grid = four_contrasts.anatomy.grid
    assert np.abs(grid.to_index(tumor.center) - np.array(grid.shape) / 2).max() <= 41 and tumor.radii[0] <= 40
    area = np.count_nonzero(paper.add(four_contrasts, tumor, one_slice=True).labels.array)
    assert area == pytest.approx(np.pi * tumor.radii[0] ** 2, rel=0.4, abs=30)


def test_a_scan_that_lacks_contrasts_is_refused_and_so_is_one_slice_in_3d(paper, synthesizer, template_scan):
    with pytest.raises(TumorSynthError, match=r"lacks FLAIR, T1c, T2.*--fill-missing"):
        paper.add(template_scan, TUMOR)
    with pytest.raises(TumorSynthError, match="only the paper method"):
        synthesizer.add(template_scan, TUMOR, one_slice=True)


def test_the_command_line_paints_one_slice_and_repeats_it_from_its_record(small_t1, tmp_path):
    add = ["add", "--t1", str(small_t1), "--out"]
    circles = ["--center", "-28", "10", "22", "--radii", "18", "12", "7"]
    assert main([*add, str(tmp_path / "a"), *circles, "--model", "paper", "--fill-missing", "--one-slice"]) == 0
    assert main([*add, str(tmp_path / "b"), "--repeat", str(tmp_path / "a/tumor.json")]) == 0
    assert json.loads((tmp_path / "b/tumor.json").read_text())["one_slice"]
    assert np.array_equal(*(read_volume(tmp_path / name / "flair.nii.gz").array for name in "ab"))
