"""Where in the brain a contrast has an image: a slab, or a scan resampled from one, leaves the rest empty."""

import numpy as np
import torch

from ..compute.resampling import resample
from ..compute.tensors import to_array, to_tensor
from ..domain.volume import Grid, Volume
from .brain_mask import background_of, filled

_STEP = 4
_LEAST_MISSING = 0.03  # Masks and fields of view differ by this much at the surface, which does no harm.


def partial_coverage(volume: Volume, image: torch.Tensor, grid: Grid, inner: torch.Tensor) -> torch.Tensor | None:
    """A mask on `grid`, where `image` is the volume; None if it covers next to all of the `inner` brain."""
    values = to_array(image[::_STEP, ::_STEP, ::_STEP])
    # Beyond its grid a volume reads as 0. Black fluid inside the brain is a hole, and is filled.
    shown = filled((values != 0) & ~np.isclose(values, background_of(volume), rtol=1e-5, atol=0))
    if np.mean(~shown[to_array(inner[::_STEP, ::_STEP, ::_STEP])]) < _LEAST_MISSING:
        return None
    return resample(to_tensor(shown), grid.lattice(0, shown.shape, _STEP), grid) > 0.5
