"""Between a scan's own array and the engine's tensors."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from TumorSynthLib.compute.tensors import CPU, fetched, store


@given(
    st.sampled_from(["u1", "i2", "u2", ">i2", "i4", "f4", "f8"]),
    st.permutations(range(3)),
    st.sets(st.integers(0, 2)),
    st.integers(0, 1000),
)
def test_storing_changes_only_the_chosen_voxels_in_any_type_and_memory_order(dtype, order, flips, seed):
    rng = np.random.default_rng(seed)
    # Beyond what float32 holds exactly, where the type allows.
    values = rng.integers(2**31, size=(5, 6, 7)).astype(dtype)
    view = np.flip(values, tuple(flips)).transpose(order)[1:]
    chosen = rng.random(view.shape) < 0.5
    wanted = np.where(chosen, 7, view)
    tensor = fetched(view, CPU)
    assert np.array_equal(tensor, view.astype(np.float32))
    store(view, tensor.masked_fill(torch.tensor(chosen), 7), torch.tensor(chosen))
    assert np.array_equal(view, wanted)
