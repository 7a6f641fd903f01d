"""A data set is never mixed from two plans, and names nobody."""

import csv
import json
import os
import shutil
import sys

import pytest
from folders import contents

from TumorSynthLib import TumorSynthError, Volume
from TumorSynthLib.batch import Batch
from TumorSynthLib.cohorts.tumor_table import read_tumor_table
from TumorSynthLib.files.nifti import write_volume

COLUMNS, LEFT, RIGHT = "r,a,s,outer,core,necrosis", "-25,10,20,5,3,0", "25,10,20,5,0,0"


@pytest.fixture
def make(small_t1, tmp_path):
    """Sets up hosts, and gives a function from a table's text, or options, to a batch."""

    def hosts(*names):
        for name in names:
            (tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(small_t1, tmp_path / "scans" / name)

        def batch(table=None, **options):
            if table:
                (tmp_path / "t.csv").write_text(table)
            return Batch(tmp_path / "scans", tmp_path / "out", tumors=table and tmp_path / "t.csv", **options)

        return batch

    return hosts


def errors(batch):
    return [outcome.error for outcome in batch.run(workers=1)]


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_no_name_of_a_folder_or_file_reaches_the_set(make, tmp_path):
    batch = make("Doe_John/visit1/t1.nii.gz", "Doe_John/visit2/t1.nii.gz", "Roe_Jane_t1.nii.gz")
    assert errors(batch(f"host,{COLUMNS}\nDoe_John/visit1,{LEFT}\nvisit2,{LEFT}\n")) == [None, None]
    assert not [name for name, content in contents(tmp_path / "out").items() if b"oe_J" in content + name.encode()]
    assert [(row["host"], row["patient"]) for row in rows(tmp_path / "out/manifest.csv")] == [
        ("host-0001", "patient-0001"),
        ("host-0002", "patient-0001"),
    ]
    assert [row["patient_name"] for row in rows(tmp_path / "out-key.csv")] == ["Doe_John", "Doe_John", "Roe_Jane"]


def test_the_key_of_another_set_is_not_replaced(make, tmp_path):
    (tmp_path / "out-key.csv").write_text("host,patient\n")
    with pytest.raises(TumorSynthError, match="not the key to these scans"):
        make("a/t1.nii.gz")(count=1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any bytes")
def test_a_folder_name_in_another_encoding_is_no_obstacle(make, tmp_path):
    assert errors(make(os.fsdecode(b"M\xfcller/t1.nii.gz"))(f"{COLUMNS}\n{LEFT}\n")) == [None]
    assert rows(tmp_path / "out-key.csv")[0]["host_name"].endswith("ller")


def test_a_set_goes_on_only_with_its_own_scheme_scans_and_rows(make, small_template, tmp_path):
    batch, first = make("a/t1.nii.gz"), f"{COLUMNS}\n{LEFT}\n"
    assert errors(batch(first)) == [None]
    with pytest.raises(TumorSynthError, match="label_scheme"):
        batch(first, label_scheme="msd")
    with pytest.raises(TumorSynthError, match=r"other tumors than .*line 2"):
        batch(f"{COLUMNS}\n{RIGHT}\n{LEFT}\n")
    write_volume(Volume(small_template.array[::-1], small_template.affine), tmp_path / "scans/a/t1.nii.gz")
    with pytest.raises(TumorSynthError, match="other scans than those of a"):
        batch(first)


def test_a_mended_row_or_host_lets_the_set_finish(make, small_t1, tmp_path):
    batch = make("a/t1.nii.gz", "b/t1.nii.gz")
    (tmp_path / "scans/b/t1.nii.gz").write_text("broken")
    table = f"case,host,{COLUMNS}\nx,a,{LEFT}\ny,a,{LEFT}\ny,a,{{}}\nz,b,{LEFT}\n"
    done, outside, unreadable = errors(batch(table.format("200,0,0,5,0,0")))
    assert done is None and "t.csv, line 4: The center (200" in outside and "Cannot read" in unreadable
    shutil.copy(small_t1, tmp_path / "scans/b")
    assert errors(batch(table.format(RIGHT))) == [None, None]
    assert [(row["name"], row["foci"]) for row in rows(tmp_path / "out/manifest.csv")] == [
        ("x", "1"),
        ("y", "2"),
        ("z", "1"),
    ]


def test_a_second_batch_is_refused_while_the_first_runs_and_after_it(make):
    batch = make("a/t1.nii.gz")
    first, same, other = (batch(f"{COLUMNS}\n{LEFT}\n", mass_effect=strength) for strength in (1, 1, 0))
    running = first.run(workers=1)
    next(running)
    with pytest.raises(TumorSynthError, match="Another run is writing"):
        errors(same)
    running.close()
    assert errors(same) == []
    with pytest.raises(TumorSynthError, match="mass_effect"):
        errors(other)


def test_a_table_names_a_bids_subject_and_sets_each_cases_mass_effect(make, tmp_path):
    batch = make("sub-01/anat/sub-01_T1w.nii.gz", "sub-02/ses-a/anat/sub-02_ses-a_T1w.nii.gz")
    assert errors(batch(f"Subject,Mass effect,{COLUMNS}\nsub-02,0,{LEFT}\nsub-01,0.5,{LEFT}\n")) == [None, None]
    records = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("out/*/tumor.json"))]
    assert [(record["host"], record["mass_effect"]) for record in records] == [("host-0002", 0), ("host-0001", 0.5)]


def test_a_host_that_a_table_leaves_open_is_refused(make):
    with pytest.raises(TumorSynthError, match=r"line 2: The host a can be a/visit1 or a/visit2"):
        make("a/visit1/t1.nii.gz", "a/visit2/t1.nii.gz")(f"host,{COLUMNS}\na,{LEFT}\n")


def test_a_case_in_two_spellings_is_one(tmp_path):
    (tmp_path / "t.csv").write_text(f"case,{COLUMNS}\nzo\u00eb,{LEFT}\nZoe\u0308 ,{RIGHT}\n", "utf-8")
    assert [(case.name, len(case.tumors)) for case in read_tumor_table(tmp_path / "t.csv", 0)] == [("zo\u00eb", 2)]


@pytest.mark.parametrize(("cells", "column"), [(",", "case"), ("y,", "host")])
def test_merged_cells_are_refused_by_their_line(tmp_path, cells, column):
    (tmp_path / "t.csv").write_text(f"case,host,{COLUMNS}\nx,a,{LEFT}\n{cells},{RIGHT}\n")
    with pytest.raises(TumorSynthError, match=f"line 3: The {column} is empty.*merged"):
        read_tumor_table(tmp_path / "t.csv", 0)
