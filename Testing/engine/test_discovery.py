import json

import nibabel
import numpy as np
import pytest
from folders import tree

from TumorSynthLib import TumorSynthError
from TumorSynthLib.cohorts.discovery import find_scans

ALL = ["flair", "t1", "t1c", "t2"]
BRATS_2015 = [
    f"pat1/VSD.Brain.XX.O.{n}.{i}/VSD.Brain.XX.O.{n}.{i}.mha"
    for i, n in enumerate(["MR_Flair", "MR_T1", "MR_T1c", "MR_T2", "OT"])
]


@pytest.mark.parametrize(
    ("names", "name", "scheme"),
    [
        (BRATS_2015, "pat1", "brats2015"),
        (
            [f"HGG/B18_1/B18_1_{n}.nii.gz" for n in ("flair", "t1", "t1ce", "t2", "seg")],
            "HGG/B18_1",
            "brats2021",
        ),
        ([f"c/c-{n}.nii.gz" for n in ("t2f", "t1n", "t1c", "t2w", "seg")], "c", "brats2023"),
        ([f"c/{n}.nii" for n in ("FLAIR", "T1", "t1ce", "t2", "gt", "._t1")], "c", "brats2021"),
        ([f"c/{n}.nrrd" for n in ("flair", "t1", "t1_post", "t2", "tumor_seg")], "c", None),
    ],
)
def test_each_layout_gives_one_scan_and_its_scheme(tmp_path, names, name, scheme):
    (scan,) = find_scans(tree(tmp_path, names))
    assert (scan.name, scan.contrasts, scan.scheme, len(scan.paths["labels"])) == (name, ALL, scheme, 1)


def test_a_scheme_that_names_do_not_tell_is_never_guessed(tmp_path):
    tree(tmp_path, ["c/t1.nii"])
    nibabel.Nifti1Image(np.ones((2, 2, 2), np.uint8), np.eye(4)).to_filename(tmp_path / "c/seg.nii")
    (scan,) = find_scans(tmp_path)
    with pytest.raises(TumorSynthError, match="do not tell its label scheme"):
        scan.load()


def test_bids_sessions_are_scans_of_one_patient(tmp_path):
    names = [
        f"sub-01/ses-{s}/anat/sub-01_ses-{s}_{n}.nii.gz" for s in "ab" for n in ("T1w", "acq-x_FLAIR", "ce-gd_T1w")
    ]
    others = ["dataset_description.json", "derivatives/x/sub-01_T1w.nii.gz", "sub-01/func/sub-01_bold.nii.gz"]
    scans = find_scans(tree(tmp_path, names + others))
    assert [(scan.patient, scan.contrasts) for scan in scans] == [("sub-01", ["flair", "t1", "t1c"])] * 2


def test_a_subjects_folder_is_one_scan_but_a_flat_folder_is_many(tmp_path):
    scans = find_scans(tree(tmp_path, ["c/5_t1.nii", "c/6_t2.nii", "a_t1.nii", "b_t2.nii"]))
    assert [scan.contrasts for scan in scans] == [["t1"], ["t2"], ["t1", "t2"]]


def test_two_files_for_one_contrast_are_refused(tmp_path):
    with pytest.raises(TumorSynthError, match="more than one t1"):
        find_scans(tree(tmp_path, ["c/t1.nii", "c/t1.nii.gz"]))[0].load()


def test_the_decathlon_layout_takes_each_contrast_from_the_fourth_axis(tmp_path):
    tree(tmp_path, ["imagesTr/B_001.nii.gz", "labelsTr/B_001.nii.gz"])
    nibabel.Nifti1Image(np.ones((2, 2, 2, 1)) * np.arange(4), np.eye(4)).to_filename(tmp_path / "imagesTr/B_001.nii.gz")
    labels = {"0": "background", "1": "edema", "2": "non-enhancing tumor", "3": "enhancing tumour"}
    modality = {"0": "FLAIR", "1": "T1w", "2": "t1gd", "3": "T2w"}
    (tmp_path / "dataset.json").write_text(json.dumps({"modality": modality, "labels": labels}))
    (scan,) = find_scans(tmp_path)
    assert (scan.scheme, [scan.read(contrast).array.max() for contrast in ALL]) == ("msd", [0, 1, 2, 3])


def test_nnunet_regions_tell_the_scheme(tmp_path):
    tree(tmp_path, ["imagesTr/a_0000.nii.gz", "imagesTr/a_0001.nii.gz", "labelsTr/a.nii.gz"])
    labels = {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": [3]}
    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "T2", "1": "T1ce"}, "labels": labels}))
    (scan,) = find_scans(tmp_path)
    assert (scan.scheme, scan.paths["t1c"][0].name) == ("msd", "a_0001.nii.gz")


def test_every_healthy_scan_is_found(data):
    folders = sorted(path.name for path in (data / "healthy").iterdir() if path.is_dir())
    scans = find_scans(data / "healthy")
    assert [scan.name.split("/")[0] for scan in scans] == folders
    assert [scan.read_labels(None) for scan in scans] == [None] * len(folders)
