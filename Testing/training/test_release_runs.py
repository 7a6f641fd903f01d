"""The cache, checkpoints, models and experiment that release 0.3.0 wrote."""

import shutil

import pytest
import torch

from TumorSynthLib.models.model_file import Model
from TumorSynthTraining.checkpoints import load_checkpoint
from TumorSynthTraining.methods import RETIRED, TASKS

OPTIONS = {
    "volumetric": [],
    "paper": ["--without", "content"],
    "cbgan": ["--batch-size", 2],
    "pix2pix": ["--batch-size", 2],
}
TINY = ["--width", 4, "--workers", 0, "--device", "cpu"]
SHORT_VALIDATION = (
    "from TumorSynthTraining.methods import METHODS;"
    "[setattr(task, 'validation_batches', 1) for tasks in METHODS.values() for task in tasks]"
)


@pytest.fixture(scope="module")
def written(release, patients, tmp_path_factory):
    root = tmp_path_factory.mktemp("written")
    commands = [["prepare", patients, "--out", root / "cache"]]
    for method, options in OPTIONS.items():
        commands += [
            ["train", root / "cache", "--method", method, "--out", root / method, "--steps", 1, *TINY, *options],
            ["export", root / method, "--cache", root / "cache", "--out", root / f"{method}.tsmodel"],
        ]
    small = ["--arms", "real", "--steps", 1, "--width", 2, "--seeds", 1, "--device", "cpu"]
    commands += [["evaluate", "segmentation", "--cache", root / "cache", *small, "--out", root / "experiment"]]
    release.run("TumorSynthTraining.__main__", *commands, setup=SHORT_VALIDATION)
    return root


@pytest.mark.parametrize("method", OPTIONS)
def test_a_run_exports_to_the_same_model(run, written, method, tmp_path):
    options = ["--cache", written / "cache", "--out", tmp_path / "new.tsmodel", "--allow-untrained"]
    assert run("export", written / method, *options) == 0
    old, new = Model(written / f"{method}.tsmodel"), Model(tmp_path / "new.tsmodel")
    assert (new.method, new.manifest.population) == (old.method, old.manifest.population)
    for task in RETIRED.get(new.method) or TASKS[method]:
        assert new.manifest.networks[task.name].plain() == old.manifest.networks[task.name].plain()
        inputs = task.trace_inputs(new.manifest.networks[task.name], 16)
        outputs = [model.network(task.name, torch.device("cpu"), torch.float32)(*inputs) for model in (old, new)]
        torch.testing.assert_close(*outputs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("method", OPTIONS)
def test_a_run_trains_on_where_its_networks_still_exist(run, written, method, tmp_path, monkeypatch, capsys):
    for task in TASKS[method]:
        monkeypatch.setattr(task, "validation_batches", 1)
    shutil.copytree(written / method, tmp_path / "run")
    options = ["--method", method, "--out", tmp_path / "run", "--steps", 2, *TINY, *OPTIONS[method]]
    retired = method == "volumetric"
    assert run("train", written / "cache", *options) == retired
    assert ("can only be exported" in capsys.readouterr().err) == retired
    assert {load_checkpoint(path).step for path in tmp_path.glob("run/*/last.ckpt")} == {1 if retired else 2}


def test_a_cache_serves_the_present_networks(run, written, tmp_path, monkeypatch):
    for task in TASKS["volumetric"]:
        monkeypatch.setattr(task, "validation_batches", 1)
    assert run("train", written / "cache", "--out", tmp_path / "run", "--steps", 1, *TINY) == 0
    options = ["--cache", written / "cache", "--out", tmp_path / "new.tsmodel", "--allow-untrained"]
    assert run("export", tmp_path / "run", *options) == 0
    assert len(Model(tmp_path / "new.tsmodel").population.styles) == 2


def test_a_cache_gains_the_tissues_that_it_lacks(run, written, tmp_path, monkeypatch):
    (task,) = TASKS["cbgan"]
    monkeypatch.setattr(task, "validation_batches", 1)
    options = ["--method", "cbgan", "--with", "tissues", "--crop", 128, "--steps", 1, *TINY]
    assert run("train", written / "cache", "--out", tmp_path, *options) == 0
    assert list(written.glob("cache/val/*/tissue.npy"))


def test_an_experiment_keeps_its_files_and_takes_no_new_run(run, written, capsys):
    def files():
        return {path: path.stat().st_mtime_ns for path in (written / "experiment").rglob("*")}

    before = files()
    assert run("evaluate", "segmentation", "--cache", written / "cache", "--out", written / "experiment") == 1
    assert "earlier release" in capsys.readouterr().err
    assert files() == before and written / "experiment/report.md" in before


def test_a_checkpoint_from_before_the_release_is_refused_with_the_way_out(run, written, tmp_path, capsys):
    shutil.copytree(written / "volumetric", tmp_path / "run")
    path = tmp_path / "run/shape/last.ckpt"
    torch.save(torch.load(path) | {"format_version": 1}, path)
    assert run("export", tmp_path / "run", "--cache", written / "cache", "--out", tmp_path / "a.tsmodel") == 1
    assert "install 0.3.0" in capsys.readouterr().err
