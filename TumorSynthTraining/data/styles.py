"""Measures a training patient's style."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy import stats

from TumorSynthLib.compute.filters import blur, blur_within
from TumorSynthLib.compute.ranking import largest_piece
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.methods.volumetric.core import FORM_SIZE
from TumorSynthLib.methods.volumetric.draft import depths
from TumorSynthLib.methods.volumetric.palette import knot_shares
from TumorSynthLib.methods.volumetric.shading import EVERY, Shading
from TumorSynthLib.models.styles import Look

from .cache import TISSUE_STEPS, Case
from .cores import core_of
from .form import form_of, roughness

_FEWEST_VOXELS = 200
_MOST_VOXELS = 20_000
_LARGEST_CORE = 0.955  # Of the outer radius. Jittered, a larger one could leave next to no edema.
_LEAST_ENHANCING = 0.02  # Of the core. With less, a tumor counts as non-enhancing.
# A cyst is nearly as bright as CSF on T2, and its wall is smoother inside than most.
_CYST_ON_T2, _CYST_RAGGEDNESS = 0.85, 0.0
_WEIGHTS = np.array([1.0, 1.3, 0.8, 1.5])  # They bring the contrasts to about the same variation in a tumor.


@dataclass(frozen=True)
class Outline:
    """What a label map alone tells of a style; see `Style`. The offset is from the whole tumor's centroid."""

    radii: tuple[float, float, float]
    form: list[float]
    core_offset_ras: np.ndarray
    fingers: float


@lru_cache(maxsize=4096)
def outline_of(case: Case) -> Outline:
    whole, core, _ = nested_regions(np.array(case.array("labels")))
    whole = largest_piece(whole)
    outer, radius, dead = case.facts.foci[0].radii
    form, offset = [0.0] * FORM_SIZE, np.zeros(3)
    if (core := core & whole).sum() >= _FEWEST_VOXELS:
        offset = case.grid("labels").affine[:3, :3] @ (np.argwhere(core).mean(0) - np.argwhere(whole).mean(0))
    if real := core_of(case):
        form = form_of(*real.on_cube().float()).clamp(-2.5, 2.5).tolist()
    return Outline((outer, radius, dead), form, offset, float(roughness(torch.from_numpy(whole).float(), 1)))


def kind_of(case: Case) -> str:
    _, core, necrosis = as_drawn(case.facts.foci[0].radii)
    if necrosis == core:
        return "non-enhancing"
    if necrosis <= core / 2:
        return "solid"
    inside = looks_of(case)[0]
    is_fluid = inside and inside[0][CONTRASTS.index("t2")] > _CYST_ON_T2 and outline_of(case).form[3] < _CYST_RAGGEDNESS
    return "cystic" if is_fluid else "ring"


def as_drawn(radii_mm: Sequence[float]) -> list[float]:
    """The circles that a user would give."""
    outer, core, necrosis = radii_mm
    shrunk = min(_LARGEST_CORE * outer / max(core, 1e-6), 1)
    outer, core, necrosis = (round(radius, 1) for radius in (outer, shrunk * core, shrunk * necrosis))
    return [outer, core, core if necrosis**3 > (1 - _LEAST_ENHANCING) * core**3 else necrosis]


@lru_cache(maxsize=256)
def shading_of(case: Case) -> Shading:
    images, tissue, brain, healthy = (
        torch.from_numpy(np.array(case.array(name)[EVERY])).float() for name in ("images", "tissue", "brain", "healthy")
    )
    return Shading.of(
        images, tissue / TISSUE_STEPS, (healthy > 0) & (blur(brain - healthy, 0.8) < 0.02), case.grid("images")
    )


@lru_cache(maxsize=4096)
def looks_of(case: Case) -> list[tuple[list[float], Look] | None]:
    """The level and the look of necrosis, edema and enhancing tumor. None for a region that is too small."""
    grid, shading = case.grid("labels"), shading_of(case)
    white = shading.white_on(grid, torch.device("cpu"))
    images = (case.crop("images", grid).float() - white) / shading.gain(white.flatten(1)).view_as(white)
    images *= torch.tensor(case.measures.present).view(-1, 1, 1, 1)
    regions = torch.from_numpy(nested_regions(np.array(case.array("labels")))).float()
    inner = blur(case.crop("brain", grid).float(), 1) > 0.95
    masks = [(region > 0) & inner for region in (regions[2], regions[0] - regions[1], regions[1] - regions[2])]
    return [
        _look(images, mask, near) if mask.sum() >= _FEWEST_VOXELS else None
        for mask, near in zip(masks, depths(regions), strict=True)
    ]


def _look(images: torch.Tensor, mask: torch.Tensor, near: tuple[torch.Tensor, ...]) -> tuple[list[float], Look]:
    every = slice(None, None, int(mask.sum()) // _MOST_VOXELS + 1)

    def inside(values: torch.Tensor) -> np.ndarray:
        return values[..., mask][..., every].numpy().astype(float)

    smooth = blur_within(images, mask, 0.8)  # The scanner's noise is added apart.
    level = np.median(inside(images), 1)
    values = inside(smooth) - level[:, None]
    axes = np.linalg.eigh(np.cov(values * _WEIGHTS[:, None]))[1] * _WEIGHTS[:, None]
    axis = axes[:, -1] * np.copysign(1, axes[:, -1] @ [1, -1, 0.5, 1])  # Toward more water, or more enhancement.
    main = stats.norm.ppf(stats.rankdata(axis @ values) / (values.shape[1] + 1))
    hats = knot_shares(torch.from_numpy(main)).numpy()
    palette = np.linalg.lstsq(hats.T, values.T, rcond=None)[0]
    sizes, others = np.linalg.eigh(np.cov((values - palette.T @ hats) * _WEIGHTS[:, None]))
    depth = np.stack([(each - each.mean()) / np.hypot(each.std(), 0.03) for each in map(inside, near)])
    slopes = np.linalg.solve(depth @ depth.T / len(main) + 0.15 * np.eye(2), depth @ main / len(main))
    fine = axis @ inside(smooth - blur_within(images, mask, 2.5))
    fine_share = np.clip(2 * fine.var() / ((axis @ values).var() + 1e-9), 0.05, 0.8)
    look = Look(
        palette=palette.round(3).tolist(),
        second=(others[:, -1] * np.sqrt(abs(sizes[-1])) / _WEIGHTS).round(3).tolist(),
        along_depth=slopes.round(2).tolist(),
        fine_share=round(float(fine_share), 2),
    )
    return level.tolist(), look
