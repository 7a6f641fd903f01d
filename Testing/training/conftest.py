import shutil

import numpy as np
import pytest

from TumorSynthLib import Scan, Volume
from TumorSynthLib.batch import Batch
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthTraining.__main__ import main


@pytest.fixture(scope="session")
def run():
    """Runs a command of `python -m TumorSynthTraining`, and returns its exit status."""
    return lambda *words: main([str(word) for word in words])


@pytest.fixture(scope="session")
def patients(template, tmp_path_factory):
    """Three made-up patients with images, and one with labels only. Their brain is small, which is quicker."""
    smaller = Volume(template.array, np.diag([0.8, 0.8, 0.8, 1]) @ template.affine)
    grid = smaller.grid.isotropic()
    scan = Scan({"t1": Volume(resample_volume(smaller, grid).round().byte().numpy(), grid.affine)})
    root = tmp_path_factory.mktemp("patients")
    rows = [f"{side * 27},{front},18,16,11,7,1.5" for side in (-1, 1) for front in (-28, 4)]
    (root / "t.csv").write_text("\n".join(["r,a,s,outer,core,necrosis,prominence", *rows]))
    list(Batch(scan, root / "set", tumors=root / "t.csv", fill_missing=True, mass_effect=0).run())
    for path in root.glob("set/*3/*-t*"):
        path.unlink()
    return root / "set"


@pytest.fixture(scope="session")
def cache(run, patients, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert run("prepare", patients, "--out", folder) == 0
    return folder


@pytest.fixture(scope="session")
def others(patients, tmp_path_factory):
    """Two made-up patients under names that the cache does not have, in a folder whose name is markup."""
    root = tmp_path_factory.mktemp("others") / "[x]$_$"
    for number in range(2):
        (root / f"other{number}").mkdir(parents=True)
        for path in patients.glob(f"*{number}/*.nii.gz"):
            shutil.copy(path, root / f"other{number}/other{number}-{path.name.split('-')[-1]}")
    return root
