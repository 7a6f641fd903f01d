import json
import shutil
import subprocess
import sys
import zipfile

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from folders import contents
from PIL import Image

from TumorSynthLib import Scan, TumorSynthError
from TumorSynthLib.cli import main
from TumorSynthLib.files.volumes import read_volume
from TumorSynthLib.models.catalog import shipped_models

CIRCLES = ["--center", "-25", "10", "20", "--radii", "14", "9", "5"]


def run(*words):
    return main([str(word) for word in words])


def test_the_demo_writes_four_contrasts_and_marks_the_estimated_ones(tmp_path):
    assert run("demo", "--out", tmp_path) == 0
    names = {
        "flair.nii.gz",
        "t1.nii.gz",
        "t1c.nii.gz",
        "t2.nii.gz",
        "seg.nii.gz",
        "tumor.json",
        "preview.png",
    }
    assert set(contents(tmp_path)) == names
    notes = {name: nibabel.load(tmp_path / f"{name}.nii.gz").header["descrip"].item() for name in ("t1", "t2", "seg")}
    assert all(b"Synthetic" in note for note in notes.values())
    assert [name for name, note in notes.items() if b"estimated" in note] == ["t2"]
    assert np.asarray(Image.open(tmp_path / "preview.png")).std() > 20


def test_help_imports_no_torch():
    code = "import sys, TumorSynthLib.cli, TumorSynthTraining.__main__; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("how", [CIRCLES, ["--fill-missing", "--mass-effect", "0.5"]], ids=["circles", "random"])
def test_tumor_json_makes_the_same_files_again(small_t1, tmp_path, how):
    assert run("add", "--t1", small_t1, "--out", tmp_path / "a", "--seed", 7, *how) == 0
    assert run("add", "--t1", small_t1, "--out", tmp_path / "b", "--repeat", tmp_path / "a/tumor.json") == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_a_label_map_is_painted_and_written_in_the_named_scheme(small_t1, tmp_path):
    run("add", "--t1", small_t1, "--out", tmp_path / "a", *CIRCLES)
    options = [
        "--labels",
        tmp_path / "a/seg.nii.gz",
        "--out-label-scheme",
        "brats2021",
        "--save-displacement",
    ]
    assert run("add", "--t1", small_t1, "--out", tmp_path / "b", *options) == 0
    first, second = (read_volume(tmp_path / name / "seg.nii.gz").array for name in "ab")
    assert np.array_equal(np.where(first == 3, 4, first), second)
    # ITK turns a NIfTI displacement from RAS into its own LPS.
    field = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "b/displacement.nii.gz")).transpose(2, 1, 0, 3)
    stored = nibabel.load(tmp_path / "b/displacement.nii.gz").get_fdata()[:, :, :, 0]
    assert np.abs(stored).max() > 0.5
    np.testing.assert_allclose(field * [-1, -1, 1], stored)


def test_a_growth_series_is_a_folder_per_step(small_t1, tmp_path):
    assert run("grow", "--t1", small_t1, "--out", tmp_path / "series", "--steps", 2, *CIRCLES) == 0
    records = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("series/*/tumor.json"))]
    assert [record["volumes_ml"]["whole"] for record in records] == pytest.approx([1.44, 11.5], rel=0.02)


def test_no_text_of_the_source_reaches_the_output(small_t1, tmp_path):
    image = nibabel.load(small_t1)
    for field in ("descrip", "aux_file", "db_name", "intent_name"):
        image.header[field] = b"PRIVATE"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"PRIVATE"))
    image.to_filename(tmp_path / "PRIVATE.nii")
    run("add", "--t1", tmp_path / "PRIVATE.nii", "--out", tmp_path / "out", *CIRCLES)
    assert b"PRIVATE" not in nibabel.load(tmp_path / "out/t1.nii.gz").to_bytes()
    assert b"PRIVATE" not in (tmp_path / "out/tumor.json").read_bytes()


def test_existing_output_is_replaced_only_when_asked_and_then_wholly(small_t1, tmp_path, capsys):
    command = ["add", "--t1", small_t1, "--out", tmp_path, *CIRCLES]
    run(*command, "--save-displacement")
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    assert run(*command, "--seed", 1) == 1
    assert "exists" in capsys.readouterr().err
    assert contents(tmp_path) == before
    assert run(*command, "--seed", 1, "--overwrite") == 0
    assert set(before) - set(contents(tmp_path)) == {"displacement.nii.gz"}
    assert contents(tmp_path)["seg.nii.gz"] != before["seg.nii.gz"]


def test_an_input_is_never_replaced_even_when_asked_to_overwrite(small_t1, tmp_path, capsys):
    assert run("add", "--t1", small_t1, "--out", tmp_path, *CIRCLES) == 0
    before = contents(tmp_path)
    assert run("add", "--t1", tmp_path / "t1.nii.gz", "--out", tmp_path, "--overwrite", *CIRCLES, "--seed", 1) == 1
    assert "replace the input" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_overwriting_spares_every_file_that_is_not_ours_or_was_changed(small_t1, tmp_path, capsys):
    command = ["add", "--t1", small_t1, "--out", tmp_path, "--overwrite", *CIRCLES]
    assert run(*command) == 0
    shutil.copy(small_t1, tmp_path / "flair.nii.gz")
    assert run(*command, "--seed", 1) == 0
    assert (tmp_path / "flair.nii.gz").read_bytes() == small_t1.read_bytes()
    assert run(*command, "--fill-missing") == 1
    shutil.copy(small_t1, tmp_path / "seg.nii.gz")
    before = contents(tmp_path)
    assert run(*command) == 1 and contents(tmp_path) == before
    assert [
        "flair.nii.gz exists" in line or "seg.nii.gz exists" in line for line in capsys.readouterr().err.splitlines()
    ] == [True] * 2


def test_python_never_replaces_the_label_map_that_it_painted(synthesizer, small_t1, tmp_path):
    assert run("add", "--t1", small_t1, "--out", tmp_path, *CIRCLES) == 0
    for labels in (tmp_path / "seg.nii.gz", read_volume(tmp_path / "seg.nii.gz")):
        with pytest.raises(TumorSynthError, match="replace the input"):
            synthesizer.paint(Scan.load(t1=small_t1), labels).save(tmp_path, overwrite=True)


@pytest.fixture(scope="module")
def broken(small_t1, tmp_path_factory):
    folder = tmp_path_factory.mktemp("broken")
    (folder / "empty.nii.gz").touch()
    (folder / "cut.nii.gz").write_bytes(small_t1.read_bytes()[:50000])
    (folder / "text.nrrd").write_text("no image")
    model = shipped_models()["volumetric"]
    (folder / "cut.tsmodel").write_bytes(model.read_bytes()[:100000])
    with zipfile.ZipFile(model) as whole, zipfile.ZipFile(folder / "swapped.tsmodel", "w") as swapped:
        for name in whole.namelist():
            swapped.writestr(name, whole.read("fill.pt" if name == "paint.pt" else name))
    return folder


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--center 90 90 90 --radii 9 5 2", "outside the brain"),
        ("--center 1e30 0 0 --radii 9 5 2", "outside the brain"),
        ("--center nan 0 0 --radii 9 5 2", "finite"),
        ("--center -25 10 20 --radii 9 15 2", "order"),
        ("--center -25 10 20 --radii 9 5 -2", "negative"),
        ("--center -25 10 20 --radii 90 5 2", "too large"),
        ("--center -25 10 20", "together"),
        ("--mass-effect -1", "between 0 and 2"),
        ("--t2 missing.nii", "no such file"),
        ("--t2 empty.nii.gz", "Cannot read empty.nii.gz"),
        ("--t2 cut.nii.gz", "Cannot read cut.nii.gz"),
        ("--t2 text.nrrd", "Cannot read text.nrrd"),
        ("--model cut.tsmodel", "damaged"),
        ("--model swapped.tsmodel", "checksum"),
        ("--model other", "neither a file"),
        ("--device cuda:99", "not available"),
        ("--repeat text.nrrd", "Cannot read"),
    ],
)
def test_bad_input_gives_one_line_and_no_output(small_t1, broken, tmp_path, capfd, monkeypatch, options, cause):
    monkeypatch.chdir(broken)
    assert run("add", "--t1", small_t1, "--out", tmp_path / "new/out", *options.split()) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_a_tumor_too_large_for_a_small_brain_is_refused(small_template, tmp_path, capsys):
    nibabel.Nifti1Image(small_template.array, np.diag([0.65] * 3 + [1]) @ small_template.affine).to_filename(
        tmp_path / "a.nii"
    )
    assert run("add", "--t1", tmp_path / "a.nii", "--out", tmp_path, "--center", -18, 0, 15, "--radii", 45, 9, 2) == 1
    assert "too large for the brain" in capsys.readouterr().err
