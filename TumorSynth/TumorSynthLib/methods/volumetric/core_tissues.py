"""The draft of a core: living and dead tumor, fluid, vessels and blood."""

import torch

from ...compute.clouds import Clouds, lead, sheet
from ...compute.randomness import stream
from ...compute.tensors import to_tensor
from ...domain.contrasts import CONTRASTS
from ...models.styles import Look
from .palette import Palette, shaded

_T1C = CONTRASTS.index("t1c")
_POCKETS = 4
# What each adds to the normalized intensity of FLAIR, T1, T1c and T2.
_VESSEL = (-0.35, -0.12, 0.9, -0.22)  # A flow void, but for the contrast agent.
_CAPSULE, _SEPTUM = (-0.4, 0.1, 0, -0.28), (-0.3, 0.1, -0.15, -0.18)
_LINING, _CLOTTED = (0.45, 0.04, 0, 0), (-1.2, -0.3, -0.15, -0.35)
_FRESH_BLOOD, _OLD_BLOOD = (0.1, 0.45, 0.3, -0.1), (-0.55, -0.08, -0.08, -0.35)


def core_tissues(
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
    values = shaded(palette, 0, necrosis, near[0], mixed(palette.looks[0], wide, narrow), second)
    if palette.kind != "cystic":
        values = _with_pockets(values, palette, bent, necrosis * near[0][0])
    # Living tumor lies in folds around its vessels.
    living = mixed(palette.looks[2], 0.6 * broad + 0.4 * septa, 0.5 - 0.6 * folds.abs() + 0.3 * fine)
    rim = shaded(palette, 2, core - necrosis, near[2], living, second)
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
    """In some tumors, dead tissue melts into pockets, each of one even fluid, with thin walls between them."""
    rng = stream(palette.seed, "pockets")
    size, offset = rng.uniform(0.55, 1.15), to_tensor(rng.standard_normal(3)).to(points)
    # Protein makes the fluid brighter than CSF on T1 and FLAIR.
    protein = to_tensor((rng.uniform(0, 1) + 0.15 * rng.standard_normal(_POCKETS)).clip(0, 1)).to(points)
    if rng.random() >= (0.35 if palette.kind == "non-enhancing" else 0.6):
        return values
    total = depth.sum().clamp_min(1)
    radius = (total / 4.19) ** (1 / 3) * size
    middle = points @ depth / total + 0.35 * radius * offset
    depths = radius * Clouds(palette.seed).balls("pockets", (points - middle[:, None]) / radius, _POCKETS, 0.6)
    inmost, ahead = lead(depths)
    thin, thick = palette.fluids.to(points)[:, :, None]
    fluid = torch.lerp(thin, thick, ((depths == inmost) * protein[:, None]).sum(0))
    return torch.lerp(values, fluid, torch.sigmoid(3 * inmost) * (1 - 0.55 * sheet(ahead, 1.0)) * 0.8)
