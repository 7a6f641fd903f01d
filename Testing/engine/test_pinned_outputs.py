"""What each shipped model makes of one request. Only new weights may change these numbers."""

import numpy as np
import pytest
import torch

from TumorSynthLib import Scan, Synthesizer, Tumor

TUMOR = Tumor((-28, 10, 22), (18, 12, 7), seed=1)

# For each label: its voxels, their centroid, and the mean and SD there of FLAIR, T1, T1c and T2.
PINNED = {
    "volumetric": [
        [180, 34.3, 74.3, 47.8, 560.3, 188.9, 526.8, 993.3, 21.9, 7.1, 60.0, 109.7],
        [2149, 36.2, 73.1, 48.5, 602.9, 208.6, 554.1, 590.3, 48.1, 13.4, 35.8, 98.7],
        [725, 33.5, 70.6, 47.8, 554.3, 190.8, 647.6, 724.1, 25.0, 11.0, 71.1, 86.1],
    ],
    "paper": [  # Its necrosis is so few voxels that one, by rounding, would count.
        [2173, 35.2, 73.0, 47.3, 698.8, 217.6, 579.7, 668.0, 72.2, 15.4, 48.1, 79.5],
        [649, 34.6, 72.1, 46.6, 684.7, 214.4, 859.9, 712.9, 75.3, 13.1, 108.2, 70.7],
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
    assert tumor == Tumor(center=(-29.5, -2.5, -0.5), radii=(22.2, 10.7, 8.1), seed=917017018, prominence=1.04)
