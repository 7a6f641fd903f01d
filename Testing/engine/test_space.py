"""BraTS's space, and the truth of a synthetic case."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from TumorSynthLib import Scan, Tumor, Volume
from TumorSynthLib.cli import main
from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.files.nifti import write_volume
from TumorSynthLib.files.volumes import read_volume

TURN = np.eye(4)
TURN[:3] = np.c_[Rotation.from_euler("xyz", (18, -7, 10), degrees=True).as_matrix(), (20, -30, 15)]
CENTER = (TURN @ (-28, 10, 22, 1))[:3].round(1)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.fixture(scope="module")
def folder(small_template, tmp_path_factory):
    root = tmp_path_factory.mktemp("space")
    write_volume(Volume(small_template.array, TURN @ small_template.affine), root / "head.nii.gz", note="")
    circles = ["--center", *map(str, CENTER), "--radii", "22", "14", "8"]
    options = ["--space", "brats", "--truth", "--out", str(root / "case")]
    assert main(["add", "--t1", str(root / "head.nii.gz"), *circles, *options]) == 0
    return root / "case"


def test_a_turned_head_lies_as_the_patients_do(folder, data):
    ours, patients = read_volume(folder / "t1.nii.gz"), find_scans(data / "glioma")
    theirs = [patient.read("t1") for patient in patients]
    assert ours.grid.matches(theirs[0].grid)
    # The template is a third larger than a brain, so the two can agree no better than 0.87.
    assert dice(ours.array > 0, np.mean([each.array > 0 for each in theirs], 0) > 0.5) > 0.8
    centers = [ndimage.center_of_mass(each.array > 0) for each in (ours, *theirs)]
    assert np.abs(centers[0] - np.mean(centers[1:], 0)).max() < 4


def test_the_transform_takes_the_result_back_to_the_host_and_its_center(folder):
    host, transform = sitk.ReadImage(folder.parent / "head.nii.gz"), sitk.ReadTransform(folder / "to-host.tfm")
    twin = sitk.GetArrayFromImage(sitk.Resample(sitk.ReadImage(folder / "truth/t1.nii.gz"), host, transform))
    assert np.corrcoef(twin.ravel(), sitk.GetArrayFromImage(host).ravel())[0, 1] > 0.99
    record = json.loads((folder / "tumor.json").read_text())
    np.testing.assert_allclose((record["to_host"] @ np.r_[record["tumors"][0]["center"], 1])[:3], CENTER, atol=0.02)
    np.testing.assert_allclose(np.linalg.svd(np.array(record["to_host"])[:3, :3])[1], 1, atol=1e-6)


def test_outside_what_was_painted_a_result_is_its_displaced_twin(folder):
    result, labels = (read_volume(folder / name) for name in ("t1.nii.gz", "seg.nii.gz"))
    twin, painted, added, brain = (
        read_volume(folder / f"truth/{name}.nii.gz").array for name in ("t1", "painted", "added", "brain_mask")
    )
    assert np.array_equal(added, labels.array > 0)
    assert painted[added > 0].all()
    assert not result.array[brain == 0].any()
    field = sitk.Cast(sitk.ReadImage(folder / "truth/displacement.nii.gz"), sitk.sitkVectorFloat64)
    moved = sitk.Resample(sitk.ReadImage(folder / "truth/t1.nii.gz"), sitk.DisplacementFieldTransform(field))
    moved = sitk.GetArrayFromImage(moved).T
    pushed = (painted == 0) & (np.abs(result.array - twin) > 15)
    assert pushed.sum() > 3000
    assert np.abs(result.array - moved)[pushed].mean() < 0.1 * np.abs(result.array - twin)[pushed].mean()


def test_a_repeat_finds_the_space_and_overwriting_removes_the_old_truth(folder):
    before = read_volume(folder / "seg.nii.gz").array
    assert [scan.contrasts for scan in find_scans(folder)] == [["t1"]]
    repeat = ["--repeat", str(folder / "tumor.json"), "--out", str(folder), "--overwrite"]
    assert main(["add", "--t1", str(folder.parent / "head.nii.gz"), *repeat]) == 0
    assert np.array_equal(read_volume(folder / "seg.nii.gz").array, before)
    assert not (folder / "truth").exists()


def test_a_brats_patient_keeps_every_voxel(synthesizer, data):
    files = find_scans(data / "glioma")[0]
    scan = Scan({"t1": files.read("t1")}, labels=files.read_labels(None))
    moved = synthesizer.in_space(scan, "brats")
    assert np.array_equal(moved.volumes["t1"].array, scan.volumes["t1"].array)
    assert np.array_equal(moved.labels.array, scan.labels.array)
    assert moved.from_host(Tumor((-90, 100, 80), (9, 5, 2))).center == (-90, 100, 80)
