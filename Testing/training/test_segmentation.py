"""The segmentation experiment: its scores, its guards, and one small run."""

import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from TumorSynthLib import Volume
from TumorSynthLib.models.catalog import shipped_models
from TumorSynthTraining.checkpoints import load_checkpoint
from TumorSynthTraining.data.cache import Case, open_split
from TumorSynthTraining.evaluation.segmentation.added import _host_of
from TumorSynthTraining.evaluation.segmentation.augmentation import moved_patch, rescanned
from TumorSynthTraining.evaluation.segmentation.records import Training
from TumorSynthTraining.evaluation.segmentation.runs import Run
from TumorSynthTraining.evaluation.segmentation.scores import mean_dice, paired_gain, scores
from TumorSynthTraining.evaluation.segmentation.segmenter import SegmenterTask
from TumorSynthTraining.evaluation.segmentation.stored import IMAGES, TARGETS, store
from TumorSynthTraining.presets import TaskSetup
from TumorSynthTraining.tasks.muon import orthogonalized

SMALL = ["--steps", 60, "--pretraining", 0.5, "--width", 4, "--cases", 2, "--seeds", 1, "--device", "cpu"]


@pytest.fixture(scope="module")
def command(cache, others, small_t1, tmp_path_factory):
    options = ["--cache", cache, "--hosts", small_t1.parent, *SMALL]
    return ["evaluate", "segmentation", others, *options, "--out", tmp_path_factory.mktemp("out")]


@pytest.fixture(scope="module")
def out(run, command):
    assert run(*command, "--arms", "all", "all+synthetic") == 0
    return command[-1]


def ball_case(folder, spacing=(1, 1, 1), speck=False):
    """A box of a brain with a bright ball, which is labeled as edema."""
    affine = np.diag([*spacing, 1]) * [-1, 1, 1, 1]
    points = np.moveaxis(np.indices(np.divide((70, 80, 60), spacing).astype(int)), 0, -1) * spacing
    ball = np.linalg.norm(points - (25, 50, 31), axis=-1) < 14
    image = 100 + 50 * (ball | speck & (np.linalg.norm(points - (55, 15, 15), axis=-1) < 3.5))
    store(folder, [Volume(image, affine)] * 4, Volume(image > 0, affine), Volume(np.uint8(2) * ball, affine), True)
    return Case(folder)


def test_scores_follow_equation_9_and_skip_what_the_reference_lacks():
    scored = scores(np.array([[30, 40, 60], [0, 0, 10], [0, 5, 0]]))
    assert scored[:2].tolist() == [[60, 50, 75], [0, 0, 0]]
    assert np.isnan(scored[2]).all()
    assert mean_dice(np.array([[90, 60, np.nan], [70, 40, 20]])) == 50


@given(st.integers(0, 1000), st.floats(-5, 5))
def test_a_paired_interval_holds_the_gain_and_ignores_how_patients_differ(seed, gain):
    rng = np.random.default_rng(seed)
    baseline = rng.uniform(10, 90, (30, 1)) + np.zeros((2, 1, 3))
    mean, low, high = paired_gain(baseline + gain + rng.normal(0, 1, baseline.shape), baseline)
    assert low < mean < high < low + 0.8
    assert mean == pytest.approx(gain, abs=0.5)


def test_an_interval_takes_in_how_seeds_differ_and_pairs_only_those_that_both_arms_have():
    baseline = np.full((3, 20, 3), 70.0) + np.reshape([0, 5, 10], (3, 1, 1))
    assert paired_gain(baseline + np.reshape([-1, 2, 5], (3, 1, 1)), baseline) == pytest.approx([2, -1, 5], abs=1.1)
    assert paired_gain(baseline[:1] + 1, baseline) == pytest.approx([1, 1, 1])


def test_a_host_has_none_of_its_patients_tumor(cache):
    for case in (case for case in open_split(cache, "train") if case.has_images):
        host, grid = _host_of(case), case.grid("images")
        edema = case.crop("labels", grid).numpy() == 2
        patient = case.array("images")[0][edema].mean()
        assert host.anatomy.scales["flair"].normalize(host.volumes["flair"].array[edema]).mean() < 0.1 < patient


def test_the_segmenters_learn_and_the_report_has_tables_intervals_and_plots(out):
    figures = json.loads((out / "figures.json").read_text())
    arms = figures["results"]["[x]$_$"]["arms"]
    assert min(arm["scores"]["Dice"]["whole"] for arm in arms.values()) > 20
    mixed = arms["all+synthetic"]
    assert mixed["gain"][0] == pytest.approx(mixed["mean_dice"] - arms["all"]["mean_dice"])
    assert (figures["added"], figures["hosts"]) == ({"all": 0, "all+synthetic": 2}, 1)
    assert r"## \[x\]$\_$" in (out / "report.md").read_text()
    assert min((out / name).stat().st_size for name in ("gains.png", "patients.png")) > 1000


def test_pretraining_counts_among_the_steps_of_its_arm(out):
    steps = {path.parent.name.split("-")[0]: load_checkpoint(path).step for path in out.glob("runs/*/last.ckpt")}
    assert steps == {"all": 60, "pretraining": 30, "all+synthetic": 60}


def test_other_test_patients_are_scored_by_the_finished_runs(run, command, out, others, tmp_path):
    copy = shutil.copytree(out, tmp_path / "out")
    finished = {path: path.stat().st_mtime_ns for path in copy.glob("runs/*/last.ckpt")}
    shutil.copytree(others / "other0", tmp_path / "more/other0")
    next(tmp_path.glob("more/*/*seg*")).write_bytes(next(others.glob("other1/*seg*")).read_bytes())
    assert run(*command[:2], tmp_path / "more", *command[3:-1], copy, "--arms", "all") == 0
    assert finished == {path: path.stat().st_mtime_ns for path in copy.glob("runs/*/last.ckpt")}
    # Its labels lie where it has no tumor.
    assert json.loads((copy / "figures.json").read_text())["results"]["more"]["arms"]["all"]["mean_dice"] < 5


@pytest.mark.slow
def test_the_same_command_keeps_finished_runs_and_adds_arms(run, command, out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "out")
    finished = {path: path.stat().st_mtime_ns for path in copy.glob("runs/*/counts.json")}
    assert run(*command[:-1], copy, "--arms", "all", "paste", "synthetic", "--workers", 2) == 0
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert len(list(copy.glob("runs/*/counts.json"))) == len(finished) + 2


@given(st.integers(1, 60), st.integers(1, 60), st.floats(0, 0.95))
def test_synthetic_cases_get_their_share_however_many_there_are(real, added, share):
    real, added = (tuple(Path(kind, str(n)) for n in range(count)) for kind, count in (("r", real), ("a", added)))
    run = Run(Path(), "arm", 0, Training(10, 4, 3), real, added, (), share)
    drawn = Counter(case.folder for case in run.cases())
    assert sum(drawn[path] for path in added) / drawn.total() == pytest.approx(share, abs=0.01)
    assert np.ptp([drawn[path] for path in real]) <= 1
    assert len({each.folder for each in (run, replace(run, share=None), replace(run, real=()))}) == 3


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 2, 2), (0.8, 0.8, 3)])
def test_a_perfect_answer_at_2_mm_scores_near_100_on_the_patients_own_voxels_and_specks_go(tmp_path, spacing):
    task = SegmenterTask(torch.device("cpu"), TaskSetup(width=2))
    case = ball_case(tmp_path / "case", spacing, speck=True)
    stack = torch.from_numpy(np.array(case.array("stack"))).float()
    low, high = stack[0].min(), stack[0].max()

    class Brightness(torch.nn.Module):
        def forward(self, image):
            return ((image[:, :3] - low) / (high - low)).logit(1e-3).movedim(1, -1)

    task.average = Brightness()
    counts = np.array(task.counts(case))
    assert scores(counts)[0, 0] > 97 and counts[0, 2] == np.count_nonzero(case.array("labels"))
    assert not task.segmented(case)[0, :, : round(25 / spacing[1])].any()
    assert float(stack[TARGETS][0].sum()) * 8 == pytest.approx(counts[0, 2] * np.prod(spacing), rel=0.02)


def test_conventional_augmentation_moves_the_labels_with_the_image_and_keeps_the_background(tmp_path):
    case, rng, volumes = ball_case(tmp_path / "case"), np.random.default_rng(0), set()
    for _ in range(20):
        patch = moved_patch(case, np.array([20, 24, 15]), 32, rng)
        images, ball = rescanned(patch[IMAGES], rng), patch[TARGETS][0] > 0.5
        assert ((patch[0] > 2.5) != ball).sum() < 0.1 * ball.sum()
        assert (images[:, ball].mean(1) > 2).all() and not images[:, patch[0] == 0].any()
        assert not torch.equal(images[0], images[1])
        volumes.add(int(ball.sum()))
    assert max(volumes) > 1.3 * min(volumes)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--arms", "cbgan-single"], "--model cbgan-single=FILE"),
        (["--arms", "paper-pixel", "--model", "paper-pixel=paper"], "without adversarial and content"),
        (["--model", f"own={shipped_models()['volumetric']}"], "--train-share"),
    ],
)
def test_a_run_that_would_mislead_is_refused(run, command, more, cause, capsys):
    assert run(*command, *more) == 1
    assert cause in capsys.readouterr().err


def test_synthetic_cases_need_hosts_without_tumors(run, cache, patients, tmp_path, capsys):
    for more, cause in (([], "give --hosts"), (["--hosts", patients], "takes healthy heads")):
        assert run("evaluate", "segmentation", "--cache", cache, "--arms", "synthetic", *more, "--out", tmp_path) == 1
        assert cause in capsys.readouterr().err


def test_a_folder_of_other_patients_is_refused(run, command, out, tmp_path, capsys):
    record = json.loads((out / "experiment.json").read_text())
    record["patients"]["train"].pop()
    (tmp_path / "experiment.json").write_text(json.dumps(record))
    assert run(*command[:-1], tmp_path, "--arms", "real") == 1
    assert "other settings (patients)" in capsys.readouterr().err


def test_a_patient_of_the_cache_is_no_test_patient(run, cache, patients, tmp_path, capsys):
    assert run("evaluate", "segmentation", patients, "--cache", cache, "--out", tmp_path / "out") == 1
    assert "is in the cache" in capsys.readouterr().err and not (tmp_path / "out").exists()


@given(st.integers(2, 12), st.integers(0, 99))
def test_muon_moves_equally_far_in_every_direction(rows, seed):
    generator = torch.Generator().manual_seed(seed)
    matrix = torch.randn(rows, 60, generator=generator) * torch.logspace(0, 1.3, rows)[:, None]
    step = orthogonalized(matrix)
    assert (torch.linalg.svdvals(step) - 0.95).abs().max() < 0.3 and (step * matrix).sum(1).min() > 0
