"""What each shipped model makes of one request. Only new weights may change these numbers."""

import numpy as np
import pytest
import torch

from TumorSynthLib import Scan, Synthesizer, Tumor

TUMOR = Tumor((-28, 10, 22), (18, 12, 7), seed=1)

# For each label: its voxels, their centroid, and the mean and SD there of FLAIR, T1, T1c and T2.
PINNED = {
    "volumetric": [
        [180, 34.4, 72.0, 47.1, 1184.2, 175.6, 571.4, 743.3, 214.6, 10.1, 52.6, 104.0],
        [2149, 37.0, 74.1, 46.1, 776.9, 202.6, 525.0, 618.1, 150.0, 8.7, 36.3, 117.5],
        [725, 34.5, 72.0, 47.4, 1025.5, 195.0, 632.2, 664.6, 226.9, 7.7, 44.8, 94.3],
    ],
    "paper": [  # Its necrosis is so few voxels that one, by rounding, would count.
        [2173, 35.2, 73.0, 47.3, 758.7, 218.4, 566.9, 569.7, 121.5, 13.5, 37.0, 89.3],
        [649, 34.6, 72.1, 46.6, 834.0, 205.8, 770.8, 617.0, 107.0, 12.6, 83.1, 64.0],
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
