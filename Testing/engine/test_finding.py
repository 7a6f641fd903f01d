"""Names as people and scanners give them, and what is found by them."""

import shutil

import numpy as np
import pytest
from dicom import write_series
from folders import tree
from hypothesis import given
from hypothesis import strategies as st

from TumorSynthLib import TumorSynthError, Volume
from TumorSynthLib.cli import main
from TumorSynthLib.cohorts.discovery import find_scans, survey
from TumorSynthLib.domain.names import Named, contrast_named_by, role_of
from TumorSynthLib.files.nifti import write_volume


def found(root, names, **options):
    """Each scan's files, by name."""
    scans = survey(tree(root, names), **options).scans
    return {scan.name: {role: paths[0].name for role, paths in scan.paths.items()} for scan in scans}


@pytest.mark.parametrize(
    ("text", "contrast"),
    [
        ("t2_tirm_tra_dark-fluid", "flair"),
        ("FLAIR_T2", "flair"),
        ("T2*", None),
        ("t2_star", None),
        ("t2_swi", None),
        ("t2_gre", None),
        ("T1 pre gd", "t1"),
        ("T1 C-", "t1"),
        ("t1_flair", "t1"),
        ("t1_mprage_sag", "t1"),
        ("T1 C+", "t1c"),
        ("T1+C", "t1c"),
        ("post_t1", "t1c"),
        ("gd_t1", "t1c"),
        ("post-op_t1", "t1"),
        ("t1_map", None),
    ],
)
def test_a_name_means_the_same_for_a_file_and_a_series(text, contrast):
    named = role_of(text)
    assert (named and named.role) == contrast_named_by(text) == contrast


@given(st.from_regex(r"[A-Z][a-z]{2,6}[-_]?[0-9]{1,4}", fullmatch=True), st.sampled_from("-_ ."), st.booleans())
def test_any_persons_name_is_the_prefix_of_their_files(person, mark, upper):
    for word, role in {"t1": "t1", "t1ce": "t1c", "gd_t1": "t1c", "flair": "flair", "segm": "labels"}.items():
        assert role_of(person + mark + (word.upper() if upper else word)) == Named(role, person)


@pytest.mark.parametrize("name", ["p_segm", "label", "labels", "tumor_mask", "truth", "p_segmentation", "p_t1_seg"])
def test_a_patients_labels_are_known_by_their_usual_names(tmp_path, name):
    assert found(tmp_path, ["p/p_t1.nii", f"p/{name}.nii"]) == {"p": {"t1": "p_t1.nii", "labels": f"{name}.nii"}}


def test_upenn_keeps_its_labels_in_other_folders(tmp_path):
    first, second = "UPENN-GBM-00001_11", "UPENN-GBM-00001_21"
    names = [f"images_structural/{each}/{each}_{word}.nii.gz" for each in (first, second) for word in ("T1", "T1GD")]
    names += [f"automated_segm/{each}_automated_approx_segm.nii.gz" for each in (first, second)]
    scans = find_scans(tree(tmp_path, [*names, f"images_segm/{first}_segm.nii.gz"]))
    assert [[path.parent.name for path in scan.paths["labels"]] for scan in scans] == [
        ["images_segm"],
        ["automated_segm"],
    ]
    assert {(scan.patient, scan.scheme, *scan.contrasts) for scan in scans} == {
        ("UPENN-GBM-00001", "brats2021", "t1", "t1c")
    }


def test_ucsf_has_segmentations_that_are_no_tumor(tmp_path):
    words = ["T1", "T1_bias", "T1c", "SWI", "tumor_segmentation", "brain_segmentation", "brain_parenchyma_segmentation"]
    (files,) = found(tmp_path, [f"UCSF-PDGM-0004_nifti/UCSF-PDGM-0004_{word}.nii.gz" for word in words]).values()
    assert {role: name[15:-7] for role, name in files.items()} == {
        "t1": "T1", "t1c": "T1c", "labels": "tumor_segmentation", "brain_mask": "brain_segmentation"
    }  # fmt: skip


@pytest.mark.parametrize("folder", ["", "p/"])
def test_another_persons_labels_are_never_a_scans_own(tmp_path, folder):
    assert "labels" not in next(iter(found(tmp_path, [f"{folder}a_t1.nii", f"{folder}b_seg.nii"]).values()))


def test_in_a_flat_folder_each_scan_gets_its_own_labels(tmp_path):
    assert found(tmp_path, ["a1_t1.nii", "a1_gd_t1.nii", "a10_t1.nii", "a10_seg.nii", "b_seg.nii"]) == {
        "a1": {"t1": "a1_t1.nii", "t1c": "a1_gd_t1.nii"},
        "a10": {"t1": "a10_t1.nii", "labels": "a10_seg.nii"},
        "b": {"labels": "b_seg.nii"},
    }


@pytest.mark.parametrize("name", ["p/drawn.nii.gz", "p/mask.nii.gz", "p/other/seg.nii.gz", "p/rois/final.nii.gz"])
def test_a_file_that_could_be_labels_stops_its_host_until_it_is_named_or_excluded(
    small_t1, small_template, tmp_path, name
):
    tumor = np.zeros_like(small_template.array)
    tumor[32:38, 60:66, 44:50], tumor[34:36, 62:64, 46:48] = 2, 3
    tree(tmp_path, [name, "q/t1.nii"])
    shutil.copy(small_t1, tmp_path / "p")
    write_volume(Volume(tumor, small_template.affine), tmp_path / name)
    host, other = survey(tmp_path).hosts()
    other.check()
    with pytest.raises(TumorSynthError, match=r"could be the labels.*--tumor-labels.*--exclude"):
        host.load()
    pattern = [name.rpartition("/")[2]]
    survey(tmp_path, exclude=pattern).scans[0].check()
    assert np.array_equal(survey(tmp_path, tumor_labels=pattern).scans[0].read_labels("brats2023").array, tumor)


def test_an_atlas_of_the_whole_brain_stops_nothing(small_template, tmp_path):
    tree(tmp_path, ["p/t1.nii"])
    write_volume(Volume(small_template.array // 64, small_template.affine), tmp_path / "p/ref_labels.nii.gz")
    (scan,) = find_scans(tmp_path)
    assert scan.read_labels(None) is None


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["T1w", "rec-norm_T1w"], ["rec-norm_T1w"]),
        (["part-phase_T1w", "part-mag_T1w"], ["part-mag_T1w"]),
        (["acq-lowres_T1w", "acq-mprage_T1w"], ["acq-mprage_T1w"]),
        (["echo-10_T1w", "echo-2_T1w"], ["echo-2_T1w"]),
        (["run-1_T1w", "T2w"], ["run-1_T1w T2w"]),
        (["run-1_T1w", "run-2_T1w", "acq-x_T2w"], ["run-1_T1w acq-x_T2w", "run-2_T1w acq-x_T2w"]),
    ],
)
def test_bids_variants_give_one_file_for_each_contrast_of_each_run(tmp_path, names, chosen):
    scans = found(tmp_path, [f"sub-01/anat/sub-01_{name}.nii" for name in names])
    assert [" ".join(files[role][7:-4] for role in sorted(files)) for files in scans.values()] == chosen


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (["anna/visit1/t1", "anna/visit2/t1", "anna/2020-01-31/t1", "ben/visit1/t1"], 2),
        (["baseline/anna/t1", "followup/anna/t1"], 1),
        (["a/t1", "a/old_t1"], 1),
        (["anna_visit1_t1", "anna_visit2_t1", "ben_visit1_t1"], 2),
        (["sub-HC_01/anat/sub-HC_01_T1w", "sub-HC_02/anat/sub-HC_02_T1w"], 2),
        (["sub-HC_01_T1w", "sub-HC_02_T1w"], 2),
        (["site/p1/t1", "site/p2/t1", "site/a_t1", "site/b_t1"], 4),
    ],
)
def test_one_persons_scans_are_one_patient(tmp_path, names, people):
    scans = find_scans(tree(tmp_path, [f"{name}.nii" for name in names]))
    assert (len(scans), len({scan.patient for scan in scans})) == (len(names), people)


@pytest.mark.parametrize("suffix", ["", ".dcm", ".1234"])
def test_dicom_is_found_with_any_suffix_by_its_description(tmp_path, suffix):
    volume = Volume(np.arange(60, dtype=np.int16).reshape(3, 4, 5), np.diag([2, 2, 2, 1]))
    write_series(volume, tmp_path / "p/0007", suffix, description="T1 C+")
    write_series(volume, tmp_path / "p/0008", suffix, description="t2_swi_tra")
    seen = survey(tmp_path)
    assert (seen.scans[0].contrasts, [path.name for path in seen.left_out]) == (["t1c"], ["0008"])
    assert np.array_equal(seen.scans[0].read("t1c").array, volume.array)


def test_the_scans_command_shows_what_is_found_and_what_is_left_out(tmp_path, capsys):
    tree(tmp_path, ["a/t1ce.nii", "a/seg.nii", "a/dwi.nii", "b/t2.nii", "b/roi.nii", "c/t1.nii"])
    assert main(["scans", str(tmp_path), "--exclude", "c"]) == 0
    lines = [" ".join(line.replace("\\", "/").split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:3] == ["a (patient a)", "T1c: a/t1ce.nii", "tumor labels: a/seg.nii (brats2021)"]
    assert lines[5].startswith("stopped: roi.nii could be the labels")
    assert {"a/dwi.nii: its name tells none of the four contrasts", "c/t1.nii: excluded"} < set(lines)
    assert lines[-1] == "Scans: 2. Patients: 2. Stopped: 1. Left out: 3."
