"""What each shipped model makes of one request. Only new weights may change these numbers."""

import numpy as np
import pytest
import torch

from TumorSynthLib import Scan, Synthesizer, Tumor

TUMOR = Tumor((-28, 10, 22), (18, 12, 7), seed=1)

# For each label: its voxels, their centroid, and the mean and SD there of FLAIR, T1, T1c and T2.
PINNED = {
    "volumetric": [
        [180, 34.4, 73.0, 47.7, 1201.3, 174.6, 556.5, 788.2, 282.5, 8.3, 51.1, 157.1],
        [2149, 36.7, 74.2, 45.7, 772.5, 203.2, 528.9, 618.5, 147.8, 8.3, 36.9, 132.0],
        [725, 34.2, 72.3, 47.2, 1039.7, 193.7, 628.3, 678.8, 211.4, 7.6, 53.7, 106.1],
    ],
    "paper": [  # Its necrosis is so few voxels that one, by rounding, would count.
        [2173, 35.2, 73.0, 47.3, 691.3, 216.7, 600.6, 639.8, 70.2, 15.3, 49.5, 80.9],
        [649, 34.6, 72.1, 46.6, 678.5, 213.5, 889.1, 678.0, 74.1, 12.9, 111.4, 69.9],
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
    assert tumor == Tumor(center=(-37.5, 1.5, -4.5), radii=(22.2, 10.7, 8.1), seed=917017018, prominence=1.03)
