import json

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
    sphericity = {name: row["whole-tumor sphericity"] for name, row in figures["shape"].items()}
    assert sphericity["synthetic"] < sphericity["baseline"]
    assert 0.6 < figures["texture"]["flair"]["edema"] < 1.6
    assert figures["fid"]["slices"] == 16
    assert figures["fid"]["distances"]["volumetric"]["mean"] == pytest.approx(
        figures["fid"]["distances"][REAL]["mean"], rel=0.5
    )
    assert "real-labels-1.png" in (tmp_path / "report.md").read_text()
    assert run("evaluate", "realism", patients, "--cache", cache, "--out", tmp_path / "seen") == 1


def test_the_paper_model_is_evaluated_on_labels_with_non_enhancing_tumor(run, cache, others, tmp_path):
    for path in others.glob("*/*.nii.gz"):
        volume = read_volume(path)
        if "seg" in path.name:  # As BraTS 2015 numbers them, with the necrosis as non-enhancing tumor.
            volume = Volume(np.array([0, 3, 2, 4], np.uint8)[volume.array], volume.affine)
        (tmp_path / "old" / path.parent.name).mkdir(parents=True, exist_ok=True)
        write_volume(volume, tmp_path / "old" / path.parent.name / path.name)
    options = ["--cache", cache, "--tumors", 2, "--model", "paper", "--label-scheme", "brats2015"]
    assert run("evaluate", "realism", tmp_path / "old", *options, "--out", tmp_path / "report") == 0
    figures = json.loads((tmp_path / "report/figures.json").read_text())
    assert (figures["patients"], figures["skipped"]) == (2, [])
    assert figures["estimated_contrasts"]["t2"]["network"] < 0.3
