"""What must hold for every tumor, on the sample scan and on each real healthy host."""

import numpy as np
import pytest
from scipy import ndimage

from TumorSynthLib import Scan, Tumor, Volume
from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.domain.labels import EDEMA, ENHANCING, NECROSIS, nested_regions
from TumorSynthLib.domain.tumor import ball_volume_mm3
from TumorSynthLib.domain.volume import bounding_box
from TumorSynthTraining.evaluation.measures.circles import obedience
from TumorSynthTraining.evaluation.measures.shapes import dice
from TumorSynthTraining.evaluation.patients import Patient

HOSTS = {
    "kirby21_113": ("t1", "t2", "flair"),
    "kirby21_113 T1": ("t1",),
    "kirby21_113 FLAIR": ("flair",),
    "sri24": ("t1", "t2"),
    "sri24 T1": ("t1",),
    "sri24 T2": ("t2",),
    "spm152": ("t1",),
}
SLOW = [pytest.mark.slow]


@pytest.fixture(
    scope="module",
    params=["sample", "mirrored", *(pytest.param(name, marks=SLOW * name.endswith("T1")) for name in HOSTS)],
)
def host(request):
    if request.param == "sample":
        return request.getfixturevalue("template_scan")
    data = request.getfixturevalue("data")
    if request.param == "mirrored":
        return Patient.one_sided(find_scans(data / "glioma/BraTS2021_00000")[0].load()).host
    folder = data / "healthy" / request.param.split()[0]
    return Scan.load(**{contrast: folder / f"{contrast}.nii.gz" for contrast in HOSTS[request.param]})


def deep_tumor(scan, radii=(22, 14, 8), seed=1):
    return Tumor(scan.anatomy.midline.origin_ras + np.array([-27, 5, 18]), radii, seed)


@pytest.fixture(scope="module")
def still(synthesizer, host):
    return synthesizer.add(host, deep_tumor(host), mass_effect=0)


@pytest.mark.parametrize("radii", [(25, 16, 9), (12, 7, 0), (15, 0, 0), (4, 3, 2)])
def test_regions_fill_their_balls_in_one_piece_near_the_center_and_inside_the_brain(synthesizer, host, radii):
    tumor = deep_tumor(host, radii)
    result = synthesizer.add(host, tumor)
    labels = result.labels
    for region, radius in zip(nested_regions(labels.array), radii, strict=True):
        wanted = ball_volume_mm3(radius) / labels.grid.voxel_mm3
        assert abs(region.sum() - wanted) <= (max(0.05 * wanted, 10) if radius else 0)
    obeyed = obedience(labels, tumor, synthesizer.outline(host, tumor))
    assert obeyed.miss_mm <= obeyed.allowed_mm
    assert obeyed.pieces == 1
    assert obeyed.outline_dice > 0.8
    assert (host.reference.array[labels.array > 0] != 0).all()
    for contrast, volume in result.volumes.items():
        assert (
            volume.array[host.reference.array == 0] == host.volumes[contrast].array[host.reference.array == 0]
        ).all()


def test_without_mass_effect_voxels_over_5_mm_away_keep_their_exact_values(host, still):
    grid = still.labels.grid
    box = grid.box_covering(grid.part(bounding_box(still.labels.array)), margin=10)
    near = np.zeros(grid.shape, bool)
    near[box] = ndimage.distance_transform_edt(still.labels.array[box] == 0, grid.spacing_mm) <= 5
    for contrast, before in host.volumes.items():
        after = still.volumes[contrast]
        assert np.array_equal(after.affine, before.affine)
        changed = after.array != before.array
        assert not changed[~near].any()
        assert changed[still.labels.array > 0].mean() > 0.8


def test_the_regions_look_like_a_glioma_in_each_contrast(host, still):
    def change(contrast, label):
        inside = still.labels.array == label
        medians = [np.median(scan.volumes[contrast].array[inside]) for scan in (still, host)]
        return (medians[0] - medians[1]) / host.anatomy.scales[contrast].unit

    expected = [("flair", EDEMA, 0.25), ("t2", EDEMA, 0.1), ("t1c", ENHANCING, 0.25), ("t1", NECROSIS, -0.1)]
    for contrast, label, least in expected:
        assert contrast not in host.volumes or change(contrast, label) / least > 1, contrast


def test_a_seed_repeats_exactly_and_another_gives_another_shape(synthesizer, host, still):
    again = synthesizer.add(host, deep_tumor(host), mass_effect=0)
    assert np.array_equal(again.labels.array, still.labels.array)
    assert all(np.array_equal(again.volumes[name].array, still.volumes[name].array) for name in host.volumes)
    other = synthesizer.add(host, deep_tumor(host, seed=2), mass_effect=0)
    assert dice(other.labels.array > 0, still.labels.array > 0) < 0.85


def test_another_axis_order_gives_the_same_tumor_in_space(synthesizer, host):
    def restored(volume):
        swapped = Volume(volume.array.transpose(2, 0, 1), volume.affine[:, [2, 0, 1, 3]])
        grid = swapped.grid.lattice([0, swapped.grid.shape[1] - 1, 0], swapped.grid.shape, [1, -1, 1])
        return Volume(swapped.array[:, ::-1].copy(), grid.affine)

    turned = Scan({name: restored(volume) for name, volume in host.volumes.items()}, brain_mask=host.brain_mask)
    first, second = (synthesizer.add(scan, deep_tumor(host)) for scan in (host, turned))
    assert np.array_equal(restored(first.labels).array, second.labels.array)
    for name, volume in first.volumes.items():
        error = np.abs(restored(volume).array.astype(float) - second.volumes[name].array)
        assert error.max() <= 0.02 * host.anatomy.scales[name].unit
