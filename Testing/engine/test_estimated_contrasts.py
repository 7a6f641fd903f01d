"""Estimated contrasts look measured, and each case draws its own."""

import gc
import json
import weakref

import numpy as np
import pytest
import torch
from scipy import ndimage

from TumorSynthLib import Scan, Synthesizer, Tumor, Volume
from TumorSynthLib.batch import Batch
from TumorSynthLib.cli.commands import main
from TumorSynthLib.compute.filters import blur_within, high_pass
from TumorSynthLib.compute.randomness import stream
from TumorSynthLib.dataset import TumorDataset
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.files.volumes import read_volume
from TumorSynthLib.synthesis.estimates.noise import noise_at
from TumorSynthLib.synthesis.estimates.rescanner import Rescanner
from TumorSynthTraining.data.cache import Case, write_case
from TumorSynthTraining.data.facts import ScanMeasures
from TumorSynthTraining.scanners import scanner_table

ESTIMATED = ("flair", "t1c", "t2")


def signal(scan, contrast):
    """On the anatomy's grid, over the median of white matter."""
    image = scan.anatomy.images[CONTRASTS.index(contrast)] - scan.anatomy.scales[contrast].black
    return image / image[white_matter(scan)].median()


def white_matter(scan):
    t1, healthy = scan.anatomy.images[CONTRASTS.index("t1")], scan.anatomy.healthy
    low, high = np.percentile(t1[healthy][::20].numpy(), [65, 95])
    return healthy & (t1 > low) & (t1 < high)


@pytest.fixture(scope="module")
def redrawn(synthesizer, four_contrasts):
    return synthesizer.fill_missing(four_contrasts, 1)


def test_noise_and_gray_white_contrast_are_like_the_patients_and_vary_with_the_seed(synthesizer, four_contrasts):
    white, gray = white_matter(four_contrasts), (four_contrasts.anatomy.tissue - 0.5).abs() < 0.05
    scans = (synthesizer.fill_missing(four_contrasts, seed) for seed in range(5))
    signals = ([signal(scan, name) for name in ESTIMATED] for scan in scans)
    found = np.array([[(high_pass(each)[white].std(), each[gray].median()) for each in three] for three in signals])
    (flair_noise, flair_gray), (t1c_noise, t1c_gray), (_, t2_gray) = np.median(found, 0)
    assert 0.02 < flair_noise < 0.08 and 0.018 < t1c_noise < 0.05
    assert t1c_gray < 0.9 and 1.05 < flair_gray < t2_gray
    assert (found.max(0) > 1.04 * found.min(0)).all()


def test_on_flair_the_cortex_varies_by_region_and_the_cisterns_are_not_always_dark(four_contrasts, redrawn):
    anatomy, (first, second) = four_contrasts.anatomy, (signal(scan, "flair") for scan in (four_contrasts, redrawn))
    masks = [anatomy.inner & ((anatomy.tissue - level).abs() < 0.05) for level in (0.5, 1)]
    ratio = (first / second).clamp(0.5, 2).log()
    gray, white = ((blur_within(ratio, mask, 2) - blur_within(ratio, mask, 10))[mask].std() for mask in masks)
    assert 0.02 < gray < 0.12 and 0.01 < white < 0.08
    height = torch.linspace(0, 1, anatomy.grid.shape[2])
    fluid = anatomy.inner & (anatomy.images[CONTRASTS.index("t1")] < -0.75)
    cisterns, ventricles = (first.maximum(second)[fluid & part] for part in (height < 0.4, height > 0.52))
    assert cisterns.quantile(0.75) > ventricles.quantile(0.75) + 0.15


def test_the_cerebellum_and_deep_white_matter_vary_between_cases(synthesizer, small_template):
    scan, levels = Scan({"t1": small_template}), []
    places = [(30, -66, -40), (26, -16, 30), (44, -60, 4)]  # The last is in the temporal lobe.
    for seed in range(12):
        flair = (scan := synthesizer.fill_missing(scan, seed)).volumes["flair"]
        corners = flair.grid.to_index(places).round().astype(int) - 2
        levels.append([np.log(flair.array[i : i + 5, j : j + 5, k : k + 5].mean()) for i, j, k in corners])
    cerebellum, deep, lobe = np.transpose(levels)
    assert 0.07 < np.std(cerebellum - lobe) < 0.25 and 0.07 < np.std(deep - lobe) < 0.25


def test_a_tumor_stands_out_as_much_in_estimates_on_a_coarse_grid(synthesizer, four_contrasts, small_template):
    coarse = synthesizer.fill_missing(Scan({"t1": small_template}))
    tumors = [Tumor((-28, 0, 22), (22, 13, 8), seed, kind="ring") for seed in range(3)]
    fine, faint = (
        np.mean([synthesizer.add(scan, tumor).record.lesions[0].contrast["flair"] for tumor in tumors])
        for scan in (four_contrasts, coarse)
    )
    assert faint > 0.8 * fine > 0.4


@pytest.mark.prepares_anew
def test_a_scan_keeps_the_networks_work_and_is_freed_as_soon_as_it_is_dropped(synthesizer, small_template):
    gc.disable()
    try:
        scan = Scan({"t1": small_template})
        first, second = (synthesizer.fill_missing(scan, seed) for seed in (0, 1))
        assert first.estimator is second.estimator and not scan.estimated
        assert synthesizer.add(first, Tumor((-28, 0, 22), (8, 5, 2))).record.lesions
        tissue, estimator = weakref.ref(first.anatomy.tissue), weakref.ref(first.estimator)
        del scan, first, second
        assert tissue() is None and estimator() is None
    finally:
        gc.enable()


def test_a_t1c_has_many_vessels_outside_white_matter_and_another_seed_has_others(four_contrasts, redrawn):
    first, second = (high_pass(signal(scan, "t1c")) * scan.anatomy.inner > 0.3 for scan in (four_contrasts, redrawn))
    assert ndimage.label(first.numpy(), np.ones((3, 3, 3)))[1] > 100
    assert (first & (four_contrasts.anatomy.tissue > 0.9)).sum() < 0.02 * first.sum()
    assert (first & second).sum() < 0.6 * (first | second).sum()


@pytest.mark.parametrize("smoothing", [(0, 0, 0), (0.5, 0.1, 0.3)])
def test_noise_has_the_strength_and_the_direction_that_were_asked_for(smoothing):
    shape = (48, 56, 64)
    noise = noise_at(torch.arange(48 * 56 * 64), shape, smoothing, stream(0, "test")).view(shape)
    assert float(high_pass(noise).std()) == pytest.approx(1, abs=0.03)
    alike = [float((noise * noise.roll(1, axis)).mean() / noise.var()) for axis in range(3)]
    assert alike == pytest.approx([2 * share / (1 + 2 * share**2) for share in smoothing], abs=0.03)


def test_a_redraw_shares_all_that_was_measured(template_scan, four_contrasts, redrawn):
    assert redrawn.estimator is four_contrasts.estimator
    assert redrawn.volumes["t1"] is template_scan.volumes["t1"]
    for name in ("tissue", "midline", "medium"):
        assert getattr(redrawn.anatomy, name) is getattr(template_scan.anatomy, name)
    center = template_scan.anatomy.midline.origin_ras + 20
    assert redrawn.anatomy.ground(center) is template_scan.anatomy.ground(center)


def test_a_seed_gives_the_same_estimates_whatever_was_drawn_before(synthesizer, four_contrasts, redrawn):
    again = synthesizer.fill_missing(redrawn, 0)
    for name in ESTIMATED:
        assert np.array_equal(again.volumes[name].array, four_contrasts.volumes[name].array)
        assert not np.array_equal(again.volumes[name].array, redrawn.volumes[name].array)
    assert torch.equal(again.with_only(*CONTRASTS).anatomy.images, again.anatomy.images)


def test_a_tumors_shape_does_not_depend_on_the_estimates(synthesizer, four_contrasts, redrawn):
    tumor = Tumor((28, 10, 25), (12, 8, 4), seed=3)
    first, second = (synthesizer.add(scan, tumor) for scan in (four_contrasts, redrawn))
    assert np.array_equal(first.labels.array, second.labels.array)
    assert (first.record.estimate_seed, second.record.estimate_seed) == (0, 1)


def test_no_vessel_is_drawn_in_a_scans_own_tumor_and_a_t2_alone_will_do(synthesizer, four_contrasts):
    t2 = four_contrasts.volumes["t2"]
    t2 = Volume(t2.array[::2, ::2, ::2], t2.grid.lattice(0, 1, 2).affine)
    insula = np.linalg.norm(t2.grid.to_ras(np.moveaxis(np.indices(t2.array.shape), 0, -1)) - (42, 0, 0), axis=-1)
    edema = Volume(np.uint8(2) * (insula < 20), t2.affine)
    scan = synthesizer.fill_missing(Scan({"t2": t2}, labels=edema, label_scheme="brats2023"))
    assert scan.estimated == ("flair", "t1", "t1c")
    assert scan.volumes["t1"].grid.matches(t2.grid)
    # Without the network's own estimate, all that two draws differ by there is their noise and levels.
    first, second = (scan.estimator(seed)["t1c"] for seed in (0, 1))
    differing = high_pass(first - second).abs() > 0.45
    tumor = torch.from_numpy(ndimage.binary_erosion((scan.anatomy.brain & ~scan.anatomy.healthy).numpy()))
    assert differing[scan.anatomy.inner].sum() > 500 and not differing[tumor].any()


def test_each_case_of_a_set_has_its_own_estimates_and_repeats_exactly(synthesizer, small_t1, tmp_path):
    (tmp_path / "tumors.csv").write_text("r,a,s,outer,core,necrosis\n" + "28,10,25,10,7,3\n" * 2)
    batch = Batch(
        small_t1.parent, tmp_path / "set", tumors=tmp_path / "tumors.csv", fill_missing=True, synthesizer=synthesizer
    )
    assert [outcome.error for outcome in batch.run(workers=1)] == [None, None]
    records = sorted(path for path in (tmp_path / "set").glob("*/*.json"))
    assert len({json.loads(path.read_text())["estimate_seed"] for path in records}) == 2
    options = ["--t1", small_t1, "--repeat", records[1], "--out", tmp_path / "again", "--device", "cpu"]
    assert not main(["add", *map(str, options)])
    first, second = (read_volume(next(path.parent.glob("*t1c*"))).array for path in records)
    assert np.array_equal(read_volume(tmp_path / "again" / "t1c.nii.gz").array, second)
    assert (first != second)[first > 0].mean() > 0.9


def test_each_item_of_a_dataset_has_its_own_estimates(small_t1):
    torch.manual_seed(0)
    dataset = TumorDataset(small_t1.parent, repeats=2, fill_missing=True, mass_effect=0)
    first, second = dataset[0]["image"], dataset[1]["image"]
    flair, t1, _, _ = (first != second)[:, first[0] > 0].float().mean(1)
    assert flair > 0.9 and t1 < 0.5


def test_a_table_measures_the_noise_that_was_drawn_and_serves_contrasts_that_it_lacks(four_contrasts, tmp_path):
    prepared = four_contrasts.with_only("t1", "flair")
    anatomy, arrays = prepared.anatomy, ("images", "brain", "healthy")
    black = {name: scale.black for name, scale in anatomy.scales.items()}
    measures = ScanMeasures(anatomy.present.tolist(), [], [], black, {}, [], 0, 0)
    write_case(tmp_path / "case", {name: (getattr(anatomy, name).numpy(), anatomy.grid) for name in arrays}, measures)
    table = scanner_table([Case(tmp_path / "case")])
    assert [set(patient) for patient in table.patients] == [{"flair", "t1"}]
    flair, deep = table.patients[0]["flair"], anatomy.tissue > 0.98
    assert flair.noise == pytest.approx(float(high_pass(signal(prepared, "flair"))[deep].std()), rel=0.2)
    assert flair.csf < 0.5 < 1 < flair.gray
    drawn = Rescanner(anatomy, {"t2": signal(four_contrasts, "t2")}, table).draw(0)["t2"]
    assert drawn[anatomy.inner & (anatomy.tissue < 0.05)].median() > 2 * drawn[deep].median()


def test_a_model_without_scanners_gives_one_estimate_and_records_no_seed(release, small_template):
    synthesizer = Synthesizer(release.models / "volumetric.tsmodel", "cpu")
    filled = synthesizer.fill_missing(Scan({"t1": small_template}), 5)
    assert filled.estimate_seed is None
    assert synthesizer.fill_missing(filled, 6) is filled
