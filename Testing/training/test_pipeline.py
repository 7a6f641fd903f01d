"""From labeled files to a model that paints, with tiny networks."""

import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from TumorSynthLib import Synthesizer, Tumor
from TumorSynthLib.models.catalog import shipped_models
from TumorSynthTraining.checkpoints import load_checkpoint
from TumorSynthTraining.data.cache import open_split
from TumorSynthTraining.loop import Batches
from TumorSynthTraining.presets import Setup
from TumorSynthTraining.tasks.shape import ShapeTask

TINY = ["--width", "4", "--device", "cpu"]


@pytest.fixture(scope="module")
def trained(run, cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert run("train", cache, "--method", "volumetric", "--out", folder, "--steps", 2, *TINY) == 0
    return folder


def test_prepare_splits_by_patient_and_never_mixes_splits(run, patients, cache, capsys):
    train, val = (open_split(cache, split) for split in ("train", "val"))
    assert (len(train), len(val), sum(case.has_images for case in train)) == (3, 1, 2)
    assert train[0].facts["foci"][0]["radii"] == pytest.approx([16, 11, 7], rel=0.02)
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
    assert run("train", cache, "--out", tmp_path, "--network", "fill", "--steps", 60, *TINY) == 0
    before, after = (load_checkpoint(folder / "fill/last.ckpt") for folder in (trained, tmp_path))
    assert after["step"] == after["learners"]["fill"]["optimizer"]["state"][0]["step"] == 60
    assert after["best"] < before["best"]
    assert run("train", cache, "--out", tmp_path, "--network", "fill", "--width", 8) == 1


def test_a_cache_and_a_checkpoint_of_release_0_1_train_on(run, cache, trained, tmp_path):
    shutil.copytree(cache, tmp_path / "cache")
    for path in tmp_path.glob("cache/*/*/case.json"):
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "twice_midline"}))
    for path in tmp_path.glob("cache/*/*/*.npy"):
        np.save(path, np.ascontiguousarray(np.load(path)))
    shutil.copytree(trained / "paint", tmp_path / "paint")
    checkpoint = tmp_path / "paint/last.ckpt"
    state = {key: value for key, value in torch.load(checkpoint).items() if key != "without"}
    state["learners"]["discriminator"] = state["learners"].pop("discriminators")
    torch.save(state | {"format_version": 1, "best": 0.0}, checkpoint)
    assert run("train", tmp_path / "cache", "--out", tmp_path, "--network", "paint", "--steps", 3, *TINY) == 0
    assert load_checkpoint(checkpoint)["learners"]["paint"]["optimizer"]["state"][0]["step"] == 3
    assert load_checkpoint(tmp_path / "paint/best.ckpt")["step"] == 3


def test_checkpoints_of_format_1_are_exported_as_they_were_trained(run, cache, trained, tmp_path):
    shutil.copytree(trained, tmp_path / "run")
    for checkpoint in tmp_path.glob("run/*/best.ckpt"):
        torch.save(torch.load(checkpoint) | {"format_version": 1}, checkpoint)
    for folder, present in ((trained, True), (tmp_path / "run", False)):
        assert run("export", folder, "--cache", cache, "--out", tmp_path / f"{present}.tsmodel") == 0
        manifest = Synthesizer(tmp_path / f"{present}.tsmodel").model.manifest
        assert manifest["response"] == any(manifest["lean"]) == present


def test_shape_fields_that_outgrow_their_scale_are_penalized(cache):
    task = ShapeTask(torch.device("cpu"), Setup(4))
    batch = Batches(ShapeTask, open_split(cache, "train"), 1, (0,))[0]
    usual, grown = (task.losses(lambda *x, n=n: n * task.average(*x), batch)[0]["scale"] for n in (1, 10))
    assert usual < 1 < grown


def test_the_time_limit_ends_training(run, cache, tmp_path):
    assert run("train", cache, "--out", tmp_path, "--network", "fill", "--minutes", 0.005, *TINY) == 0
    assert load_checkpoint(tmp_path / "fill/last.ckpt")["seconds"] >= 0.3


def test_an_exported_model_makes_a_tumor(run, cache, trained, template_scan, tmp_path):
    command = ["export", trained, "--cache", cache, "--out", tmp_path / "own.tsmodel"]
    assert (run(*command), run(*command)) == (0, 1)
    synthesizer = Synthesizer(tmp_path / "own.tsmodel")
    result = synthesizer.add(template_scan, Tumor((-25, 10, 20), (12, 8, 4)))
    assert result.record["volumes_ml"]["whole"] == pytest.approx(7.24, rel=0.01)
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


def test_torchrun_trains_one_network_on_two_processes(cache, trained, tmp_path):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    command = ["-m", "TumorSynthTraining", "train", cache, "--out", tmp_path, "--steps", "2", *TINY]
    subprocess.run([*launcher, *command], check=True, timeout=300)
    for network in ("shape", "paint", "fill"):
        alone, shared = (load_checkpoint(folder / network / "last.ckpt") for folder in (trained, tmp_path))
        assert shared["step"] == 2
        # The first process sees what a lone one does, so only the second's gradients can make a difference.
        moments = [state["learners"][network]["optimizer"]["state"][0]["exp_avg"] for state in (alone, shared)]
        assert not torch.allclose(*moments, rtol=0.05, atol=0)
