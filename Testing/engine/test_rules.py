"""Rules of the volumetric method, on made-up fields."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from TumorSynthLib.domain.volume import RAS
from TumorSynthLib.methods.centering import centered, voxel_count
from TumorSynthLib.methods.volumetric.paint import reconcile_t1s
from TumorSynthLib.methods.volumetric.shading import Shading

GRID = RAS.lattice(-20, 41)
POINTS = GRID.to_ras(np.moveaxis(np.indices(GRID.shape), 0, -1))


def test_a_region_that_would_flip_between_two_lobes_still_keeps_to_its_center():
    lobes = [np.linalg.norm(POINTS - (side, 0, 0), axis=-1) for side in (-9, 9)]
    field = -np.minimum(lobes[0], lobes[1] + 0.1).astype(np.float32) / 10
    region, _ = centered(field, np.ones(GRID.shape, bool), GRID, (0, 0, 0), 7, 0.22)
    assert np.linalg.norm(POINTS[region].mean(0)) <= 0.22 * 7
    assert abs(region.sum() / voxel_count(7, GRID) - 1) < 0.01


@given(t1=st.floats(-0.6, 0.3), t1c=st.floats(-0.6, 0.3))
def test_painted_necrosis_is_no_brighter_on_t1_than_on_t1c_and_is_else_left_alone(t1, t1c):
    necrosis, white = torch.tensor(np.linalg.norm(POINTS, axis=-1) < 6).float(), torch.zeros(4, *GRID.shape)
    painted = torch.tensor([0.5, t1, t1c, 0.5]).view(4, 1, 1, 1) * necrosis
    images = painted.clone()
    reconcile_t1s(images, necrosis, white, Shading(GRID, white, torch.zeros(4, 1, 1, 1), -torch.ones(4, 1, 1, 1)))
    levels = images[:, necrosis > 0].median(1).values
    assert levels[1] < levels[2] and torch.equal(images[[0, 3]], painted[[0, 3]])
    assert t1c < t1 + 0.1 or torch.equal(images, painted)
