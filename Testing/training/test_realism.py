import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import torch

from TumorSynthLib import Volume
from TumorSynthLib.files.nifti import write_volume
from TumorSynthLib.files.volumes import read_volume
from TumorSynthTraining.evaluation.fid import REAL, frechet_distance


@pytest.fixture(scope="module")
def timm():
    """PyPI's torchvision does not load its compiled operators beside a CPU-only torch, and then fails on import.

    timm needs none of them, so it is enough to declare the two that torchvision looks for.
    """
    if torch.__version__.endswith("+cpu"):
        for name in ("nms", "qnms"):
            torch.library.define(f"torchvision::{name}", "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")


def test_the_distance_of_shifted_and_scaled_features_is_the_formulas():
    rows = torch.from_numpy(np.random.default_rng(0).standard_normal((40, 300)))
    rows -= rows.mean(0)
    assert frechet_distance(2 * rows + 0.5, rows) == pytest.approx(300 * 0.25 + rows.var(0).sum().item(), rel=0.01)


def test_the_realism_report_sets_figures_beside_their_floors(run, data, timm, cache, patients, tmp_path):
    sources = [data / "glioma" / name for name in ("BraTS2021_00000", "Brats18_CBICA_APR_1")]
    options = ["--cache", cache, "--tumors", 2, "--fid", "volumetric"]
    assert run("evaluate", "realism", *sources, *options, "--out", tmp_path) == 0
    figures = json.loads((tmp_path / "figures.json").read_text())
    assert len(figures["whole_pictures"]) == 4
    assert all(0 <= auc <= 1 for auc in figures["whole_pictures"].values())
    assert figures["circles"]["volume error, worst %"] < 5
    assert figures["circles"]["smallest Jacobian"] > 0
    assert 0.5 < figures["seam"]["synthetic"]["flair"] / figures["seam"]["real"]["flair"] < 2
    assert len((tmp_path / "key.csv").read_text().splitlines()) == 1 + 2 * figures["reading"]["cases"] > 1
    assert (tmp_path / "sheets/sheet-01.png").exists()
    assert figures["fid"]["slices"] == 16
    assert figures["fid"]["distances"]["volumetric"]["mean"] == pytest.approx(
        figures["fid"]["distances"][REAL]["mean"], rel=0.5
    )
    report = (tmp_path / "report.md").read_text()
    assert "patient-1.png" in report
    assert "For development only" not in report
    assert run("evaluate", "realism", patients, "--cache", cache, "--out", tmp_path / "seen") == 1


def test_without_the_hub_the_error_names_the_network(run, cache, others, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    assert run("evaluate", "realism", others, "--cache", cache, "--out", tmp_path / "report") == 1
    assert "Cannot load timm/resnet18.a1_in1k" in capsys.readouterr().err
    assert not (tmp_path / "report").exists()


@pytest.mark.slow
def test_the_paper_model_is_evaluated_on_old_labels_of_training_patients_and_in_a_t1(
    run, cache, patients, small_t1, tmp_path
):
    (tmp_path / "hosts/one").mkdir(parents=True)
    shutil.copy(small_t1, tmp_path / "hosts/one/t1.nii.gz")
    for path in patients.glob("*[01]/*.nii.gz"):
        volume = read_volume(path)
        if "seg" in path.name:  # As BraTS 2015 numbers them, with the necrosis as non-enhancing tumor.
            volume = Volume(np.array([0, 3, 2, 4], np.uint8)[volume.array], volume.affine)
        (tmp_path / "old" / path.parent.name).mkdir(parents=True, exist_ok=True)
        write_volume(volume, tmp_path / "old" / path.parent.name / path.name)
    options = ["--cache", cache, "--tumors", 2, "--model", "paper", "--label-scheme", "brats2015"]
    options += ["--allow-training-patients", "--hosts", tmp_path / "hosts", "--host-tumors", 1]
    assert run("evaluate", "realism", tmp_path / "old", *options, "--out", tmp_path / "report") == 0
    figures = json.loads((tmp_path / "report/figures.json").read_text())
    assert (figures["patients"], figures["skipped"]) == (2, [])
    assert figures["estimated_contrasts"]["t2"]["network"] < 0.3
    (hosts,) = figures["hosts"].values()
    assert hosts["impossible"]["falx bent near the vertex"] == {"count": 0, "of": 1}
    assert hosts["signs"]["noise on FLAIR"]["median"] > 0
    assert figures["training_signs"]["signs"]["edema on FLAIR"]["median"] > 1
    assert "For development only" in (tmp_path / "report/report.md").read_text()
