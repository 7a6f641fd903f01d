"""The measures give known answers on made-up inputs."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from TumorSynthLib import Tumor, TumorSynthError, Volume
from TumorSynthLib.compute.filters import blur
from TumorSynthLib.compute.noise import drawn_noise
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.labels import labels_of
from TumorSynthLib.scans.scanner_noise import TILE, grain_tile
from TumorSynthTraining.evaluation.measures import appearance
from TumorSynthTraining.evaluation.measures.circles import foci_of, obedience
from TumorSynthTraining.evaluation.measures.impossible import impossible_crossings, impossible_falx, impossible_tissue
from TumorSynthTraining.evaluation.measures.shapes import shape_measures
from TumorSynthTraining.evaluation.measures.signs import Signs
from TumorSynthTraining.evaluation.measures.whole_pictures import picture_auc, planes
from TumorSynthTraining.evaluation.reading import Exhibit, choose, score, tiles_of, write_reading


def noise(seed, size=32):
    return drawn_noise(np.random.default_rng(seed))(4, size, size, size)


def balls(radii, core_shift=0, center=(0, 0, 0)):
    """Labels on a grid of 1 mm around `center`."""
    position, affine = np.moveaxis(np.indices((56,) * 3), 0, -1) - 28, np.eye(4)
    affine[:3, 3] = np.subtract(center, 28)
    shifts = (0, core_shift, core_shift)
    regions = [np.linalg.norm(position - (x, 0, 0), axis=-1) < r for r, x in zip(radii, shifts, strict=True)]
    return Volume(labels_of(np.stack(regions)), affine)


def shifted_by(offset_ras):
    """A displacement that is the same all over a head."""
    affine = np.diag([400.0, 400, 400, 1])
    affine[:3, 3] = -200
    return Volume(np.tile(np.float32(offset_ras), (2, 2, 2, 1)), affine)


def test_balls_are_spherical_wrapped_and_offset_by_what_they_were_moved():
    measures = shape_measures(balls((20, 12, 8), core_shift=5))
    assert list(measures.values()) == pytest.approx([1, 1, 1, 0.25], abs=0.04)


def test_a_faint_lattice_shows_at_its_own_period_only():
    lattice = 0.2 * torch.sin(torch.arange(32) * torch.pi / 2)
    two, four, eight = appearance.periodicity(noise(0) + lattice, np.ones((32,) * 3, bool))
    assert four > 4 * max(two, eight)


def test_the_classifier_tells_a_shift_but_gains_nothing_from_knowing_patients():
    rng = np.random.default_rng(0)
    patients = 3 * rng.standard_normal((30, 1, 40))
    real, same = (patients + rng.standard_normal((30, 3, 40)) for _ in range(2))
    assert picture_auc(real, same) == pytest.approx(0.5, abs=0.07)
    assert picture_auc(real, same + 3) > 0.95


def test_whole_pictures_show_the_tumor_and_4_mm(template_scan):
    volumes = dict.fromkeys(CONTRASTS, template_scan.volumes["t1"])
    scales = dict.fromkeys(CONTRASTS, template_scan.anatomy.scales["t1"])
    pictures = planes(volumes, balls((10, 6, 3), center=(28, -5, 25)), scales)
    assert pictures.shape == (3, 4, 84, 84)
    assert np.sqrt(np.count_nonzero(pictures[:, 1], axis=(1, 2)) / np.pi) == pytest.approx(14, abs=1)


def test_a_core_off_its_center_a_wrong_volume_and_a_speck_are_seen():
    labels, tumor = balls((20, 12, 8), core_shift=5), Tumor((0, 0, 0), (20, 12, 9))
    labels.array[1, 1, 1] = 2
    measured = obedience(foci_of(labels, [tumor])[0], tumor, balls((16, 0, 0)))
    assert (measured.miss_mm, measured.allowed_mm, measured.pieces) == pytest.approx((5, 3, 2))
    assert measured.volume_error == pytest.approx(1 - (8 / 9) ** 3, abs=0.02)
    assert measured.outline_dice == pytest.approx(2 * 16**3 / (16**3 + 20**3), abs=0.01)
    speck, inside = Tumor((-27, -27, -27), (2, 0, 0)), Tumor((10, 0, 0), (5, 0, 0))
    assert np.count_nonzero(foci_of(labels, [tumor, speck])[1].array) == 1
    assert foci_of(labels, [tumor, inside]) is None


def test_signs_are_over_white_matter_and_tell_impossible_necrosis():
    labels = balls((16, 11, 7)).array
    # FLAIR, T1, T1c and T2 of normal brain, necrosis, edema and enhancing tumor.
    levels = np.float32([[1, 1, 1, 1], [1, 0.8, 0.4, 2.5], [1.6, 0.9, 0.9, 1.7], [1.3, 0.9, 1.5, 2.5]])
    signal = torch.from_numpy(np.moveaxis(levels[labels], -1, 0)) + 0.04 * noise(0, 56)
    signal[1] = blur(signal[1], 2)
    signal[1:3, :4] = 0.5  # CSF.
    signs = Signs.of(300 * signal, torch.ones(labels.shape, dtype=torch.bool), labels)
    expected = {"edema on FLAIR": 1.6, "enhancing on T1c": 1.5, "necrosis on T2": 2.5, "noise on FLAIR": 0.038}
    expected |= {
        "mottle of necrosis on T2": 0.04 / 2.5,
        "apart on FLAIR: edema, around": 1,
        "pieces of enhancing tumor": 1,
    }
    assert {name: signs.measures()[name] for name in expected} == pytest.approx(expected, rel=0.05, abs=0.005)
    assert list(impossible_tissue(signs).values()) == [True, True, False]


def test_a_core_crosses_the_tentorium_unless_it_only_pushed_the_cerebellum():
    labels = balls((12, 8, 0))
    muse = Volume(np.where(np.indices(labels.array.shape)[2] < 26, 38, 87), labels.affine)
    assert list(impossible_crossings(labels, shifted_by((0, 0, 0)), muse).values()) == [True, False]
    assert not any(impossible_crossings(labels, shifted_by((0, 0, 7)), muse).values())


def test_the_falx_is_bent_by_a_shift_across_it_only(template_scan):
    bent = [any(impossible_falx(template_scan.anatomy, shifted_by(by)).values()) for by in ((5, 0, 0), (0, 5, 0))]
    assert bent == [True, False]


def test_readers_see_neither_the_midline_nor_a_tumor_across_it(template_scan):
    anatomy = replace(template_scan.anatomy, scales=dict.fromkeys(CONTRASTS, template_scan.anatomy.scales["t1"]))
    volumes = dict.fromkeys(CONTRASTS, template_scan.volumes["t1"])
    axial = tiles_of(volumes, balls((12, 8, 4), center=(20, -5, 25)), anatomy)[0, 1]
    assert np.flatnonzero(axial.any(0)).max() == pytest.approx(41 + 20 - 4, abs=1)
    assert tiles_of(volumes, balls((12, 8, 4), center=(3, -5, 25)), anatomy) is None


def test_a_reading_shows_no_head_twice_over_and_is_scored_by_its_key(run, tmp_path, capsys):
    tiles = np.zeros((3, 4, 8, 8), np.uint8)
    exhibits = [Exhibit(tiles, "real", f"p{n}", "") for n in range(27)]
    exhibits += [Exhibit(tiles, "synthetic", f"p{n % 17}", "ring") for n in range(40)]
    chosen = choose(exhibits, 18, seed=0)
    figures = write_reading(chosen, tmp_path)
    assert (figures.cases, figures.hosts, figures.paired) == (18, 9, 0)
    assert 4 < sum(each.answer == "real" for each in chosen[:18]) < 14
    key, form = tmp_path / "key.csv", tmp_path / "sheets/answers.csv"
    with pytest.raises(TumorSynthError, match=r"case 1 .* must be real or synthetic"):
        score(key, [form])
    form.write_text(form.read_text().replace(",,", ",Real,"))
    assert run("evaluate", "reading", key, form, key) == 0
    assert "together: 75% right (all 54 of 72, real 36 of 36, synthetic 18 of 36)" in capsys.readouterr().out
    form.write_text("case,answer\n1,real\n")
    with pytest.raises(TumorSynthError, match="see case 2"):
        score(key, [form])


def test_grain_keeps_the_hosts_slice_direction_and_none_of_its_edges():
    images, white = blur(noise(0, TILE), (0, 0, 2)), torch.ones((TILE,) * 3, dtype=torch.bool)
    images[:, 40:] += 20
    white[38:] = False
    grain = grain_tile(images, white)
    assert grain.diff(dim=3).std() < 0.5 * grain.diff(dim=2).std()
    assert grain.std((0, 2, 3)).max() < 1.2 * grain.std()
