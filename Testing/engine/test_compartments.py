"""The atlas, fitted to scans: its regions, its barriers and its stiff dura."""

import copy
import gc
import weakref

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from TumorSynthLib import Scan, Volume
from TumorSynthLib.compute.resampling import indices_in, resample
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.domain.regions import REGIONS
from TumorSynthLib.domain.volume import RAS, Grid
from TumorSynthLib.files.volumes import read_volume
from TumorSynthLib.methods.mass_effect import displace
from TumorSynthLib.models.atlas import Atlas
from TumorSynthLib.models.model_file import Model
from TumorSynthLib.scans.barriers import is_open
from TumorSynthLib.scans.regions.compartments import compartments_of

# In the template's MNI space.
PLACES = {
    "frontal": (-24, 34, 16),
    "temporal": (-44, -14, -18),
    "parietal": (-28, -54, 44),
    "occipital": (-20, -86, 6),
    "deep": (-14, -20, 8),
    "cerebellum": (-24, -58, -36),
    "brainstem": (-6, -26, -32),
}
MIDBRAIN, VERMIS = (-12, -18, -14), (0, -58, -28)


@pytest.fixture(scope="module")
def atlas():
    return Model("volumetric").atlas


@pytest.fixture(scope="module")
def fitted(template_scan, atlas):
    return compartments_of(template_scan.anatomy, atlas)


def reached(fitted, center):
    """Tells whether a point is joined to `center` by open ground."""
    pieces, _ = ndimage.label(is_open(fitted.ground(center)).numpy())

    def piece(point):
        return pieces[tuple(fitted.anatomy.grid.to_index(point).round().astype(int))]

    assert piece(center)
    return lambda point: piece(point) == piece(center)


def agreement(fitted, other, turn=None):
    """The share of the brain in both fits that they give to the same region."""
    grid = fitted.medium.grid
    ours = fitted.shares_on(grid)
    theirs = other.shares_on(grid if turn is None else Grid(grid.shape, turn @ grid.affine))
    both = (ours.sum(0) > 0.9) & (theirs.sum(0) > 0.9)
    return (ours.argmax(0) == theirs.argmax(0))[both].float().mean()


def pushed(giver, center, radius_mm):
    """The displacement by a core with edema around it, in the medium of an anatomy or its compartments."""
    distance = (indices_in(RAS, giver.medium.grid) - torch.tensor(center).view(3, 1, 1, 1)).norm(dim=0)
    source = 0.5 * (distance < 0.78 * radius_mm) + 0.4 * (distance < radius_mm)
    return displace(giver.medium, [source * giver.open_share(np.array(center))], [1])


def midline_shift_mm(displacement, corner):
    """The largest in a square of 40 mm."""
    return displacement.offsets_on(RAS.lattice((0, *corner), (1, 40, 40)), RAS)[0].abs().max()


def test_the_atlas_is_small_symmetric_and_credits_its_source(atlas):
    content = atlas.to_bytes()
    assert len(content) < 300_000
    assert torch.equal(Atlas.from_bytes(content).shares, atlas.shares.flip(1))
    assert "IXI" in atlas.credit and "CC BY-SA 3.0" in atlas.credit
    with pytest.raises(TumorSynthError, match="atlas is damaged"):
        Atlas.from_bytes(content[:-100])


def test_known_places_lie_in_their_regions_on_both_sides(fitted):
    for side in (1, -1):
        assert tuple(fitted.region_at((side * r, a, s)) for r, a, s in PLACES.values()) == REGIONS


def test_the_regions_share_out_exactly_the_brain(fitted):
    anatomy, grid = fitted.anatomy, fitted.medium.grid
    assert torch.allclose(fitted.shares_on(grid).sum(0), resample(anatomy.brain.float(), anatomy.grid, grid), atol=1e-5)
    assert not fitted.shares_on(RAS.lattice(500, 2)).any()


@pytest.mark.parametrize(
    ("region", "joined", "parted"),
    [
        ("temporal", ["frontal", "occipital", "deep"], ["midbrain", "brainstem", "cerebellum"]),
        ("deep", ["temporal", "midbrain"], ["cerebellum"]),
        ("cerebellum", ["brainstem", "vermis"], ["temporal", "occipital", "deep"]),
        ("brainstem", ["cerebellum", "midbrain", "deep"], ["temporal", "occipital"]),
    ],
)
def test_a_tumor_reaches_only_what_tissue_joins_to_its_center(fitted, region, joined, parted):
    places, reaches = PLACES | {"midbrain": MIDBRAIN, "vermis": VERMIS}, reached(fitted, PLACES[region])
    assert [name for name in joined + parted if reaches(places[name])] == joined


def test_no_falx_parts_the_cerebellum(fitted):
    assert reached(fitted, VERMIS)((24, -58, -36))


def test_in_the_lobes_the_barriers_only_take_ground_away(fitted):
    center = np.array(PLACES["temporal"])
    before, after = fitted.anatomy.ground(center), fitted.ground(center)
    assert torch.equal(after[is_open(after)], before[is_open(after)])
    assert 0.8 < fitted.open_share(center).sum() / fitted.anatomy.open_share(center).sum() < 0.9


@pytest.mark.parametrize(("center", "corner"), [((-20, -15, 52), (-40, 64)), ((-24, -72, 20), (-105, 5))])
def test_the_falx_stays_straight_at_the_vertex_and_at_the_back(fitted, center, corner):
    assert midline_shift_mm(pushed(fitted, center, 28), corner) < 1.5
    assert midline_shift_mm(pushed(fitted.anatomy, center, 28), corner) > 4


def test_a_large_deep_tumor_shifts_the_midline_under_the_falx(fitted):
    assert 5 < midline_shift_mm(pushed(fitted, (-28, 0, 12), 33), (-20, -10)) < 10


def test_the_tentorium_shields_the_cerebellum_from_a_temporal_tumor(fitted):
    grid = fitted.medium.grid
    cerebellum = fitted.shares_on(grid)[REGIONS.index("cerebellum")] > 0.5
    stiff, soft = (
        pushed(giver, (-42, -35, -12), 30).offsets_on(grid, RAS).norm(dim=0)[cerebellum].max()
        for giver in (fitted, fitted.anatomy)
    )
    assert stiff < 2.5 < 6 < soft


def test_the_fit_follows_a_tilted_head(fitted, small_template, atlas):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xyz", [-28, 8, -14], degrees=True).as_matrix()
    tilted = Scan({"t1": Volume(small_template.array, turn @ small_template.affine)})
    assert agreement(fitted, compartments_of(tilted.anatomy, atlas), turn) > 0.97


@pytest.mark.parametrize("slices", [slice(15, 45), slice(50, 90)])
def test_a_slab_gets_the_regions_of_the_whole_brain(fitted, small_template, atlas, slices):
    slab = small_template.part((*(slice(0, size) for size in small_template.grid.shape[:2]), slices))
    other = compartments_of(Scan({"t1": slab}, brain_mask=slab).anatomy, atlas)
    assert agreement(fitted, other) > 0.9
    other.warm_up()


@pytest.mark.prepares_anew
def test_a_fit_is_shared_repeats_and_ends_with_its_scan(small_template, atlas):
    anatomy = Scan({"t1": small_template}).anatomy
    medium = compartments_of(anatomy, atlas).medium
    assert compartments_of(copy.copy(anatomy), atlas).medium is medium
    again = compartments_of(anatomy, Atlas.from_bytes(atlas.to_bytes())).medium
    assert again is not medium and torch.equal(again.mobility, medium.mobility)
    kept = [weakref.ref(each) for each in (anatomy, anatomy.tissue, medium)]
    del anatomy, medium
    gc.collect()
    assert all(each() is None for each in kept)


def test_the_barriers_follow_the_labels_of_a_head_that_the_atlas_has_not_seen(data, atlas):
    t1, labels = (
        read_volume(data / "healthy/ixi132" / name).canonical() for name in ("t1.nii.gz", "ref_labels.nii.gz")
    )
    anatomy = Scan({"t1": t1}, brain_mask=labels).anatomy
    temporal = labels.grid.to_ras(np.argwhere(labels.array == 88).mean(0))
    before, after = (
        resample(is_open(giver.ground(temporal)).float(), anatomy.grid, labels.grid).numpy() > 0.5
        for giver in (anatomy, compartments_of(anatomy, atlas))
    )
    below, lobes = np.isin(labels.array, [35, 38, 39, 40, 41, 71, 72, 73]), labels.array > 80
    assert after[below].sum() < 0.01 * before[below].sum()
    midbrain = np.isin(labels.array, [61, 62])  # No gap parts it from the thalamus and the internal capsule.
    assert after[midbrain].sum() < 0.15 * before[midbrain].sum()
    assert after[lobes].sum() > 0.99 * before[lobes].sum()
