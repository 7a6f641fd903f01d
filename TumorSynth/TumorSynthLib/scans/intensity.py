"""Puts every scanner's intensities on one scale."""

from dataclasses import dataclass

import numpy as np
import torch

from ..domain.contrasts import CONTRAST_TITLES
from ..domain.errors import TumorSynthError

# In normalized intensity, from fluid or just below tissue to a typical tumor.
_WINDOWS = {"flair": (-0.9, 1.35), "t1": (-1.15, 0.8), "t1c": (-1.0, 1.2), "t2": (-0.4, 1.1)}


@dataclass(frozen=True)
class IntensityScale:
    """Maps the brain's median to 0 and its CSF to -1, or to +1 on T2, where fluid is bright.

    Tumor levels in these units follow the host's own tissue and fluid, and any gain or offset,
    z-scoring included, drops out.
    """

    median: float
    unit: float
    darkest: float
    spread: float  # The interquartile range, in normalized units: how much the tissues themselves differ.

    @classmethod
    def fit(cls, contrast: str, brain_values: np.ndarray) -> "IntensityScale":
        darkest, low, lower, median, upper, high = np.percentile(brain_values, [0, 1, 25, 50, 75, 99]).tolist()
        unit = high - median if contrast == "t2" else median - low
        if not unit > 1e-5 * abs(median):
            raise TumorSynthError(f"The {CONTRAST_TITLES[contrast]} holds no brain: it is uniform in the mask.")
        return cls(median, unit, darkest, (upper - lower) / unit)

    @property
    def black(self) -> float:
        """Where the scanner's zero lies, in normalized units."""
        return -self.median / self.unit

    def window(self, contrast: str) -> tuple[float, float]:
        """What to show as black and as white, in the scanner's units."""
        low, high = (self.median + self.unit * end for end in _WINDOWS[contrast])
        return max(low, self.darkest), high

    def normalize(self, values: torch.Tensor) -> torch.Tensor:
        return (values - self.median) / self.unit

    def restore(self, values: torch.Tensor) -> torch.Tensor:
        """Back in the scanner's units, and never darker than the host, so magnitudes stay positive."""
        return (values * self.unit + self.median).clamp_min(self.darkest)
