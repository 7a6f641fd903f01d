"""The ground that a tumor grows on: sulci close before it, where ventricles, cisterns and dura do not."""

import torch
from torch.utils.weak import WeakIdKeyDictionary

from ...compute.filters import blur
from ...scans.barriers import is_open
from ...scans.tissue import CSF

_SIGMA_VOXELS, _EDGE = 1.5, 0.1  # Together they close a gap of up to about 4 mm.

_closed = WeakIdKeyDictionary()


def with_sulci_closed(ground: torch.Tensor) -> torch.Tensor:
    """A ground map whose narrow gaps are open, as CSF. It is made once, and lives as long as `ground`."""
    if ground not in _closed:
        opened = is_open(ground)
        closed = blur((blur(opened.float(), _SIGMA_VOXELS) > _EDGE).float(), _SIGMA_VOXELS) > 1 - _EDGE
        _closed[ground] = ground.masked_fill(closed & ~opened, CSF)
    kept: torch.Tensor = _closed[ground]
    return kept
