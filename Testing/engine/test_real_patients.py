"""Sets of real and synthetic cases, for nnU-Net."""

import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from TumorSynthLib import Scan, Tumor, TumorSynthError, Volume
from TumorSynthLib.batch import Batch
from TumorSynthLib.cli import main
from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.cohorts.folds import Member, folds
from TumorSynthLib.dataset import TumorDataset
from TumorSynthLib.files.nifti import write_volume
from TumorSynthLib.files.volumes import read_volume

CHANNELS = ("t1", "t1c", "t2", "flair")
# As nnU-Net's own converter writes BraTS.
DESCRIPTION = {
    "channel_names": {"0": "T1", "1": "T1ce", "2": "T2", "3": "Flair"},
    "labels": {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": [3]},
    "regions_class_order": [1, 2, 3],
}


@pytest.fixture(scope="module")
def root(synthesizer, small_template, tmp_path_factory):
    """Two patients in nnU-Net's layout, and a healthy host with a scalp."""
    root, scan = tmp_path_factory.mktemp("real"), synthesizer.fill_missing(Scan({"t1": small_template}))
    for folder in ("patients/imagesTr", "patients/labelsTr", "hosts/ann"):
        (root / folder).mkdir(parents=True)
    (root / "patients/dataset.json").write_text(json.dumps(DESCRIPTION))
    for name, side in (("bob", -28), ("cy", 28)):
        result = synthesizer.add(scan, Tumor((side, 10, 22), (18, 12, 7)), mass_effect=0)
        for number, contrast in enumerate(CHANNELS):
            write_volume(result.volumes[contrast], root / f"patients/imagesTr/{name}_{number:04d}.nii.gz", "")
        write_volume(
            Volume(result.label_map("msd"), result.labels.affine), root / f"patients/labelsTr/{name}.nii.gz", ""
        )
    head = small_template.array.copy()
    head[:3, 40:60, 30:50] = 200
    write_volume(Volume(head, small_template.affine), root / "hosts/ann/t1.nii.gz", "")
    write_volume(
        Volume((small_template.array > 0).view(np.uint8), small_template.affine),
        root / "hosts/ann/brain_mask.nii.gz",
        "",
    )
    options = ["--count", "2", "--volume", "5", "9", "--fill-missing", "--truth", "--real", str(root / "patients")]
    assert main(["batch", str(root / "hosts"), "--out", str(root / "Dataset501_Both"), *options]) == 0
    return root


def test_the_set_follows_the_patients_dataset_json_and_keeps_their_voxels(root):
    out = root / "Dataset501_Both"
    description = json.loads((out / "dataset.json").read_text())
    assert list(description["channel_names"].values()) == ["T1", "T1c", "T2", "FLAIR"]
    assert description["labels"] == DESCRIPTION["labels"] | {"enhancing tumor": 3}
    assert (description["regions_class_order"], description["numTraining"]) == ([1, 2, 3], 4)
    for ours, theirs in (("imagesTr/Real-00001_0003", "imagesTr/cy_0003"), ("labelsTr/Real-00000", "labelsTr/bob")):
        ours, theirs = read_volume(out / f"{ours}.nii.gz"), read_volume(root / f"patients/{theirs}.nii.gz")
        assert np.array_equal(ours.array, theirs.array)
    record = json.loads((out / "records/Synthetic-00000.json").read_text())
    core_ml = (read_volume(out / "labelsTr/Synthetic-00000.nii.gz").array > 1).sum() * 8 / 1000
    assert core_ml == pytest.approx(record["volumes_ml"]["core"])
    assert [scan.scheme for scan in find_scans(out)] == ["msd"] * 4


def test_no_channel_has_a_skull_and_no_file_a_name(root):
    out = root / "Dataset501_Both"
    images = [
        read_volume(path).array
        for path in [*out.glob("imagesTr/Synthetic-00000_*"), out / "truth/Synthetic-00000/t1.nii.gz"]
    ]
    assert [image[:3].any() for image in images] == [False] * 5
    rows = list(csv.DictReader((out / "manifest.csv").read_text().splitlines()))
    assert [(row["synthetic"], row["patient"][-1]) for row in rows] == [("1", "1"), ("1", "1"), ("0", "2"), ("0", "3")]
    assert not any(b"bob" in path.read_bytes() for path in (*out.rglob("*.json"), out / "manifest.csv"))


def test_only_real_patients_validate(root):
    splits = json.loads((root / "Dataset501_Both/splits_final.json").read_text())
    assert [split["val"] for split in splits] == [["Real-00000"], ["Real-00001"]] * 2 + [["Real-00000"]]
    assert splits[0]["train"] == ["Synthetic-00000", "Synthetic-00001", "Real-00001"]


@given(st.lists(st.tuples(st.integers(0, 8), st.booleans()), min_size=1, max_size=30))
def test_no_fold_has_a_person_on_both_sides(cases):
    members = {str(n): Member(str(n), str(patient), synthetic) for n, (patient, synthetic) in enumerate(cases)}
    splits, real = folds(list(members.values())), {name for name, each in members.items() if not each.synthetic}
    assert len(splits) == (5 if len({patient for patient, _ in cases}) > 1 else 0)
    for split in splits:
        train, val = ({members[name].patient for name in split[side]} for side in ("train", "val"))
        assert train and val and not train & val
    assert not splits or {name for split in splits for name in split["val"]} == (real or set(members))


def test_a_patient_who_is_also_a_host_under_another_name_is_one_person(root, synthesizer, tmp_path):
    (tmp_path / "hosts/copy").mkdir(parents=True)
    shutil.copy(root / "patients/imagesTr/cy_0000.nii.gz", tmp_path / "hosts/copy/t1.nii.gz")
    options = {"count": 1, "real": root / "patients", "synthesizer": synthesizer}
    key = Batch(tmp_path / "hosts", tmp_path / "out", fill_missing=True, **options).key
    assert [alias.patient == key.aliases["copy"].patient for alias in key.real] == [False, True]
    with pytest.raises(TumorSynthError, match="have a T1c, which the host copy lacks"):
        Batch(tmp_path / "hosts", tmp_path / "out", **options)
    with pytest.raises(TumorSynthError, match="copy has no label map"):
        Batch(tmp_path / "hosts", tmp_path / "out", **options | {"real": tmp_path / "hosts"})


def test_a_set_does_not_go_on_without_its_patients(root, synthesizer):
    options = {"volume": (5, 9), "fill_missing": True, "truth": True, "synthesizer": synthesizer, "count": 2}
    assert Batch(root / "hosts", root / "Dataset501_Both", real=root / "patients", **options).pending() == []
    with pytest.raises(TumorSynthError, match="other settings"):
        Batch(root / "hosts", root / "Dataset501_Both", layout="nnunet", out_label_scheme="msd", **options)


def test_a_dataset_gives_patients_and_truth_in_the_same_form(root):
    dataset = TumorDataset(root / "hosts", real=root / "patients", fill_missing=True)
    assert len(dataset) == 3
    assert np.array_equal(dataset[1]["label"][0], read_volume(root / "patients/labelsTr/bob.nii.gz").array)
    assert np.array_equal(dataset[-1]["image"][0], read_volume(root / "patients/imagesTr/cy_0000.nii.gz").array)
    item = TumorDataset(root / "hosts", truth=True, radii=(12, 0, 0))[0]
    assert (item["added"] == (item["label"] > 0)).all()
    still = (item["painted"][0] == 0) & (item["displacement"] == 0).all(0)
    assert 0.8 < still.float().mean() < 1
    assert (item["image"] == item["healthy"])[:, still].all()


def test_nnunet_checks_and_preprocesses_both_sets_of_the_recipe_and_trains_on_one_after_the_other(root, tmp_path):
    pytest.importorskip("nnunetv2")
    shutil.copytree(root / "Dataset501_Both", tmp_path / "raw/Dataset501_First")
    options = ["--count", "1", "--seed", "1", "--fill-missing", "--real", str(root / "patients")]
    assert main(["batch", str(root / "hosts"), "--out", str(tmp_path / "raw/Dataset502_Second"), *options]) == 0
    folders = {f"nnUNet_{name}": str(tmp_path / name) for name in ("raw", "preprocessed", "results")}
    code = """
import sys, torch
from importlib.metadata import entry_points
from nnunetv2.run.run_training import get_trainer_from_args, maybe_load_checkpoint
for line in (
    "nnUNetv2_plan_and_preprocess -d 501 502 --verify_dataset_integrity --no_pp -npfp 1",
    "nnUNetv2_move_plans_between_datasets -s 502 -t 501 -sp nnUNetPlans -tp nnUNetPlans",
    "nnUNetv2_preprocess -d 501 502 -c 2d -np 1",
):
    sys.argv = line.split()
    entry_points(group="console_scripts")[sys.argv[0]].load()()
for dataset, start in (("501", None), ("502", "501.pth")):
    trainer = get_trainer_from_args(dataset, "2d", 1, device=torch.device("cpu"))
    trainer.configuration_manager.configuration["batch_size"] = 2
    maybe_load_checkpoint(trainer, False, False, start)
    trainer.on_train_start()
    assert start is None or torch.equal(next(trainer.network.parameters()), learned)
    losses = [float(trainer.train_step(next(trainer.dataloader_train))["loss"]) for _ in range(2)]
    assert torch.tensor(losses).isfinite().all() and trainer.label_manager.has_regions
    learned = next(trainer.network.parameters())
    trainer.save_checkpoint(f"{dataset}.pth")
    print("validates on", trainer.do_split()[1])
"""
    environment = os.environ | folders | {"nnUNet_n_proc_DA": "0"}
    command = [sys.executable, "-c", code]
    process = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("validates on ['Real-00001']") == 2
