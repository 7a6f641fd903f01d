"""The manual's examples run as written, and what earlier releases stored still opens."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from TumorSynthLib import Tumor
from TumorSynthLib.cli import main
from TumorSynthLib.files.result_folder import read_settings
from TumorSynthLib.files.volumes import read_volume

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("page", "written"), [("usage.md", "one/seg.nii.gz"), ("data-sets.md", "data-set/manifest.csv")]
)
def test_the_examples_run(page, written, small_t1, tmp_path, monkeypatch):
    (tmp_path / "scans/sub-01").mkdir(parents=True)
    for folder in (tmp_path, tmp_path / "scans/sub-01"):
        shutil.copy(small_t1, folder)
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, {})
        elif language == "csv":
            Path("tumors.csv").write_text(code)
            assert main(["batch", "scans", "--tumors", "tumors.csv", "--out", "listed"]) == 0
        else:
            assert [main(shlex.split(line)[1:]) for line in code.splitlines()] == [0] * len(code.splitlines())
    assert Path(written).exists()


def test_every_link_between_pages_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_a_tumor_json_of_version_1_opens(tmp_path):
    (tmp_path / "tumor.json").write_text(
        '{"format_version": 1, "tumors": [{"center": [-28, 12, 24], "radii": [26, 17, 11], "seed": 1,'
        ' "prominence": 1.5}], "mass_effect": 0.5, "model": {"name": "volumetric", "sha256": "ab"},'
        ' "contrasts": ["t1"], "estimated_contrasts": [], "label_scheme": "msd"}'
    )
    settings = read_settings(tmp_path / "tumor.json")
    assert settings["tumors"] == [Tumor((-28, 12, 24), (26, 17, 11), 1, 1.5)]
    assert (settings["mass_effect"], settings["out_label_scheme"], settings["fill_missing"]) == (0.5, "msd", False)


@pytest.mark.parametrize(
    ("release", "centroid", "values"),
    [
        ("0.1", [36.11, 72.36, 44.5], [180, 221, 217, 207, 192, 202, 229, 206]),
        ("0.2", [36.34, 74.78, 47.54], [226, 207, 200, 230, 195, 209, 195, 191]),
    ],
)
def test_a_tumor_of_an_earlier_release_comes_out_as_it_did(small_t1, tmp_path, release, centroid, values):
    record = Path(__file__).with_name(f"tumor-of-release-{release}.json")
    assert main(["add", "--t1", str(small_t1), "--repeat", str(record), "--out", str(tmp_path)]) == 0
    labels, image = (read_volume(tmp_path / f"{name}.nii.gz").array for name in ("seg", "t1"))
    assert np.argwhere(labels == 3).mean(0) == pytest.approx(centroid, abs=0.01)
    assert image[labels == 3][:160:20].tolist() == pytest.approx(values, abs=2)
