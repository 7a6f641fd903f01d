"""Signs that a radiologist would check, as numbers. Intensities are over the median of white matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage, stats

from TumorSynthLib import Result
from TumorSynthLib.compute.filters import blur, high_pass
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthLib.domain.contrasts import CONTRAST_TITLES, CONTRASTS
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.domain.volume import bounding_box

from ...data.cache import Case
from ...data.prepare_case import labels_on
from .shapes import pieces

_NOISES = ("flair", "t1c")
_LEVELS = (("edema", "flair"), ("edema", "t2"), ("enhancing", "t1c"), ("necrosis", "t1"), ("necrosis", "t2"))
_APART = (
    ("flair", "edema", "around"),
    ("t1c", "enhancing", "edema"),
    ("t1c", "enhancing", "necrosis"),
    ("t2", "necrosis", "enhancing"),
)
PIECES = "pieces of enhancing tumor"
_FEWEST_VOXELS, _AROUND_MM = 100, 4
_T1 = CONTRASTS.index("t1")


@dataclass(frozen=True, eq=False)
class Signs:
    """One tumor's images in a box around it, and what the rest of its brain adds. For voxels of about 1 mm.

    noise: for each contrast, the high-pass SD in white matter.
    fluid: for each, the first percentile of the normal brain, which is CSF on T1 and T1c.
    """

    images: np.ndarray
    regions: dict[str, np.ndarray]
    noise: np.ndarray
    fluid: np.ndarray

    @classmethod
    def of(cls, signal: torch.Tensor, brain: torch.Tensor, labels: np.ndarray) -> "Signs":
        """signal: the four contrasts, with the scanner's zero at 0."""
        whole, core, necrosis = nested_regions(labels)
        normal, images = brain.numpy() & ~whole, signal.numpy()
        t1 = images[_T1]
        low, high = np.percentile(t1[normal][::7], [65, 95])
        white = normal & (t1 >= low) & (t1 <= high)
        # The brain's outer millimeters mix with the background, which would pass for CSF.
        inner = normal & (blur(brain.float(), 2) > 0.97).numpy()
        deep_white = ndimage.binary_erosion(white)  # At its border a high-pass sees anatomy.
        unit = np.median(images[:, white][:, ::7], axis=1)
        box = tuple(slice(max(side.start - 8, 0), side.stop + 8) for side in bounding_box(whole))
        regions = {
            "edema": whole[box] & ~core[box],
            "enhancing": core[box] & ~necrosis[box],
            "necrosis": necrosis[box],
            "around": normal[box] & (ndimage.distance_transform_edt(~whole[box]) <= _AROUND_MM),
        }
        return cls(
            images[(slice(None), *box)] / unit[:, None, None, None],
            regions,
            high_pass(signal).numpy()[:, deep_white].std(1) / unit,
            np.percentile(images[:, inner][:, ::7], 1, axis=1) / unit,
        )

    @classmethod
    def of_result(cls, result: Result) -> "Signs":
        anatomy = result.scan.anatomy
        signal = torch.stack([resample_volume(result.volumes[contrast], anatomy.grid) for contrast in CONTRASTS])
        return cls.of(signal * anatomy.brain, anatomy.brain, labels_on(result.labels, anatomy.grid).numpy())

    @classmethod
    def of_case(cls, case: Case) -> "Signs":
        grid = case.grid("images")
        images, brain, labels = (case.crop(name, grid).contiguous() for name in ("images", "brain", "labels"))
        black = torch.tensor([case.measures.black_levels[contrast] for contrast in CONTRASTS])
        return cls.of((images.float() - black.view(-1, 1, 1, 1)) * brain, brain, labels.numpy())

    def level(self, region: str, contrast: str) -> float:
        """NaN where the region is all but absent, as is every sign."""
        values = self._values(region, contrast)
        return float(np.median(values)) if len(values) >= _FEWEST_VOXELS else np.nan

    def measures(self) -> dict[str, float]:
        titles = CONTRAST_TITLES
        return {
            **{f"noise on {titles[name]}": float(self.noise[CONTRASTS.index(name)]) for name in _NOISES},
            **{f"{region} on {titles[name]}": self.level(region, name) for region, name in _LEVELS},
            "mottle of necrosis on T2": self._mottle(),
            **{f"apart on {titles[name]}: {a}, {b}": self._apart(name, a, b) for name, a, b in _APART},
            PIECES: pieces(self.regions["enhancing"])[1] or np.nan,
        }

    def _values(self, region: str, contrast: str) -> np.ndarray:
        return np.asarray(self.images[CONTRASTS.index(contrast)][self.regions[region]])

    def _mottle(self) -> float:
        inside = ndimage.binary_erosion(self.regions["necrosis"], iterations=2)
        if inside.sum() < _FEWEST_VOXELS:
            return np.nan
        t2 = torch.from_numpy(self.images[CONTRASTS.index("t2")])
        return float((t2 - blur(t2, 2))[inside].std() / t2[inside].mean())

    def _apart(self, contrast: str, first: str, second: str) -> float:
        """The AUC between two regions' voxels, whichever is the brighter."""
        a, b = (self._values(region, contrast) for region in (first, second))
        if min(len(a), len(b)) < _FEWEST_VOXELS:
            return np.nan
        auc = float(stats.mannwhitneyu(a, b).statistic) / len(a) / len(b)
        return max(auc, 1 - auc)


@dataclass(frozen=True)
class Quartiles:
    low: float
    median: float
    high: float


def quartiles(tumors: Sequence[dict[str, float]]) -> dict[str, Quartiles]:
    """Of each sign, over the tumors that have it."""
    present = {name: [each[name] for each in tumors if np.isfinite(each[name])] for name in tumors[0]}
    return {name: Quartiles(*np.percentile(each, [25, 50, 75]).tolist()) for name, each in present.items() if each}


def lies_within(name: str, synthetic: Quartiles, patients: Quartiles) -> bool:
    """Raters leave specks of enhancement, which a generator need not repeat."""
    return synthetic.median <= patients.high and (name == PIECES or synthetic.median >= patients.low)
