"""From labeled files to a model that paints, with tiny networks."""

import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from TumorSynthLib import Synthesizer, Tumor, Volume
from TumorSynthLib.files.nifti import write_volume
from TumorSynthLib.models.catalog import shipped_models
from TumorSynthLib.models.manifest import Setup
from TumorSynthLib.models.model_file import Model
from TumorSynthTraining.checkpoints import load_checkpoint
from TumorSynthTraining.data.cache import open_split
from TumorSynthTraining.tasks.paint import PaintTask

TINY = ["--width", "4", "--device", "cpu", "--workers", "0"]


@pytest.fixture(scope="module")
def trained(run, cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert run("train", cache, "--method", "volumetric", "--out", folder, "--steps", 2, *TINY) == 0
    return folder


def test_prepare_keeps_a_patients_scans_on_one_side(run, small_template, tmp_path):
    labels = Volume(np.pad(np.full((5, 5, 5), 2, np.uint8), ((32, 62), (60, 52), (44, 46))), small_template.affine)
    for person in (1, 2):
        for visit in "ab":
            (folder := tmp_path / f"scans/sub-{person}/ses-{visit}").mkdir(parents=True)
            write_volume(small_template, folder / "t1.nii.gz")
            write_volume(labels, folder / "tumor-seg.nii.gz")
    assert run("prepare", tmp_path / "scans", "--out", tmp_path / "cache", "--val-share", 0.25) == 0
    sides = [[case.facts.patient for case in open_split(tmp_path / "cache", split)] for split in ("train", "val")]
    assert sorted(sides) == [["sub-1", "sub-1"], ["sub-2", "sub-2"]]


def test_prepare_measures_each_case_and_never_mixes_splits(run, patients, cache, capsys):
    train, val = (open_split(cache, split) for split in ("train", "val"))
    assert (len(train), len(val), sum(case.has_images for case in train)) == (3, 1, 2)
    assert train[0].facts.foci[0].radii == pytest.approx([16, 11, 7], rel=0.02)
    assert run("prepare", patients, "--out", cache, "--val-share", 0.6) == 1
    assert run("prepare", patients, "--out", cache, "--val", patients) == 1
    assert "in both" in capsys.readouterr().err


def test_training_logs_curves_and_pictures(trained):
    for network in ("shape", "paint", "fill"):
        tags = EventAccumulator(str(trained / network)).Reload().Tags()
        assert tags["images"]
        assert {tag.split("/")[0] for tag in tags["scalars"]} == {"train", "val"}


def test_training_resumes_where_it_stopped_and_lowers_the_loss(run, cache, trained, tmp_path):
    shutil.copytree(trained / "fill", tmp_path / "fill")
    assert run("train", cache, "--out", tmp_path, "--network", "fill", "--steps", 60, *TINY, "--workers", 1) == 0
    before, after = (load_checkpoint(folder / "fill/last.ckpt") for folder in (trained, tmp_path))
    assert after.step == after.learners["fill"]["optimizer"]["state"][0]["step"] == 60
    assert after.best < before.best
    assert run("train", cache, "--out", tmp_path, "--network", "fill", "--width", 8) == 1


def test_training_goes_on_from_a_model_by_name_or_path(run, cache, tmp_path, capsys):
    short = ["--steps", 2, "--workers", 0]

    def train(out, start, *more):
        return run("train", cache, "--out", tmp_path / out, "--from", start, "--network", "fill", *short, *more)

    assert train("a", "volumetric") == 0
    assert run("export", tmp_path / "a", "--cache", cache, "--last", "fill", "--out", tmp_path / "a.tsmodel") == 0
    old, new = Model("volumetric"), Model(tmp_path / "a.tsmodel")
    changes = {
        name: max((weight - old.weights(name)[key]).abs().max() for key, weight in new.weights(name).items())
        for name in ("paint", "fill")
    }
    assert changes["paint"] == 0 < changes["fill"] < 0.01
    entry = new.manifest.networks["fill"]
    assert (entry.step, entry.started_from) == (old.manifest.networks["fill"].step + 2, old.checksum)
    assert train("b", tmp_path / "a.tsmodel") == train("b", tmp_path / "a.tsmodel", "--steps", 3) == 0
    assert load_checkpoint(tmp_path / "b/fill/last.ckpt").step == 3
    capsys.readouterr()
    assert (
        train("b", "volumetric"),
        train("c", "volumetric", "--width", 4),
        train("c", "paper", "--method", "cbgan"),
    ) == (1, 1, 1)
    causes = ("did not start from", "other layers", "cannot start")
    assert all(cause in line for cause, line in zip(causes, capsys.readouterr().err.splitlines(), strict=True))
    assert not (tmp_path / "c").exists()


@pytest.mark.parametrize("network", [pytest.param("paint", marks=pytest.mark.slow), "fill"])
def test_a_narrower_network_learns_to_imitate_a_models_and_can_train_on(run, cache, tmp_path, network):
    train = ["train", cache, "--out", tmp_path, "--network", network, *TINY]
    assert run(*train, "--imitate") == 1
    assert run(*train, "--from", "volumetric", "--imitate", "--steps", 1) == 0
    before = load_checkpoint(tmp_path / network / "last.ckpt").best
    assert run(*train, "--from", "volumetric", "--imitate", "--steps", 20) == 0
    assert load_checkpoint(tmp_path / network / "last.ckpt").best < before
    assert run(*train, "--steps", 21) == 0
    export = ["export", tmp_path, "--cache", cache, "--out", tmp_path / "a.tsmodel"]
    assert (run(*export), run(*export, "--allow-untrained")) == (1, 0)
    assert Model(tmp_path / "a.tsmodel").manifest.networks[network].width == 4


def test_no_time_at_all_is_refused(run, cache, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run("train", cache, "--out", tmp_path, "--minutes", 0)
    assert "more than 0" in capsys.readouterr().err


def test_the_paint_network_gives_chosen_voxels_what_it_gives_a_whole_box():
    network, (*box, voxels) = PaintTask.network(Setup(width=4)), PaintTask.trace_inputs(Setup(width=4), 8)
    torch.testing.assert_close(network(*box, voxels), network(*box)[0][tuple(voxels.T)])


def test_a_network_that_has_barely_trained_is_not_exported(run, cache, trained, tmp_path, capsys):
    assert run("export", trained, "--cache", cache, "--out", tmp_path / "own.tsmodel") == 1
    assert "barely trained" in capsys.readouterr().err
    assert not (tmp_path / "own.tsmodel").exists()


def test_the_time_limit_ends_training(run, cache, tmp_path):
    assert run("train", cache, "--out", tmp_path, "--network", "fill", "--minutes", 0.005, *TINY) == 0
    assert load_checkpoint(tmp_path / "fill/last.ckpt").seconds >= 0.3


def test_an_exported_model_makes_a_tumor(run, cache, trained, template_scan, tmp_path):
    command = ["export", trained, "--cache", cache, "--out", tmp_path / "own.tsmodel", "--allow-untrained"]
    assert (run(*command), run(*command)) == (0, 1)
    synthesizer = Synthesizer(tmp_path / "own.tsmodel")
    result = synthesizer.add(template_scan, Tumor((-25, 10, 20), (12, 8, 4)))
    assert result.record.volumes_ml.whole == pytest.approx(7.24, rel=0.01)
    assert synthesizer.random_tumors(template_scan)[0].radii[0] == pytest.approx(16, rel=0.3)


@pytest.mark.parametrize("network", ["shape", "paint", "fill"])
def test_a_shipped_trace_names_no_device_and_no_source_path(network):
    with (
        zipfile.ZipFile(shipped_models()["volumetric"]) as model,
        zipfile.ZipFile(model.open(f"{network}.pt")) as trace,
    ):
        code = b"".join(trace.read(name) for name in trace.namelist() if "/code/" in name)
    assert b"convolution" in code
    assert b"torch.device" not in code
    assert b".py" not in code


@pytest.mark.slow
def test_torchrun_trains_one_network_on_two_processes(cache, trained, tmp_path):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    command = [
        "-m",
        "TumorSynthTraining",
        "train",
        cache,
        "--out",
        tmp_path,
        "--network",
        "paint",
        "--steps",
        "2",
        *TINY,
    ]
    subprocess.run([*launcher, *command], check=True, timeout=300)
    alone, shared = (load_checkpoint(folder / "paint/last.ckpt") for folder in (trained, tmp_path))
    assert shared.step == 2
    # The first process sees what a lone one does, so only the second's gradients can make a difference.
    for network in ("paint", "critics"):
        moments = [state.learners[network]["optimizer"]["state"][0]["exp_avg"] for state in (alone, shared)]
        assert not torch.allclose(*moments, rtol=0.05, atol=0)
