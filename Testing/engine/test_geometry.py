"""Properties of grids, resampling, ranking and label schemes, on tiny volumes."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from TumorSynthLib import Volume
from TumorSynthLib.compute.filters import along_axes, blur, smooth_noise
from TumorSynthLib.compute.noise import tabled_noise
from TumorSynthLib.compute.ranking import top, top_connected
from TumorSynthLib.compute.resampling import indices_in, resample, sample
from TumorSynthLib.compute.tensors import flat_indices, voxels_at
from TumorSynthLib.domain.labels import SCHEMES, decode_labels, encode_labels, labels_of, nested_regions
from TumorSynthLib.domain.volume import RAS, Grid
from TumorSynthLib.methods.fade import opacity

seeds = st.integers(0, 2**32)


def random_affine(rng):
    affine = np.eye(4)
    affine[:3, :3] = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.uniform(0.5, 3, 3)
    affine[:3, 3] = rng.normal(size=3) * 50
    return affine


@given(seeds)
def test_the_canonical_view_keeps_every_voxel_in_place(seed):
    rng = np.random.default_rng(seed)
    volume = Volume(rng.random((3, 4, 5)), random_affine(rng))
    view = volume.canonical()
    index = np.argwhere(volume.array >= 0)
    moved = view.grid.to_index(volume.grid.to_ras(index)).round().astype(int)
    assert np.array_equal(view.array[tuple(moved.T)], volume.array.ravel())
    assert np.shares_memory(view.array, volume.array)
    assert (view.affine.diagonal() > 0).all()


@given(seeds, st.booleans())
def test_resampling_reproduces_a_ramp_on_any_grid(seed, oblique):
    rng = np.random.default_rng(seed)
    source = RAS.lattice(-25, 50)
    affine = random_affine(rng) if oblique else np.diag([*rng.uniform(0.5, 3, 3), 1])
    affine[:3, 3] = rng.normal(size=3)
    target = Grid((3, 4, 2), affine)
    assert torch.allclose(resample(indices_in(RAS, source), source, target), indices_in(RAS, target), atol=0.09)


@given(st.tuples(*[st.integers(-9, 9)] * 3))
def test_a_crop_is_exact_and_zero_beyond_the_source(start):
    tensor, grid = torch.rand(5, 6, 7), RAS.lattice(0, (5, 6, 7))
    padded = np.pad(tensor.numpy(), (9, 13))[tuple(slice(9 + at, 13 + at) for at in start)]
    assert np.array_equal(resample(tensor, grid, grid.lattice(start, 4)).numpy(), padded)


@given(seeds, st.tuples(*[st.integers(1, 40)] * 3), st.integers(0, 300))
def test_sampling_agrees_with_scipy_inside_and_beyond_a_volume(seed, shape, count):
    rng = np.random.default_rng(seed)
    volumes = rng.random((2, *shape), np.float32)
    points = rng.uniform(-2, np.add(shape, 1), (count, 3)).T.astype(np.float32)
    wanted = [ndimage.map_coordinates(volume, points, order=1, mode="grid-constant") for volume in volumes]
    np.testing.assert_allclose(sample(torch.from_numpy(volumes), torch.from_numpy(points)), wanted, atol=1e-3)


@given(seeds)
def test_a_large_volume_gets_the_whole_product_of_matrices_with_many_zeros(seed):
    rng = np.random.default_rng(seed)
    volumes = rng.standard_normal((2, 50, 61, 47), np.float32)[..., 1:]
    matrices = [np.triu(np.tril(rng.random((rng.integers(1, 90), size), np.float32), 3), -5) for size in (50, 61, 46)]
    wanted = np.einsum("cijk,ai,bj,dk->cabd", volumes, *matrices, optimize=True)
    got = along_axes(torch.from_numpy(volumes), [torch.from_numpy(matrix) for matrix in matrices])
    np.testing.assert_allclose(got, wanted, atol=1e-3)


@given(seeds, st.sampled_from([(9, 8, 7), (50, 61, 47), (3, 200, 200), (330, 330, 1)]))
def test_a_blur_of_any_size_is_scipys_without_what_lies_beyond_the_volume(seed, shape):
    rng = np.random.default_rng(seed)
    volumes, sigmas = rng.standard_normal((2, *shape), np.float32), rng.choice([0, 0.6, 1, 1.5, 3, 4], 3)
    radii = (4 * sigmas).astype(int).tolist()
    *sums, weight = (
        ndimage.gaussian_filter(each, sigmas, mode="constant", radius=radii) for each in (*volumes, np.ones(shape))
    )
    np.testing.assert_allclose(blur(torch.from_numpy(volumes), sigmas), sums / weight, atol=1e-5)


@pytest.mark.parametrize("shape", [(3, 4, 5), (161, 161, 161), (257, 255, 301)])
def test_flat_indices_lead_back_to_their_voxels(shape):
    mask = np.zeros(shape, bool)
    mask[-2:] = True
    assert np.array_equal(voxels_at(flat_indices(torch.from_numpy(mask)), shape), np.nonzero(mask))


def test_blur_agrees_with_scipy_away_from_the_edges():
    array = np.random.default_rng(0).random((24, 25, 26), np.float32)
    inner = (slice(8, -8),) * 3
    ours = blur(torch.from_numpy(array), (1, 2, 0.5)).numpy()
    np.testing.assert_allclose(ours[inner], ndimage.gaussian_filter(array, (1, 2, 0.5))[inner], atol=1e-5)


@given(seeds, st.integers(0, 300))
def test_top_takes_exactly_the_highest_voxels_even_among_ties(seed, count):
    rng = np.random.default_rng(seed)
    field, within = rng.integers(0, 4, (6, 6, 6)), rng.random((6, 6, 6)) < 0.7
    chosen = top(field, count, within)
    assert chosen.sum() == min(count, within.sum())
    assert not (chosen & ~within).any()
    assert field[chosen].min(initial=9) >= field[within & ~chosen].max(initial=-1)


@given(seeds)
def test_top_connected_gathers_islands_into_one_piece(seed):
    distance = np.linalg.norm(np.indices((36,) * 3) - 18, axis=0) / 10
    field = 0.3 * smooth_noise(tabled_noise(np.random.default_rng(seed)), (36,) * 3, 1.5).numpy() - distance
    region = top_connected(field, 4000, np.ones(field.shape, bool))
    assert region.sum() == 4000
    assert np.bincount(ndimage.label(region)[0][region]).max() >= 0.97 * 4000


@given(st.tuples(*[st.floats(0.5, 6)] * 3))
def test_paint_never_reaches_5_mm_even_into_a_hollow(spacing):
    offsets = (np.indices((27,) * 3).T - 13) * spacing
    shell = torch.from_numpy(np.linalg.norm(offsets, axis=-1).T > 5).float()
    assert opacity(shell, spacing)[13, 13, 13] == 0


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_survives_a_round_trip(scheme):
    values = Volume(np.array([0, *SCHEMES[scheme]], float).reshape(-1, 1, 1), np.eye(4))
    assert np.array_equal(encode_labels(decode_labels(values, scheme), scheme).array, values.array)


def test_the_same_values_mean_other_regions_in_another_scheme():
    values = Volume(np.array([1, 2, 3]).reshape(-1, 1, 1), np.eye(4))
    decoded = {scheme: decode_labels(values, scheme).array for scheme in ("brats2023", "msd", "brats2015")}
    merged = {scheme: labels_of(nested_regions(labels)).ravel().tolist() for scheme, labels in decoded.items()}
    assert merged == {"brats2023": [1, 2, 3], "msd": [2, 1, 3], "brats2015": [1, 2, 1]}
