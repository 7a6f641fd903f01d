"""How a painting fades into its host."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..compute.filters import blur

MARGIN_VOXELS = 5  # How far around its labels a method must paint, for the fade to end inside its box.


def opacity(tumor: torch.Tensor, spacing_mm: ArrayLike = 1) -> torch.Tensor:
    """1 in the tumor, fading to 0 about 3 mm outside it, as real edema fades past its drawn outline.

    About 1% of this Gaussian lies beyond 5 mm, well under the cut, so no voxel that far is touched.
    """
    return torch.maximum(((blur(tumor, 1.5 / np.asarray(spacing_mm)) - 0.035) * 6).clamp_(0, 1), tumor)
