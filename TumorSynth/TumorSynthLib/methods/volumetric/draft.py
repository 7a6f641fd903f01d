"""From labels to a draft of the tumor in all contrasts. Training builds its inputs with these same functions.

Each region has one map of its main variation, which the style's palette turns into all four contrasts. So a wall, a
cyst or a septum can be traced in each of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ...compute.clouds import Clouds, lead, sheet
from ...compute.filters import blur, soft_clip
from ...compute.randomness import stream
from ...compute.tensors import to_tensor
from ...domain.contrasts import CONTRASTS
from ...models.styles import PALETTE_KNOTS, Look
from .edema import soaking
from .shading import Shading

# In normalized intensity, for FLAIR, T1, T1c and T2.
_VESSEL = (-0.35, -0.12, 0.9, -0.22)  # Added: a flow void, but for the contrast agent.
_SPARED_GRAY, _POCKETS = 0.65, 4
_T1, _T1C = CONTRASTS.index("t1"), CONTRASTS.index("t1c")
_LEAST_UPTAKE = 0.18  # Of white matter's signal, by which necrosis is brighter on T1c than on T1.
_CAPSULE, _SEPTUM = (-0.4, 0.1, 0, -0.28), (-0.3, 0.1, -0.15, -0.18)
_LINING, _CLOTTED = (0.45, 0.04, 0, 0), (-1.2, -0.3, -0.15, -0.35)
_FRESH_BLOOD, _OLD_BLOOD = (0.1, 0.45, 0.3, -0.1), (-0.55, -0.08, -0.08, -0.35)


@dataclass(frozen=True, eq=False)
class Host:
    """What lies under a tumor, on the box that is painted.

    images, white: each contrast, and its white matter nearby. tissue: see `tissue_map`.
    """

    images: torch.Tensor
    white: torch.Tensor
    tissue: torch.Tensor
    shading: Shading


@dataclass(frozen=True, eq=False)
class Palette:
    """What a tumor is painted with.

    levels: (3, 4), by how much necrosis, edema and enhancing tumor differ from white matter.
    darkest: (4), the same of CSF, where that is dark.
    fluids: (2, 4), the same of a cyst's fluid with little protein and with much.
    has_both_t1: whether the host has a T1 and a T1c, which must then agree.
    """

    kind: str
    levels: torch.Tensor
    looks: Sequence[Look]
    darkest: torch.Tensor
    fluids: torch.Tensor
    prominence: float
    seed: int
    has_both_t1: bool = False


def depths(regions: torch.Tensor) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """For necrosis, edema and enhancing tumor: how much of that region is near each voxel, and how much core."""
    whole, core, necrosis = blur(regions, 3)
    return [(necrosis, core), (whole, core), (blur(regions[1] - regions[2], 1.3), core)]


def knot_shares(main: torch.Tensor) -> torch.Tensor:
    """(knot, point): how much each of PALETTE_KNOTS counts at these values of a region's main variation."""
    knots = to_tensor(PALETTE_KNOTS).to(main)[:, None]
    return (1 - (main.clamp(knots[0], knots[-1]) - knots).abs() / (knots[1] - knots[0])).clamp_min(0)


def draft(regions: torch.Tensor, host: Host, palette: Palette) -> tuple[torch.Tensor, torch.Tensor]:
    """How much of each voxel the tumor covers, and by how much that makes each contrast differ from white matter.

    regions: the shares of whole tumor, core and necrosis.
    """
    shape, clouds, rng = regions.shape[1:], Clouds(palette.seed), stream(palette.seed, "draft")
    # Steepening a blur makes a border sharp, without the steps of its voxels.
    near, crisp = depths(regions), blur(regions, 1).mul_(2.4).sub_(0.7).clamp_(0, 1).lerp_(regions, 0.1)
    whiteness = soaking(host.tissue)
    # Edema fades out through deep white matter, and stops short at the cortex.
    large, infiltrates = near[1][0].max() ** 8, palette.kind == "non-enhancing"  # Near 0 under a radius of 5 mm.
    fading = (near[1][0] * 1.5 - 0.2).clamp(0, 1)
    cover = torch.lerp(crisp[0], fading, rng.uniform(0.1, 0.7) * large * whiteness)
    # Gray matter takes up little water, so it still shows between the fingers. Sulci close.
    gray = (1 - whiteness) * (4 * host.tissue - 0.6).clamp(0.5, 1)
    cover = (cover * (1 - _SPARED_GRAY * large * (0.6 if infiltrates else 1) * gray)).maximum(crisp[1])
    index = (cover.flatten() > 0.004).nonzero()[:, 0]

    def at(values: torch.Tensor) -> torch.Tensor:
        return values.flatten(-3).index_select(-1, index)

    points = torch.stack([index // (shape[1] * shape[2]), index // shape[2] % shape[1], index % shape[2]]).float()
    whole, core, necrosis = at(regions)
    near_at, tissue = [(at(own), at(of_core)) for own, of_core in near], at(whiteness)
    gain = host.shading.gain(at(host.white))

    # Water parts the fibers, which fan out from the tumor.
    from_middle = points - points @ (core + 0.05 * whole)[:, None] / (core + 0.05 * whole).sum().clamp_min(1e-3)
    fanned = from_middle * (25 / from_middle.square().sum(0).sqrt().clamp_min(4)) ** 0.8
    water = 0.35 * clouds.at("water", points, 6, 1.8) + 0.12 * clouds.at("fibers", fanned, 1.0, 1.6)
    wetness = water + 2.2 * tissue
    values = _shaded(palette, 1, whole - core, near_at[1], wetness, 0.5 * clouds.at("cells", points, 7))
    # The host's own sulci and vessels show through.
    showing = soft_clip(at(host.images) - at(blur(host.images, 1.3)), 0.5) / gain
    # A small tumor spares no cortex, and adds to it.
    showing += 0.7 * (1 - large) * soft_clip(at(host.images) - at(host.white), 0.5) / gain

    border = at(blur(regions[1], 1.2))
    solid = border if infiltrates else at(crisp[1])
    inner = (border > 0.01).nonzero()[:, 0]
    if len(inner):
        parts = (at(crisp[2]), solid.clamp_min(1e-3), border, core, necrosis, tissue, points)
        inside, lines = _core(
            palette, [tuple(each[inner] for each in pair) for pair in near_at], *(p[..., inner] for p in parts)
        )
        # Only enhancement ends sharply all around. In other contrasts the core mostly blends into the edema.
        blending = torch.sigmoid(2.5 * clouds.at("blending", points[:, inner], 6) - 1.5)
        share = torch.lerp(
            solid[inner], (2.2 * near_at[1][1][inner] - 0.5).clamp(0, 1) * border[inner] ** 0.3, blending
        )
        share = share.repeat(len(values), 1)
        share[_T1C] = solid[inner]
        values[:, inner] = torch.lerp(values[:, inner], inside, share) + lines
    living = 1 - solid * (0.3 if infiltrates else 1)
    values = palette.prominence * values + living * showing
    if palette.has_both_t1:  # A contrast agent darkens nothing.
        on_t1, on_t1c = (host.shading.typical - host.shading.black).flatten()[[_T1, _T1C]].tolist()
        # Nor may it seem to, where the coil favors the T1.
        uptake = _LEAST_UPTAKE + (gain[_T1] / gain[_T1C] - 1).clamp(0, 0.2)
        excess = (values[_T1] / on_t1 - values[_T1C] / on_t1c + uptake).clamp_min(0) * at(crisp[2])
        values[_T1] -= 0.5 * on_t1 * excess
        values[_T1C] += 0.5 * on_t1c * excess
    values = values.maximum(palette.darkest[:, None].to(values))
    change = torch.zeros_like(host.images)
    change.flatten(1).index_copy_(1, index, values * gain * at(cover))
    return cover, change


def _core(
    palette: Palette,
    near: list[tuple[torch.Tensor, ...]],
    dead: torch.Tensor,
    solid: torch.Tensor,
    border: torch.Tensor,
    core: torch.Tensor,
    necrosis: torch.Tensor,
    tissue: torch.Tensor,
    points: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The core's intensities, and what thin things add to them: a capsule, septa, vessels and blood."""
    clouds, rng = Clouds(palette.seed), stream(palette.seed, "core's tissues")
    bent = points + 0.9 * torch.stack([clouds.at(f"bend {axis}", points, 2.2) for axis in range(3)])
    broad, patches = clouds.at("debris", bent, 8), clouds.at("compartments", bent, 6.5)
    # Folds change fastest with depth, so they lie along the core's surface.
    folds, fine = clouds.at("folds", bent + 8 * near[2][1], 2), clouds.at("specks", bent, 0.65, 2)
    septa = clouds.at("septa", bent, 3.6)
    second = 0.6 * clouds.at("second", bent, 6) + 0.3 * fine

    def mixed(look: Look, wide: torch.Tensor, narrow: torch.Tensor) -> torch.Tensor:
        return (1 - look.fine_share) ** 0.5 * wide + look.fine_share**0.5 * narrow

    def added(color: tuple[float, ...], amount: torch.Tensor) -> torch.Tensor:
        return to_tensor(color).to(amount)[:, None] * amount

    # Solid parts are mottled, and fluid is even.
    wide, narrow = (
        0.6 * broad + 0.8 * torch.tanh(12 * patches),
        (0.45 * fine + 0.3 * folds) * torch.sigmoid(-4 * patches),
    )
    if palette.kind == "non-enhancing":  # It swells the gyri, which still show in it.
        wide = 0.8 * broad + 0.2 * torch.tanh(8 * patches) + 0.9 * tissue
    values = _shaded(palette, 0, necrosis, near[0], mixed(palette.looks[0], wide, narrow), second)
    if palette.kind != "cystic":
        values = _with_pockets(values, palette, bent, necrosis * near[0][0])
    # Living tumor lies in folds around its vessels.
    living = mixed(palette.looks[2], 0.6 * broad + 0.4 * septa, 0.5 - 0.6 * folds.abs() + 0.3 * fine)
    rim = _shaded(palette, 2, core - necrosis, near[2], living, second)
    # The rim's outer layer has the most vessels, and enhances all around.
    usual, outside = palette.levels[[2, 1], _T1C].tolist()
    rim[_T1C] = torch.lerp(
        rim[_T1C], 0.5 * (rim[_T1C].clamp_min(usual) + 1.02 * usual), 0.85 * (5 - 5 * border).clamp(0, 1)
    )
    # A thin rim loses its peak to the blur, here and in the patient that it was measured in.
    rim[_T1C] += (0.8 - 0.75 * near[2][0]) * (rim[_T1C] - outside)
    enhancing = (1 - dead / solid).clamp(0, 1) * (palette.kind != "non-enhancing")
    if palette.kind in ("ring", "solid"):
        # Away from the surface, tumor dies between its folds, and strands of it live on in the necrosis.
        starved = (4 * border - 3).clamp(0, 1) * torch.sigmoid(
            4 * (folds.abs() + 1.2 * near[0][0] - rng.uniform(0.8, 1.3))
        )
        alive = sheet(folds, 0.5) * torch.sigmoid(3 * (7 * near[2][0] + 0.6 * septa - rng.uniform(0, 1.2)))
        enhancing = (enhancing * (1 - 0.4 * starved)).maximum(0.35 * alive * (near[2][0].max() > 0))
    values = torch.lerp(values, rim, enhancing)
    # A vessel runs where two clouds both change their sign.
    threads = sheet(clouds.at("vessels", bent, 2.2), 0.34)
    vessels = sheet(septa, 0.21) * threads * torch.sigmoid(3 * (rng.uniform(-0.7, 0.7) - broad))
    threads = threads * sheet(folds, 0.36)
    lines = added(
        _VESSEL, rng.uniform(0.5, 1.2) * vessels * solid * (0.4 * (palette.kind != "cystic") + 0.6 * enhancing)
    )
    if palette.kind == "non-enhancing":
        return values, lines
    lining = (dead / solid).clamp_max(1)
    capsule = (4 * border * (1 - border)) ** 2 * torch.sigmoid(3 * (septa + 0.5 * folds - rng.uniform(0, 1.6)))
    lines += added(_CAPSULE, rng.uniform(0.2, 0.9) * capsule * (3 * near[2][1]).clamp_max(1))
    # What has only just died lines the rim, and is bright on FLAIR.
    lines += added(_LINING, max(rng.uniform(-0.6, 1), 0) * 4 * lining * (1 - lining) * solid)
    if palette.kind != "cystic":
        lines += added(
            _SEPTUM, rng.uniform(0.4, 1.1) * sheet(septa, 0.21) * solid * torch.sigmoid(2 * (folds - patches))
        )
        # Clotted vessels dot the dead tissue.
        lines += added(
            _CLOTTED, rng.uniform(0, 1.2) * threads * dead * torch.sigmoid(3 * (patches + rng.uniform(-1, 1)))
        )
        clots = clouds.at("blood", bent, 2.2) + fine + 2 * near[2][0] * (1 - enhancing) - rng.uniform(2.2, 4.0)
        lines += added(_OLD_BLOOD, solid * torch.sigmoid(7 * clots))
        lines += added(_FRESH_BLOOD, solid * torch.sigmoid(7 * (clots - 0.5)) * (rng.random() < 0.6))
    return values, lines


def _with_pockets(values: torch.Tensor, palette: Palette, points: torch.Tensor, depth: torch.Tensor) -> torch.Tensor:
    """Dead tissue melts into a cluster of pockets, each of one even fluid, with thin walls between them."""
    rng = stream(palette.seed, "pockets")
    total = depth.sum().clamp_min(1)
    radius = (total / 4.19) ** (1 / 3) * rng.uniform(0.55, 1.15)
    middle = points @ depth / total + 0.35 * radius * to_tensor(rng.standard_normal(3)).to(points)
    depths = radius * Clouds(palette.seed).balls("pockets", (points - middle[:, None]) / radius, _POCKETS, 0.6)
    inmost, ahead = lead(depths)
    # Protein makes the fluid brighter than CSF on T1 and FLAIR.
    protein = to_tensor((rng.uniform(0, 1) + 0.15 * rng.standard_normal(_POCKETS)).clip(0, 1)).to(points)
    own = ((depths == inmost) * protein[:, None]).sum(0)
    thin, thick = palette.fluids.to(points)[:, :, None]
    fluid = torch.lerp(thin, thick, own)
    melted = rng.random() < (0.35 if palette.kind == "non-enhancing" else 0.6)
    share = torch.sigmoid(3 * inmost) * (1 - 0.55 * sheet(ahead, 1.0)) * (0.8 * melted)
    return torch.lerp(values, fluid, share)


def _shaded(
    palette: Palette,
    region: int,
    weight: torch.Tensor,
    near: Sequence[torch.Tensor],
    noise: torch.Tensor,
    second: torch.Tensor,
) -> torch.Tensor:
    """(contrast, point): one region's intensities, also a little beyond the points that `weight` gives it."""
    look = palette.looks[region]
    weight = (weight + 1e-6) / (weight + 1e-6).sum()

    def standard(values: torch.Tensor, least_sd: float) -> torch.Tensor:
        values = values - values @ weight
        return values * (values.square() @ weight + least_sd**2).rsqrt()

    following = sum(slope * standard(depth, 0.03) for slope, depth in zip(look.along_depth, near, strict=True))
    rest = max(1 - float(np.square(look.along_depth).sum()), 0.25) ** 0.5
    # A patient's region also fades at its edge because the scanner blurs it, and that is done later.
    main = 1.1 * standard(0.8 * following + rest * standard(noise, 0.3), 0.1)
    colors, seconds = (to_tensor(each).to(main) for each in (look.palette, look.second))
    shaded = torch.addmm(palette.levels[region, :, None].to(main), colors.T, knot_shares(main))
    return shaded.addcmul_(seconds[:, None], second)
