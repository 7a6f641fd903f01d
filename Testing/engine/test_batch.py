import csv
import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import SimpleITK as sitk
from folders import contents

from TumorSynthLib import TumorSynthError
from TumorSynthLib.batch import Batch
from TumorSynthLib.cli import main
from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.cohorts.scan_files import ScanFiles
from TumorSynthLib.cohorts.tumor_table import read_tumor_table

COUNT = 6


def manifest(folder):
    return list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))


def key(folder):
    return list(csv.DictReader(folder.with_name(f"{folder.name}-key.csv").read_text().splitlines()))


def command(hosts, out, *more):
    return ["batch", str(hosts), "--out", str(out), "--count", str(COUNT), *more]


@pytest.fixture(scope="module")
def hosts(small_t1, tmp_path_factory):
    root = tmp_path_factory.mktemp("hosts")
    for name in ("=1+1", "b"):
        (root / name).mkdir()
        shutil.copy(small_t1, root / name)
    return root


@pytest.fixture(scope="module")
def finished(hosts, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    assert main(command(hosts, out, "--workers", "2")) == 0
    return out


def test_the_next_host_is_begun_early_and_none_is_prepared_twice(hosts, synthesizer, tmp_path, monkeypatch):
    load, loaded = ScanFiles.load, []
    monkeypatch.setattr(ScanFiles, "load", lambda files, *more: loaded.append(files.name) or load(files, *more))
    batch = Batch(hosts, tmp_path / "set", count=COUNT, radii=(8, 0, 0), mass_effect=0, synthesizer=synthesizer)
    assert [outcome.host for outcome in batch.run(workers=1)] == ["=1+1", "=1+1", "b", "=1+1", "b", "b"]
    assert loaded == ["=1+1", "b"]


def test_the_brats_layout_reads_back_and_its_key_names_each_host_as_text(finished):
    cases = find_scans(finished)
    assert [(case.contrasts, case.scheme) for case in cases] == [(["t1"], "brats2023")] * COUNT
    rows = manifest(finished)
    assert [row["host"] for row in rows] == ["host-0001", "host-0002"] * 3
    assert [row["host_name"] for row in key(finished)] == ["'=1+1", "b"]
    assert len({row["whole_ml"] for row in rows}) == COUNT
    assert np.count_nonzero(cases[0].read("labels").array) * 8 / 1000 == pytest.approx(float(rows[0]["whole_ml"]))
    assert (finished / "contact-sheet.png").exists()


@pytest.mark.prepares_anew
def test_a_case_depends_on_neither_workers_nor_count(hosts, finished, tmp_path):
    for count in (1, COUNT):
        assert len(list(Batch(hosts, tmp_path, count=count).run(workers=1))) == (1 if count == 1 else COUNT - 1)
    assert contents(tmp_path) == contents(finished)


def test_after_a_kill_cases_are_whole_and_the_same_command_finishes(hosts, finished, tmp_path):
    with subprocess.Popen([sys.executable, "-m", "TumorSynthLib", *command(hosts, tmp_path)]) as process:
        while not list(tmp_path.glob("Synthetic-*")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    written = list(tmp_path.glob("Synthetic-*"))
    assert 0 < len(written) < COUNT
    assert all(contents(case) == contents(finished / case.name) for case in written)
    assert main(command(hosts, tmp_path)) == 0
    assert contents(tmp_path) == contents(finished)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.slow
def test_a_disk_that_refuses_stops_the_run_and_the_same_command_finishes(hosts, finished, tmp_path):
    code = (
        "import resource, sys; from TumorSynthLib.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); sys.exit(main(sys.argv[1:]))"
    )
    process = subprocess.run(
        [sys.executable, "-B", "-c", code, *command(hosts, tmp_path)], capture_output=True, text=True
    )
    assert process.returncode == 1
    assert process.stderr.startswith("error: Cannot write")
    assert not list(tmp_path.glob("Synthetic-*"))
    assert main(command(hosts, tmp_path)) == 0
    assert contents(tmp_path) == contents(finished)


def test_an_unreadable_host_is_reported_and_the_others_go_on(hosts, tmp_path, capsys):
    shutil.copytree(hosts, tmp_path / "hosts")
    (tmp_path / "hosts/b/t1.nii.gz").write_text("broken")
    assert main(command(tmp_path / "hosts", tmp_path / "hosts/out")) == 1
    first, last = capsys.readouterr().err.splitlines()
    assert first.startswith("b: Cannot read")
    assert "3 of 6 cases failed" in last
    assert len(manifest(tmp_path / "hosts/out")) == 3
    assert len(find_scans(tmp_path / "hosts")) == 2


def test_other_settings_or_other_files_in_the_output_are_refused(hosts, finished):
    with pytest.raises(TumorSynthError, match=r"other settings \(seed\)"):
        Batch(hosts, finished, count=COUNT, seed=1)
    with pytest.raises(TumorSynthError, match="not an empty folder"):
        Batch(hosts, hosts, count=COUNT)


def test_the_nnunet_layout_has_four_channels_on_one_grid(template_scan, tmp_path):
    list(Batch(template_scan, tmp_path, count=2, layout="nnunet", fill_missing=True).run())
    description = json.loads((tmp_path / "dataset.json").read_text())
    assert (description["numTraining"], list(description["labels"].values())) == (2, [0, [1, 2, 3], [1, 3], 3])
    images = [sitk.ReadImage(path) for path in tmp_path.glob("*Tr/*")]
    assert len(images) == 10
    assert len({(image.GetSize(), image.GetOrigin(), image.GetDirection()) for image in images}) == 1
    assert [(scan.scheme, len(scan.contrasts)) for scan in find_scans(tmp_path)] == [("brats2023", 4)] * 2


@pytest.mark.slow
def test_dask_gives_the_same_set_though_a_worker_is_killed(hosts, finished, tmp_path):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        outcomes = Batch(hosts, tmp_path, count=COUNT).run(scheduler=cluster.scheduler_address)
        first = next(outcomes)
        cluster.workers[0].process.process._process.kill()
        assert [outcome.error for outcome in (first, *outcomes)] == [None] * COUNT
    assert contents(tmp_path) == contents(finished)


def test_a_table_sets_each_cases_host_and_foci(hosts, tmp_path):
    (tmp_path / "t.csv").write_text("case,host,r,a,s,outer,core,necrosis\nx,b,-25,10,20,10,5,0\nx,,25,10,20,10,0,0\n")
    assert main(["batch", str(hosts), "--out", str(tmp_path / "out"), "--tumors", str(tmp_path / "t.csv")]) == 0
    (row,) = manifest(tmp_path / "out")
    assert (row["host"], row["foci"], float(row["whole_ml"])) == ("host-0002", "2", pytest.approx(8.38, rel=0.01))
    assert row["name"] == "x"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffR;A;S;Outer (mm);Core (mm);Necrosis (mm);Seed\r\n-25,5;10;20;12;6;0;3\r\n;;;;;;\r\n",
        'My tumors,,\n\nseed, r, a, s, outer, core, necrosis, note\n3.0,"-25,5", 10, 20, 12, 6, 0, big\n',
        "r\ta\ts\touter\tcore\tnecrosis\tseed\n\N{MINUS SIGN}25.5\t10\t20\t12 mm\t6\t0\t3",
    ],
)
def test_a_table_reads_the_same_however_a_spreadsheet_saved_it(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    (case,) = read_tumor_table(tmp_path / "t.csv", 0)
    assert [(t.center, t.radii, t.seed) for t in case.tumors] == [((-25.5, 10, 20), (12, 6, 0), 3)]


@pytest.mark.parametrize(
    ("row", "cause"), [("1,2,3,9,x,1", "'x'"), ("1,2,3,5,9,1", "order"), ("1,5,2,3,9,5,1", "more values")]
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, cause):
    (tmp_path / "t.csv").write_text(f"r,a,s,outer,core,necrosis\n\n{row}\n")
    with pytest.raises(TumorSynthError, match=f"line 3: .*{cause}"):
        read_tumor_table(tmp_path / "t.csv", 0)
