"""A patch of a patient's tumor, beside the engine's draft of the same labels in a made-up healthy host."""

from functools import lru_cache

import numpy as np
import torch

from TumorSynthLib.compute.filters import blur, blur_within
from TumorSynthLib.compute.tensors import CPU
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.domain.tumor import KINDS
from TumorSynthLib.domain.volume import Grid
from TumorSynthLib.methods.volumetric.draft import Host, draft
from TumorSynthLib.methods.volumetric.palette import Palette, darkest_in, fluids_in
from TumorSynthLib.models.styles import PALETTE_KNOTS, Look
from TumorSynthLib.scans.scanner_noise import grain_from
from TumorSynthLib.scans.scanner_sharpness import relative_spectrum
from TumorSynthLib.scans.tissue import WHITE

from .cache import TISSUE_STEPS, Case
from .styles import kind_of, looks_of, shading_of

PATCH = 48
_FLAT = [0.0] * 4, Look([[0.0] * 4] * len(PALETTE_KNOTS), [0.0] * 4, [0, 0], 0.3)


def drafted_patch(case: Case, rng: np.random.Generator) -> dict[str, torch.Tensor]:
    """What the engine's `paint_inputs` takes, without a batch axis, and the patient's own "target"."""
    grid, kind, shading = _some_box(case, rng), kind_of(case), shading_of(case)
    target, stand_in, brain = (case.crop(name, grid).float().contiguous() for name in ("images", "host", "brain"))
    regions = torch.from_numpy(nested_regions(case.crop("labels", grid).contiguous().numpy())).float()
    white, outside = shading.white_on(grid, CPU), brain - regions[0]
    # Under the tumor the stand-in is the other hemisphere. The tissue outside is continued over the seam between them.
    near = blur(outside, 1.5)
    continued = blur(stand_in * outside, 1.5) / near.clamp_min(1e-6)
    images = torch.lerp(white, torch.lerp(stand_in, continued, regions[0] * (6 * near).clamp_max(1)), brain)
    # Where a tumor leaves the tissues their shape, the patient's own images tell which they were.
    spared = regions[0] - regions[1] * (kind != "non-enhancing")
    tissue = torch.lerp(
        case.crop("tissue", grid) / TISSUE_STEPS, _tissue_under(target, spared, rng.uniform(0, 0.3)), regions[0]
    )
    levels, looks = zip(*(region or _FLAT for region in looks_of(case)), strict=True)
    fluids = fluids_in(shading, np.array(levels))
    palette = Palette(kind, torch.tensor(levels), looks, darkest_in(shading), fluids, 1.0, int(rng.integers(2**31)))
    cover, change = draft(regions, Host(images, white, blur(tissue, 0.7), shading), palette)
    return {
        "target": torch.lerp(white, target, brain) - white,
        "host": images - white,
        "change": change,
        "grain": grain_from(_grain(case), grid.shape, rng),
        "cover": cover[None],
        "regions": regions,
        "brain": brain[None],
        "kind": torch.tensor([float(kind == each) for each in KINDS]),
    }


@lru_cache(maxsize=2048)
def spectrum_of(case: Case) -> torch.Tensor:
    return relative_spectrum(*(case.crop(name, case.grid("images")) for name in ("images", "healthy")))


def _tissue_under(images: torch.Tensor, mask: torch.Tensor, strength: float) -> torch.Tensor:
    """Gray matter takes up less water than white, and is darker than it on FLAIR and T2."""
    water = images[0] + 2 * images[3]
    detail = (blur_within(water, mask, 1.3) - blur_within(water, mask, 5)) * mask
    return (WHITE + strength * detail * (detail.square().sum() / mask.sum().clamp_min(1) + 1e-4).rsqrt()).clamp(
        0.4, WHITE
    )


def _some_box(case: Case, rng: np.random.Generator) -> Grid:
    """Most center on the core, which is small and has the most to learn."""
    whole, core = _centers(case)
    center = rng.choice(core if len(core) and rng.random() < 0.65 else whole) + rng.integers(3, size=3)
    grid = case.grid("labels")
    spare = np.array(grid.shape) - PATCH
    return grid.lattice(np.clip(center - PATCH // 2, np.minimum(spare // 2, 0), np.maximum(spare, spare // 2)), PATCH)


@lru_cache(maxsize=256)
def _centers(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Every third voxel of the whole tumor, and of the core."""
    whole, core, _ = nested_regions(np.asarray(case.array("labels"))[::3, ::3, ::3])
    return 3 * np.argwhere(whole if whole.any() else ~whole), 3 * np.argwhere(core)


@lru_cache(maxsize=64)
def _grain(case: Case) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(case.array("grain")))
