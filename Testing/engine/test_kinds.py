"""Kinds of tumor, and what the contrasts show of each."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from TumorSynthLib import Scan, Synthesizer, Tumor, TumorSynthError, Volume
from TumorSynthLib.batch import Batch
from TumorSynthLib.cli import main
from TumorSynthLib.domain.labels import ENHANCING, NECROSIS
from TumorSynthLib.domain.tumor import KINDS, fitting_kinds
from TumorSynthLib.files.volumes import read_volume
from TumorSynthLib.methods.volumetric.style import as_kind, kind_for

CENTER = (-28, 5, 24)


def run(*words):
    return main([str(word) for word in words])


def first_record(folder):
    return json.loads(min(folder.rglob("tumor.json")).read_text())


@pytest.fixture(scope="module")
def small_scan(small_template):
    return Scan({"t1": small_template})


@pytest.mark.parametrize(
    ("kind", "radii", "fitting"),
    [
        ("ring", (20, 12, 0), "fit solid"),
        ("cystic", (20, 12, 12), "fit non-enhancing"),
        ("solid", (20, 12, 7), "fit ring or cystic"),
        ("non-enhancing", (20, 12, 3), "fit ring or cystic or solid"),
        ("round", (20, 12, 3), "must be one of"),
    ],
)
def test_radii_that_contradict_a_kind_are_refused_with_those_that_fit(kind, radii, fitting):
    with pytest.raises(TumorSynthError, match=fitting):
        Tumor(CENTER, radii, kind=kind)


@given(st.lists(st.integers(0, 400), min_size=3, max_size=3), st.integers(0, 10**6), st.sampled_from(list(KINDS)))
def test_any_radii_get_a_kind_that_fits_and_can_be_made_to_fit_any(synthesizer, tenths, seed, kind):
    outer, core, necrosis = sorted((each / 10 for each in tenths), reverse=True)
    tumor = Tumor(CENTER, (max(outer, 2), core, necrosis), seed)
    assert kind_for(synthesizer.model.population.styles, tumor.radii, seed) in fitting_kinds(tumor.radii)
    fitted = as_kind(tumor, kind)
    assert kind in fitting_kinds(fitted.radii)
    assert fitted.radii[0] == tumor.radii[0]


def test_random_tumors_mix_the_kinds_as_patients_do_or_as_asked(synthesizer, small_scan):
    styles = synthesizer.model.population.styles
    tumors = [synthesizer.random_tumors(small_scan, seed)[0] for seed in range(200)]
    drawn, wanted = Counter(kind_for(styles, t.radii, t.seed) for t in tumors), Counter(style.kind for style in styles)
    assert [drawn[kind] / 200 for kind in KINDS] == pytest.approx([wanted[k] / len(styles) for k in KINDS], abs=0.1)
    asked = [t for seed in range(20) for t in synthesizer.random_tumors(small_scan, seed, kind=["cystic", "solid"])]
    assert {tumor.kind for tumor in asked} == {"cystic", "solid"}


def test_a_cyst_holds_even_fluid_where_a_ring_holds_debris(synthesizer, four_contrasts):
    def inside(kind, seed):
        result = synthesizer.add(four_contrasts, Tumor(CENTER, (19, 16, 13), seed, kind=kind), mass_effect=0)
        t1c, t2, labels = result.volumes["t1c"].array, result.volumes["t2"].array, result.labels.array
        assert np.median(t1c[labels == ENHANCING]) > np.median(t1c[labels == NECROSIS])
        return np.percentile(t2[labels == NECROSIS], [25, 50, 75])

    cysts, rings = (np.mean([inside(kind, seed) for seed in range(4)], 0) for kind in ("cystic", "ring"))
    assert cysts[1] > rings[1]
    assert np.ptp(cysts) / cysts[1] < np.ptp(rings) / rings[1]


@pytest.mark.parametrize("offset", [0, 0.5])
def test_a_core_of_one_voxel_is_made_wherever_its_center_lies_among_the_voxels(synthesizer, template_scan, offset):
    center = template_scan.anatomy.grid.to_ras(template_scan.anatomy.grid.to_index(CENTER).round() + offset)
    result = synthesizer.add(template_scan, Tumor(tuple(center), (8, 0.5, 0), seed=1), mass_effect=0)
    assert np.count_nonzero(result.labels.array == ENHANCING) == 1


def test_the_kind_that_a_seed_picked_is_recorded_and_gives_the_same_tumor(synthesizer, small_scan):
    tumor = Tumor(CENTER, (14, 9, 4), seed=3)
    result = synthesizer.add(small_scan, tumor)
    (recorded,) = result.record.tumors
    assert recorded.kind in fitting_kinds(tumor.radii)
    assert replace(recorded, kind=None) == tumor
    assert np.array_equal(synthesizer.add(small_scan, recorded).volumes["t1"].array, result.volumes["t1"].array)


def test_levels_follow_the_white_matter_nearby(synthesizer, small_template, small_scan):
    gain = np.exp(0.015 * (np.arange(small_template.array.shape[1]) - 55))[None, :, None]
    shaded = Scan({"t1": Volume((small_template.array * gain).astype(np.float32), small_template.affine)})
    for center in ((-25, -66, 23), (-25, 35, 15)):
        result = synthesizer.add(shaded, Tumor(center, (20, 13, 9), seed=1), mass_effect=0)
        even = synthesizer.paint(small_scan, result.labels, seed=1, mass_effect=0)
        dead = result.labels.array == NECROSIS
        ratios = [np.median(e.volumes["t1"].array[dead] / e.scan.volumes["t1"].array[dead]) for e in (result, even)]
        assert ratios[0] < 1
        assert ratios[0] == pytest.approx(ratios[1], abs=0.15)


def test_the_command_line_takes_a_kind_with_circles_without_them_and_with_labels(small_t1, tmp_path, capsys):
    add = ["add", "--t1", small_t1, "--kind", "cystic"]
    assert run(*add, "--center", *CENTER, "--radii", 14, 9, 7, "--out", tmp_path / "circles") == 0
    assert run(*add, "--out", tmp_path / "random") == 0
    assert [first_record(tmp_path / name)["tumors"][0]["kind"] for name in ("circles", "random")] == ["cystic"] * 2
    labels = ["--labels", tmp_path / "circles/seg.nii.gz"]
    assert run(*add, *labels, "--out", tmp_path / "a") == 0
    assert run(*add[:3], *labels, "--repeat", tmp_path / "a/tumor.json", "--out", tmp_path / "b") == 0
    assert np.array_equal(*(read_volume(tmp_path / name / "t1.nii.gz").array for name in "ab"))
    assert run(*add, "--model", "paper", "--out", tmp_path / "c") == 1
    assert "has no kinds" in capsys.readouterr().err


def test_a_data_set_takes_kinds_as_a_setting_or_from_its_table(synthesizer, small_scan, tmp_path):
    (tmp_path / "t.csv").write_text("r,a,s,outer,core,necrosis,Kind\n-28,5,24,12,8,8,Non enhancing\n")
    list(Batch(small_scan, tmp_path / "listed", tumors=tmp_path / "t.csv", synthesizer=synthesizer).run())
    list(Batch(small_scan, tmp_path / "drawn", count=1, kind="solid", synthesizer=synthesizer).run())
    kinds = [first_record(tmp_path / name)["tumors"][0]["kind"] for name in ("listed", "drawn")]
    assert kinds == ["non-enhancing", "solid"]
    with pytest.raises(TumorSynthError, match=r"other settings \(kind\)"):
        Batch(small_scan, tmp_path / "drawn", count=2, kind="ring", synthesizer=synthesizer)
    with pytest.raises(TumorSynthError, match="has no kinds"):
        Batch(small_scan, tmp_path / "paper", count=1, kind="ring", synthesizer=Synthesizer("paper"))
