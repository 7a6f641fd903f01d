"""What each shipped model makes of one request. Only new weights may change these numbers."""

import numpy as np
import pytest
import torch

from TumorSynthLib import Scan, Synthesizer, Tumor

TUMOR = Tumor((-28, 10, 22), (18, 12, 7), seed=1)

# For each label: its voxels, their centroid, and the mean and SD there of FLAIR, T1, T1c and T2.
PINNED = {
    "volumetric": [
        [180, 34.4, 72.0, 47.1, 1252.6, 174.7, 593.2, 618.7, 196.8, 10.2, 59.2, 84.1],
        [2149, 37.0, 74.1, 46.1, 885.1, 200.3, 488.2, 537.6, 174.1, 8.6, 44.5, 100.9],
        [725, 34.5, 72.0, 47.4, 1165.1, 193.8, 655.4, 570.8, 225.1, 7.1, 48.5, 72.2],
    ],
    "paper": [  # Its necrosis is so few voxels that one, by rounding, would count.
        [2173, 35.2, 73.0, 47.3, 768.0, 221.4, 565.9, 564.1, 123.5, 13.9, 36.4, 90.9],
        [649, 34.6, 72.1, 46.6, 862.3, 209.3, 773.7, 619.5, 108.3, 11.6, 85.0, 57.8],
    ],
}


def in_float32(model):
    synthesizer = Synthesizer(model, "cpu")
    synthesizer.dtype = torch.float32
    return synthesizer


def summary(result):
    rows = []
    for label in (1, 2, 3):
        inside = result.labels.array == label
        values = np.array([volume.array[inside] for volume in result.volumes.values()], float)
        rows.append([inside.sum(), *np.argwhere(inside).mean(0), *values.mean(1), *values.std(1)])
    return np.array(rows)


@pytest.fixture(scope="module")
def scan(small_template):
    return in_float32("volumetric").fill_missing(Scan({"t1": small_template}))


@pytest.mark.parametrize("model", PINNED)
def test_a_shipped_model_makes_its_pinned_tumor(scan, model):
    rows = summary(in_float32(model).add(scan, TUMOR))[-len(PINNED[model]) :]
    np.testing.assert_allclose(rows, PINNED[model], rtol=0.003, atol=0.1)


def test_a_seed_draws_its_pinned_random_tumor(scan):
    (tumor,) = in_float32("volumetric").random_tumors(scan, 1)
    assert tumor == Tumor(center=(-25.5, -6.5, -8.5), radii=(22.2, 10.7, 8.1), seed=917017018, prominence=1.05)
