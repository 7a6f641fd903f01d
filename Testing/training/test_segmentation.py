"""The segmentation experiment: its scores, its guards, and one small run."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from TumorSynthLib.models.catalog import shipped_models
from TumorSynthTraining.data.cache import Case, open_split
from TumorSynthTraining.evaluation.segmentation.added import _host_of
from TumorSynthTraining.evaluation.segmentation.scores import mean_dice, paired_gain, scores
from TumorSynthTraining.evaluation.segmentation.segmenter import AugmentingSegmenterTask
from TumorSynthTraining.evaluation.segmentation.stacks import stack_of
from TumorSynthTraining.presets import TaskSetup

SMALL = ["--steps", 150, "--width", 8, "--batch-size", 4, "--seeds", 1, "--device", "cpu"]


@pytest.fixture(scope="module")
def command(cache, others, tmp_path_factory):
    return ["evaluate", "segmentation", others, "--cache", cache, *SMALL, "--out", tmp_path_factory.mktemp("out")]


@pytest.fixture(scope="module")
def out(run, command):
    assert run(*command, "--arms", "real", "synthetic") == 0
    return command[-1]


def test_scores_follow_equation_9_and_skip_what_the_reference_lacks():
    scored = scores(np.array([[30, 40, 60], [0, 0, 10], [0, 5, 0]]))
    assert scored[:2].tolist() == [[60, 50, 75], [0, 0, 0]]
    assert np.isnan(scored[2]).all()
    assert mean_dice(np.array([[90, 60, np.nan], [70, 40, 20]])) == 50


@given(st.integers(0, 1000), st.floats(-5, 5))
def test_a_paired_interval_holds_the_gain_and_ignores_how_patients_differ(seed, gain):
    rng = np.random.default_rng(seed)
    baseline = rng.uniform(10, 90, (30, 1)) + np.zeros(3)
    mean, low, high = paired_gain(baseline + gain + rng.normal(0, 1, baseline.shape), baseline)
    assert low < mean < high < low + 0.8
    assert mean == pytest.approx(gain, abs=0.5)


def test_a_host_has_none_of_its_patients_tumor(cache):
    for case in (case for case in open_split(cache, "train") if case.has_images):
        host, grid = _host_of(case), case.grid("images")
        edema = case.crop("labels", grid).numpy() == 2
        patient = case.array("images")[0][edema].mean()
        assert host.anatomy.scales["flair"].normalize(host.volumes["flair"].array[edema]).mean() < 0.1 < patient


def test_the_segmenters_learn_and_the_report_has_tables_intervals_and_a_plot(out):
    figures = json.loads((out / "figures.json").read_text())
    arms = figures["results"]["[x]$_$"]["arms"]
    assert min(arm["scores"]["Dice"]["whole"] for arm in arms.values()) > 20
    assert arms["synthetic"]["gain"][0] == pytest.approx(arms["synthetic"]["mean_dice"] - arms["real"]["mean_dice"])
    assert figures["cases"] == {"real": 1, "synthetic": 2}
    assert r"## \[x\]$\_$" in (out / "report.md").read_text() and (out / "gains.png").stat().st_size > 1000


@pytest.mark.slow
def test_the_same_command_keeps_finished_runs_and_adds_arms(run, command, out):
    finished = {path: path.stat().st_mtime_ns for path in out.glob("runs/*/counts.json")}
    assert run(*command, "--arms", "real", "paste", "conventional", "--workers", 2) == 0
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert len(list(out.glob("runs/*/counts.json"))) == 4


def test_conventional_augmentation_moves_the_labels_with_the_image(out):
    task, rng = AugmentingSegmenterTask(torch.device("cpu"), TaskSetup(width=2)), np.random.default_rng(0)
    case = Case(next(out.glob("cases/real/train/*")))
    batch = torch.utils.data.default_collate([task.example(task.setup, [case], rng) for _ in range(40)])
    batch["slice"][:, 0] = 10 * (batch["slice"][:, 4] > 0)
    image, target = task.prepared(batch).values()
    assert stack_of(case)[:, 4].max() == 3 and not torch.equal(target[:, 0] > 0, batch["slice"][:, 4] > 0)
    assert ((image[:, 0] > 5) != target[:, 0]).sum() < 0.03 * target[:, 0].sum()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--steps", 7], "other settings (steps)"),
        (["--arms", "cbgan-single"], "--model cbgan-single=FILE"),
        (["--arms", "paper-pixel", "--model", "paper-pixel=paper"], "without adversarial and content"),
        (["--model", f"own={shipped_models()['volumetric']}"], "--train-share"),
    ],
)
def test_a_run_that_would_mislead_is_refused(run, command, out, more, cause, capsys):
    assert run(*command, *more) == 1
    assert cause in capsys.readouterr().err


def test_the_folder_of_an_earlier_release_is_refused(run, command, out, tmp_path, capsys):
    record = json.loads((out / "experiment.json").read_text()) | {"format_version": 1}
    (tmp_path / "experiment.json").write_text(json.dumps(record))
    assert run(*command[:-1], tmp_path, "--arms", "real") == 1
    assert "earlier release" in capsys.readouterr().err


def test_a_patient_of_the_cache_is_no_test_patient(run, cache, patients, tmp_path, capsys):
    assert run("evaluate", "segmentation", patients, "--cache", cache, "--out", tmp_path / "out") == 1
    assert "is in the cache" in capsys.readouterr().err and not (tmp_path / "out").exists()
