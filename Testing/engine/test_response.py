"""A tumor is as sharp as its host, direction by direction."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from TumorSynthLib import Scan, Tumor, Volume
from TumorSynthLib.scans.scanner_sharpness import BINS, as_scanned, relative_spectrum, response_of


@given(st.tuples(*[st.integers(6, 40)] * 3), st.integers(0, 4), st.integers(0, 1000))
def test_a_response_keeps_the_mean_and_adds_no_energy_in_a_box_of_any_size(shape, pad, seed):
    images, spectrum = (
        torch.rand(1, 2, *size, generator=torch.Generator().manual_seed(seed)) for size in (shape, (BINS,) * 3)
    )
    response = response_of(spectrum**8)
    assert torch.allclose(as_scanned(images, torch.ones_like(response), pad), images, atol=1e-5)
    assert torch.allclose(as_scanned(torch.ones_like(images), response, pad), torch.ones_like(images), atol=1e-5)
    assert as_scanned(images, response).square().sum() <= images.square().sum()


def test_the_response_finds_oblique_slices_whatever_the_gain(template_scan):
    anatomy = template_scan.anatomy
    sharp = anatomy.images[1:2]
    smeared = torch.stack([sharp.roll((step, step), (2, 3)) for step in (-2, -1, 0, 1, 2)]).mean(0)
    before, after, brighter = (
        response_of(relative_spectrum(x, anatomy.healthy))[0] for x in (sharp, smeared, 9 * smeared)
    )
    assert after[0, 2, 2] < 0.6 * before[0, 2, 2]
    assert after[0, 2, -2] > 0.9 * before[0, 2, -2]
    assert torch.allclose(after, brighter, atol=0.01)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_tumor_is_smooth_across_its_hosts_thick_slices(synthesizer, template, axis):
    brain = template.array > 0

    def curvature(array):
        scan = Scan({"t1": Volume(array, template.affine)}, brain_mask=Volume(brain, template.affine))
        result = synthesizer.add(scan, Tumor((-25, 10, 20), (20, 14, 9), 1), mass_effect=0)
        inside = ndimage.binary_erosion(result.labels.array, iterations=2)
        image = result.volumes["t1"].array
        return np.array([ndimage.convolve1d(image, [1, -2, 1], along)[inside].std() for along in (axis, 1)])

    sharp = template.array.astype(np.float32)
    across, within = curvature(ndimage.gaussian_filter1d(sharp, 2, axis) * brain) / curvature(sharp)
    assert across < 0.6 * within
