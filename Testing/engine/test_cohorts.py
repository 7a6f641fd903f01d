"""Random tumors of a kind, a size and a region, and what a set says of them."""

import csv
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from TumorSynthLib import Scan, Tumor, TumorSynthError
from TumorSynthLib.batch import Batch
from TumorSynthLib.cli import main
from TumorSynthLib.domain.regions import REGIONS
from TumorSynthLib.domain.tumor import KINDS, ball_volume_mm3
from TumorSynthLib.scans.regions.compartments import compartments_of


@given(
    st.integers(0, 2**31), st.sampled_from(REGIONS), st.sampled_from(list(KINDS)), st.floats(0.1, 3), st.integers(1, 2)
)
def test_circles_are_drawn_as_asked(synthesizer, template_scan, seed, region, kind, least_ml, foci):
    foci = 1 if region == "brainstem" else foci
    asked = {"region": region, "kind": kind, "volume": (least_ml, 2 * least_ml), "foci": foci, "prominence": (0.5, 0.7)}
    tumors = synthesizer.random_tumors(template_scan, seed, **asked)
    assert len(tumors) == foci
    for tumor in tumors:
        assert (tumor.kind, 0.5 <= tumor.prominence <= 0.7) == (kind, True)
        assert least_ml <= ball_volume_mm3(tumor.radii[0]) / 1000 <= 2 * least_ml
        assert compartments_of(template_scan.anatomy, synthesizer.model.atlas).region_at(tumor.center) == region


def test_radii_need_no_center_and_a_region_limits_the_size(synthesizer, template_scan):
    tumors = [synthesizer.random_tumors(template_scan, seed, radii=(12, 7, 3))[0] for seed in range(6)]
    assert ({tumor.radii for tumor in tumors}, len({tumor.center for tumor in tumors})) == ({(12, 7, 3)}, 6)
    assert all(synthesizer.random_tumors(template_scan, seed, region="brainstem")[0].radii[0] < 20 for seed in range(6))
    with pytest.raises(TumorSynthError, match="brainstem region of this scan has no room for a tumor of 200 mL"):
        synthesizer.random_tumors(template_scan, region="brainstem", volume=200)


def test_small_temporal_tumors_come_out_as_asked_and_visible(synthesizer, four_contrasts):
    for seed in range(5):
        asked = {"kind": "non-enhancing", "region": "temporal", "volume": (1, 5)}
        result = synthesizer.add(four_contrasts, synthesizer.random_tumors(four_contrasts, seed, **asked))
        (lesion,) = result.record.lesions
        assert (lesion.kind, lesion.region, 3 in result.labels.array) == ("non-enhancing", "temporal", False)
        assert 1 <= lesion.volumes_ml.whole <= 5
        assert max(lesion.contrast["flair"], 2 * lesion.contrast["t2"]) > 0.25


def test_the_manifest_tells_added_lesions_from_the_hosts_own(synthesizer, small_template, tmp_path):
    own = synthesizer.add(Scan({"t1": small_template}), Tumor((-28, 10, 22), (22, 14, 8)), mass_effect=0)
    assert pickle.loads(pickle.dumps(own)).record == own.record
    patient = Scan(own.volumes, labels=own.labels)
    list(Batch(patient, tmp_path, count=1, volume=(1, 2), foci=2, region="occipital", synthesizer=synthesizer).run())
    (row,) = csv.DictReader((tmp_path / "manifest.csv").read_text().splitlines())
    volumes = json.loads(row["lesion_ml"])
    assert json.loads(row["region"]) == ["occipital"] * 2
    assert all(1 <= volume <= 2 for volume in volumes)
    assert float(row["whole_ml"]) == pytest.approx(own.record.volumes_ml.whole + sum(volumes), abs=0.01)
    assert (len(json.loads(row["contrast_t1"])), json.loads(row["contrast_t2"])) == (2, [None, None])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--volume 5 1", "volume in mL must lie between"),
        ("--volume 1 5 --radii 9 5 2", "not both"),
        ("--radii 9 5 5 --kind ring", "A ring tumor needs"),
        ("--foci 33", "number of foci"),
        ("--center 0 0 0 --radii 9 5 2 --region deep", "--region is for a random tumor"),
        ("--center 0 0 0", "needs --radii"),
    ],
)
def test_a_contradiction_is_refused_before_any_file_is_read(options, cause, tmp_path, capsys):
    assert main(["add", "--t1", "absent.nii.gz", "--out", str(tmp_path), *options.split()]) == 1
    assert cause in capsys.readouterr().err
