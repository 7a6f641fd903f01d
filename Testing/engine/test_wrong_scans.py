"""What the image itself shows: its contrast, its skull, and how much of the brain."""

import numpy as np
import pytest
from scipy import ndimage

from TumorSynthLib import Scan, Tumor, TumorSynthError, Volume
from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthLib.files.volumes import read_volume
from TumorSynthTraining.evaluation.measures.shapes import dice


@pytest.fixture(scope="module")
def volunteer(data):
    return {name: read_volume(data / f"healthy/kirby21_113/{name}.nii.gz") for name in ("flair", "t1", "t2")}


@pytest.fixture(scope="module")
def head(data):
    """A T1 with its skull, and its brain."""
    t1, atlas = (read_volume(data / f"healthy/ixi012/{name}.nii.gz").canonical() for name in ("t1", "ref_labels"))
    return t1, Volume(ndimage.binary_fill_holes(atlas.array > 0), atlas.affine)


def overlap(mask, truth):
    return dice(resample_volume(mask, truth.grid).numpy() > 0.5, truth.array)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"t1": "t2"}, "fluid is bright"),
        ({"flair": "t2"}, "fluid is bright"),
        ({"t2": "t1"}, "fluid is dark"),
        ({"t1": "flair"}, "no brighter than its cortex"),
        ({"flair": "t1"}, "white matter is bright"),
        ({"t1": "t2", "t2": "t1"}, "T1 and the T2 look swapped"),
        ({"t1": "flair", "flair": "t1"}, "FLAIR and the T1 look swapped"),
    ],
)
def test_another_contrast_than_it_is_given_as_is_refused(volunteer, given, cause):
    with pytest.raises(TumorSynthError, match=cause):
        Scan({name: volunteer[true] for name, true in given.items()})


def test_a_patients_t1_and_t1c_swapped_are_refused(data):
    (patient,) = find_scans(data / "glioma/BraTS2021_00002")
    with pytest.raises(TumorSynthError, match="T1 and the T1c look swapped"):
        Scan({"t1": patient.read("t1c"), "t1c": patient.read("t1")})


def test_estimated_contrasts_pass_for_what_they_are(four_contrasts):
    assert list(Scan(four_contrasts.volumes).volumes) == ["flair", "t1", "t1c", "t2"]


def test_a_ct_is_refused(small_template):
    depth = ndimage.distance_transform_edt(small_template.array == 0)
    ct = np.select([depth == 0, depth < 4, depth < 7], [small_template.array / 6, 1200, 40], -1000)
    with pytest.raises(TumorSynthError, match="is a CT"):
        Scan({"t1": Volume(ct, small_template.affine)})


@pytest.mark.parametrize("first", [74, 85])
def test_the_skull_of_a_slab_is_found(head, first):
    t1, brain = (
        each.part(np.s_[0 : each.grid.shape[0], 0 : each.grid.shape[1], first : each.grid.shape[2]]) for each in head
    )
    assert overlap(Scan({"t1": t1}).brain_mask, brain) > 0.9


def test_the_skull_of_a_small_head_is_found(head):
    (t1, brain), smaller = head, np.diag([0.72, 0.72, 0.72, 1])
    without_air = t1.array * ndimage.binary_fill_holes(ndimage.binary_closing(t1.array > 210, iterations=3))
    mask = Scan({"t1": Volume(without_air, smaller @ t1.affine)}).brain_mask
    assert overlap(mask, Volume(brain.array, smaller @ brain.affine)) > 0.93


def test_the_brain_is_found_on_the_t1_though_another_contrast_is_finer(head, monkeypatch):
    from TumorSynthLib.scans import brain_mask

    t1, seen, finder = head[0], [], brain_mask._under_the_skull
    finer = Volume(ndimage.zoom(t1.array, (1, 1, 2), order=0), t1.grid.lattice(0, 1, (1, 1, 0.5)).affine)
    monkeypatch.setattr(
        brain_mask, "_under_the_skull", lambda volume, device: seen.append(volume) or finder(volume, device)
    )
    assert overlap(Scan({"t1c": finer, "t1": t1}).brain_mask, head[1]) > 0.95
    assert [volume.grid.shape for volume in seen] == [t1.grid.shape]


def test_a_misplaced_mask_is_refused_and_a_loose_one_is_not(head):
    t1, brain = head
    with pytest.raises(TumorSynthError, match="does not fit"):
        Scan({"t1": t1}, brain_mask=Volume(brain.array, brain.grid.lattice((0, 8, 6), 1).affine))
    loose = Volume(ndimage.binary_dilation(brain.array, iterations=2), brain.affine)
    assert np.array_equal(Scan({"t1": t1}, brain_mask=loose).brain_mask.array, loose.array)


@pytest.mark.parametrize("emptied", [False, True], ids=["a slab", "resampled from a slab"])
def test_tumors_keep_to_what_every_contrast_shows(synthesizer, four_contrasts, emptied):
    t1, t2 = (four_contrasts.volumes[name] for name in ("t1", "t2"))
    below = np.arange(t2.grid.shape[2]) < 100  # Up to 28 mm superior.
    scan = Scan({"t1": t1, "t2": Volume(t2.array * below if emptied else t2.array[:, :, below], t2.affine)})
    assert scan.anatomy.scales["t2"].median == pytest.approx(four_contrasts.anatomy.scales["t2"].median, rel=0.05)
    with pytest.raises(TumorSynthError, match="outside the field of view of the T2"):
        synthesizer.add(scan, Tumor((-25, -15, 45), (12, 8, 4)))
    assert max(tumor.center[2] for seed in range(30) for tumor in synthesizer.random_tumors(scan, seed)) < 24
    edge = synthesizer.add(scan, Tumor((-27, 5, 20), (14, 9, 5)))
    assert edge.labels.array[:, :, 103].any() and not edge.volumes["t2"].array[:, :, 103:].any()
