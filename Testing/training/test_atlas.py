"""Deriving the atlas from labeled heads."""

import shutil

import numpy as np
import pytest
import torch

from TumorSynthLib import Scan
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.domain.regions import REGIONS
from TumorSynthLib.files.volumes import read_volume
from TumorSynthLib.models.atlas import Atlas
from TumorSynthLib.scans.regions.compartments import compartments_of
from TumorSynthTraining.atlas import MUSE_ROWS, derive_atlas, read_muse_groups

# MUSE's rows that join labels, cut down to the white matter and the largest gyri.
JOINED = {
    307: [116, 117, 170, 171],
    401: [36, 37, 55, 56, 57, 58],
    402: [59, 60],
    501: [95],
    502: [38, 39, 40, 41, 71, 72, 73],
    504: [81, 82, 142, 143, 182, 183, 190, 191],
    506: [83, 84, 128, 129, 134, 135],
    507: [85, 86, 168, 169, 176, 177],
    508: [87, 88, 122, 123, 132, 133, 154, 155],
}


@pytest.fixture
def table(tmp_path):
    rows = [[row, "name", *JOINED.get(row, [row]), ""] for chosen in MUSE_ROWS.values() for row in chosen]
    (tmp_path / "muse.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return tmp_path / "muse.csv"


def test_an_atlas_of_two_heads_finds_the_regions_of_a_third(data, table, tmp_path):
    for name in ("ixi012", "ixi335"):
        shutil.copytree(data / "healthy" / name, tmp_path / name)
    derived = derive_atlas(tmp_path, table)
    atlas = Atlas.from_bytes(derived.to_bytes())
    assert "2 healthy heads" in atlas.credit
    for name in ("tissue", "stiffness", "shares"):
        assert torch.allclose(getattr(atlas, name), getattr(derived, name), atol=0.01)

    t1, labels = (
        read_volume(data / "healthy/ixi527" / name).canonical() for name in ("t1.nii.gz", "ref_labels.nii.gz")
    )
    found = compartments_of(Scan({"t1": t1}, brain_mask=labels).anatomy, atlas).shares_on(labels.grid).argmax(0).numpy()
    groups = read_muse_groups(table)
    for index, region in enumerate(REGIONS):
        assert (found[np.isin(labels.array, groups[region])] == index).mean() > 0.85, region


def test_wrong_inputs_are_refused_with_the_cause(table, small_t1, tmp_path):
    with pytest.raises(TumorSynthError, match="No folder"):
        derive_atlas(tmp_path, table)
    with pytest.raises(TumorSynthError, match="Cannot read the MUSE table"):
        derive_atlas(tmp_path, tmp_path / "none.csv")
    (tmp_path / "head").mkdir()
    for name in ("t1.nii.gz", "ref_labels.nii.gz"):
        shutil.copy(small_t1, tmp_path / "head" / name)
    table.write_text(table.read_text().replace("501,name,95", "501,name,999"))
    with pytest.raises(TumorSynthError, match="no callosum"):
        derive_atlas(tmp_path, table)
    table.write_text("35,BrainStem,35")
    with pytest.raises(TumorSynthError, match="no row 504"):
        derive_atlas(tmp_path, table)
