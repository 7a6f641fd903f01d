"""The measures give known answers on made-up inputs."""

import numpy as np
import pytest
import torch

from TumorSynthLib import Volume
from TumorSynthLib.compute.filters import blur
from TumorSynthLib.compute.noise import drawn_noise
from TumorSynthLib.domain.labels import labels_of
from TumorSynthLib.scans.scanner_noise import TILE, grain_tile
from TumorSynthTraining.evaluation import appearance
from TumorSynthTraining.evaluation.shapes import shape_measures


def noise(seed, size=32):
    return drawn_noise(np.random.default_rng(seed))(4, size, size, size)


def test_balls_are_spherical_wrapped_and_offset_by_what_they_were_moved():
    position = np.indices((50,) * 3).T - 25
    balls = [np.linalg.norm(position - (shift, 0, 0), axis=-1) < r for r, shift in ((20, 0), (12, 5), (8, 5))]
    measures = shape_measures(Volume(labels_of(np.stack(balls)), np.eye(4)))
    assert list(measures.values()) == pytest.approx([1, 1, 1, 1, 0.25], abs=0.04)


def test_a_faint_lattice_shows_at_its_own_period_only():
    lattice = 0.2 * torch.sin(torch.arange(32) * torch.pi / 2)
    two, four, eight = appearance.periodicity(noise(0) + lattice, np.ones((32,) * 3, bool))
    assert four > 4 * max(two, eight)


def test_the_classifier_tells_blurred_texture_but_not_fresh_noise():
    centers = appearance.patch_centers(np.pad(np.ones((30,) * 3, bool), 1), np.random.default_rng(0))

    def features(seeds, sigma):
        return [appearance.patch_features(blur(noise(seed), sigma), centers) for seed in seeds]

    assert appearance.classifier_auc(features(range(4), 0.5), features(range(4, 8), 0.5)) < 0.6
    assert appearance.classifier_auc(features(range(4), 0.5), features(range(4, 8), 0.6)) > 0.95


def test_grain_keeps_the_hosts_slice_direction_and_none_of_its_edges():
    images, white = blur(noise(0, TILE), (0, 0, 2)), torch.ones((TILE,) * 3, dtype=torch.bool)
    images[:, 40:] += 20
    white[38:] = False
    grain = grain_tile(images, white)
    assert grain.diff(dim=3).std() < 0.5 * grain.diff(dim=2).std()
    assert grain.std((0, 2, 3)).max() < 1.2 * grain.std()
