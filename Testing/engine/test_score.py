"""`tumorsynth score`."""

import csv
import shutil

import numpy as np
import pytest

from TumorSynthLib import Scan, TumorSynthError, Volume
from TumorSynthLib.batch import Batch
from TumorSynthLib.cli import main
from TumorSynthLib.files.nifti import write_volume
from TumorSynthLib.files.volumes import read_volume
from TumorSynthLib.score import score

TABLE = """case,r,a,s,outer,core,necrosis,kind,prominence
a,-28,10,22,18,12,7,ring,1
a,30,-60,20,6,0,0,non-enhancing,0.4
b,-45,-20,-10,12,7,0,solid,1
"""
FIRST, SECOND = "Synthetic-00000", "Synthetic-00001"


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def cases(synthesizer, small_template, tmp_path_factory):
    root = tmp_path_factory.mktemp("scored")
    (root / "t.csv").write_text(TABLE)
    options = {"layout": "nnunet", "out_label_scheme": "msd", "mass_effect": 0, "synthesizer": synthesizer}
    list(Batch(Scan({"t1": small_template}), root / "set", tumors=root / "t.csv", **options).run())
    return root / "set"


@pytest.fixture
def predictions(cases, tmp_path):
    return shutil.copytree(cases / "labelsTr", tmp_path / "predictions")


def change(path, how):
    volume = read_volume(path)
    write_volume(how(Volume(volume.array.copy(), volume.affine)), path, "")


def test_a_missed_lesion_a_false_one_and_a_lost_core_are_each_found(cases, predictions, tmp_path, capsys):
    def without_the_small_one(labels):
        labels.array[len(labels.array) // 2 :] = 0
        labels.array[60:65, 80:85, 60:65], labels.array[70, 20, 20] = 1, 1
        return labels

    change(predictions / f"{FIRST}.nii.gz", without_the_small_one)
    # In another order of axes, which is no other grid.
    change(
        predictions / f"{SECOND}.nii.gz",
        lambda labels: Volume(labels.array.clip(0, 1).T, labels.affine[:, [2, 1, 0, 3]]),
    )
    out = tmp_path / "report"
    assert main(["score", str(cases), str(predictions), "--out", str(out)]) == 0
    assert "Lesions detected: 2 of 3. False positives: 1." in capsys.readouterr().out
    lesions = {row["kind"]: row for row in rows(out / "lesions.csv")}
    shown = ("detected", "dice_whole", "dice_core", "region")
    assert [lesions["ring"][name] for name in shown] == ["1", "1.0", "1.0", "frontal"]
    assert [lesions["non-enhancing"][name] for name in shown[:3]] == ["0", "0.0", ""]
    assert [lesions["solid"][name] for name in shown] == ["1", "1.0", "0.0", "temporal"]
    first = rows(out / "cases.csv")[0]
    large, small = (float(lesions[kind]["volume_ml"]) for kind in ("ring", "non-enhancing"))
    assert float(first["false_positive_ml"]) == 1
    assert float(first["dice_whole"]) == pytest.approx(2 * large / (2 * large + small + 1.008), abs=1e-4)
    missed = {row["group"] for row in rows(out / "breakdown.csv") if row["detected"] == "0"}
    assert missed >= {"under 1 mL", "non-enhancing", "under 0.5"}
    page = (out / "report.html").read_text()
    assert (page.count("data:image/png"), page.index(FIRST) < page.index(SECOND)) == (3, True)


def test_masks_of_the_whole_tumor_need_their_scheme_named_and_an_empty_one_scores_nothing(cases, predictions, tmp_path):
    change(predictions / f"{FIRST}.nii.gz", lambda labels: Volume(labels.array.clip(0, 1), labels.affine))
    change(predictions / f"{SECOND}.nii.gz", lambda labels: Volume(0 * labels.array, labels.affine))
    with pytest.raises(TumorSynthError, match="only the value 1"):
        score(cases, predictions, tmp_path / "report")
    scores = score(cases, predictions, tmp_path / "report", label_scheme="outline")
    assert [case.dice for case in scores.cases] == [{"whole": 1}, {"whole": 0}]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), f"no prediction for 1 of 2 cases, such as {SECOND}"),
        (lambda path: shutil.copy(path, path.with_name(f"old_{path.name}")), "keep one"),
        (lambda path: change(path, lambda labels: labels.part(np.s_[1:90, 0:90, 0:90])), "another grid.*89 x 90 x 90"),
        (lambda path: change(path, lambda labels: Volume(labels.array, labels.grid.lattice(2, 1).affine)), "elsewhere"),
        (lambda path: change(path, lambda labels: Volume(labels.array / 7, labels.affine)), f"for {SECOND}: .*0.14"),
    ],
)
def test_a_bad_prediction_is_named_and_nothing_is_written(cases, predictions, tmp_path, spoil, cause):
    spoil(predictions / f"{SECOND}.nii.gz")
    with pytest.raises(TumorSynthError, match=cause):
        score(cases, predictions, tmp_path / "report")
    assert not (tmp_path / "report").exists()
