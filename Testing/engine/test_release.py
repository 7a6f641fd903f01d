"""What release 0.3.0 wrote opens, repeats and resumes."""

import json
import os
import shutil
import zipfile

import numpy as np
import pytest

from TumorSynthLib import Synthesizer, TumorSynthError
from TumorSynthLib.cli import main
from TumorSynthLib.files.records import as_plain, read_record
from TumorSynthLib.files.tumor_record import TumorRecord
from TumorSynthLib.files.volumes import read_volume

CIRCLES = ["--center", -25, 10, 20, "--radii", 14, 9, 5]


def run(*words):
    return main([str(word) for word in words])


def assert_same_volumes(folder, wanted):
    paths = sorted(wanted.glob("*.nii.gz"))
    assert paths
    for path in paths:
        np.testing.assert_allclose(
            read_volume(folder / path.name).array, read_volume(path).array, atol=2 * ("seg" not in path.name)
        )


@pytest.fixture(scope="module")
def written(release, small_t1, tmp_path_factory):
    root = tmp_path_factory.mktemp("written")
    for name in ("anna", "ben"):
        (root / "scans" / name).mkdir(parents=True)
        shutil.copy(small_t1, root / "scans" / name)
    add = ["add", "--t1", small_t1]
    release.run(
        "TumorSynthLib.cli",
        [*add, "--seed", 5, "--mass-effect", 0.5, "--out-label-scheme", "msd", "--out", root / "volumetric"],
        [*add, *CIRCLES, "--model", "paper", "--fill-missing", "--one-slice", "--out", root / "paper"],
        [*add, "--labels", root / "paper/seg.nii.gz", "--seed", 3, "--out", root / "painted"],
        ["grow", "--t1", small_t1, *CIRCLES, "--steps", 2, "--out", root / "series"],
        *(["batch", root / "scans", "--count", count, "--out", root / f"set-{count}"] for count in (1, 2)),
    )
    return root


def test_every_record_is_read_whole(written):
    paths = list(written.rglob("tumor.json"))
    assert len(paths) == 8
    for path in paths:
        assert (
            json.loads(path.read_text()).items()
            <= json.loads(json.dumps(as_plain(read_record(path, TumorRecord)))).items()
        )


@pytest.mark.parametrize("model", ["volumetric", "paper"])
def test_a_result_is_repeated_by_its_model(release, written, small_t1, tmp_path, model):
    options = ["--repeat", written / model / "tumor.json", "--model", release.models / f"{model}.tsmodel"]
    assert run("add", "--t1", small_t1, *options, "--out", tmp_path) == 0
    assert_same_volumes(tmp_path, written / model)


def test_a_batch_is_finished_as_it_began(release, written, tmp_path, capsys):
    shutil.copytree(written / "set-1", tmp_path / "set")
    command = ["batch", written / "scans", "--count", 2, "--out", tmp_path / "set", "--model"]
    assert run(*command, "paper") == 1
    assert "use that model's file (with --model)" in capsys.readouterr().err
    assert run(*command, release.models / "volumetric.tsmodel") == 0
    assert_same_volumes(tmp_path / "set/Synthetic-00001", written / "set-2/Synthetic-00001")
    ours, theirs = (
        (folder / "manifest.csv").read_text().splitlines() for folder in (tmp_path / "set", written / "set-2")
    )
    assert [line.split(",")[:8] for line in ours] == [line.split(",") for line in theirs]


def test_a_model_from_before_the_release_is_refused_with_the_way_out(release, tmp_path):
    # The release exported earlier checkpoints at format 2, with `response` off.
    with zipfile.ZipFile(release.models / "volumetric.tsmodel") as old, zipfile.ZipFile(tmp_path / "a", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"response": true', b'"response": false'))
    for model in (release.models / "volumetric-0.2.tsmodel", tmp_path / "a"):
        with pytest.raises(TumorSynthError, match=r"install 0\.3\.0"):
            Synthesizer(model)


def test_a_result_can_be_overwritten_but_for_a_file_that_was_edited_later(written, small_t1, tmp_path):
    def overwrite(name, edited):
        shutil.copytree(written / "volumetric", tmp_path / name)
        for path in (tmp_path / name).glob(edited):
            os.utime(path, (0, path.stat().st_mtime + 600))
        return run("add", "--t1", small_t1, *CIRCLES, "--out", tmp_path / name, "--overwrite")

    assert (overwrite("a", "none"), overwrite("b", "seg.nii.gz")) == (0, 1)
