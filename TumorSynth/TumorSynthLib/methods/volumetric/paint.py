"""Paints labeled regions into a host. Training builds its inputs with these same functions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ...compute.filters import blur, blur_each
from ...compute.noise import Noise
from ...compute.tensors import Network, channels_last, to_tensor
from ...domain.contrasts import CONTRASTS
from ...scans.scanner_noise import point_spread
from ...scans.scanner_sharpness import as_scanned

BOX_MULTIPLE = 8
NOISE_CHANNELS = 8


def one_hot(labels: torch.Tensor) -> torch.Tensor:
    """(..., i, j, k) labels as (..., 3, i, j, k): necrosis, edema, enhancing."""
    return (labels.unsqueeze(-4) == torch.arange(1, 4, device=labels.device).view(3, 1, 1, 1)).float()


def paint_noise(noise: Noise, shape: Sequence[int]) -> dict[str, torch.Tensor]:
    """The network's random inputs for one box."""
    return {
        "fine_noise": noise(1, *shape),
        "coarse_noise": noise(NOISE_CHANNELS, *(size // 2 for size in shape)),
    }


def paint_inputs(
    host: torch.Tensor,
    grain: torch.Tensor,
    regions: torch.Tensor,
    levels: torch.Tensor,
    present: torch.Tensor,
    noise: torch.Tensor,
    *,
    response: torch.Tensor | None,
) -> dict[str, torch.Tensor]:
    """What `painted` needs besides `paint_noise`. Each argument has a batch axis, and then:

    host, grain: (4, i, j, k), 0 for absent contrasts. regions: see `one_hot`.
    levels: (3, 4), each region's median intensity. present, noise, response: see `Anatomy`.
    A network of model format 1 takes no response: its host's sharpness is a Gaussian blur along each axis.
    """
    outside = 1 - regions.sum(1, keepdim=True)
    # In training the host under the tumor is a stand-in, whose seam the network must not see or lean on.
    # So the tissue outside is continued inward, and the host shows only deep inside.
    nearby = blur(torch.cat([host * outside, outside], 1), 1)
    under = nearby[:, :-1] * ((1 - outside) / (nearby[:, -1:] + 0.02))
    change = ((levels * present[:, None]).mT @ regions.flatten(2)).view(host.shape) - under
    if response is None:
        sharpness = {"spread": point_spread(grain[..., :48, :48, :48])}
        change = blur_each(change, (sharpness["spread"] ** 2 + 0.4).sqrt())
    else:
        sharpness, change = {"response": response}, blur(change, 0.7)
    return sharpness | {
        "flat": change.add_(under).addcmul_(host, outside),
        "grain": grain,
        "host": host * torch.maximum(outside, 1 - 8 * nearby[:, -1:]),
        "regions": blur(regions, 0.7),
        "context": torch.cat([present, present * (noise.log() + 3.7).clamp(-1.5, 1.5)], 1),
    }


def painted(network: Network, batch: Mapping[str, torch.Tensor], dtype: torch.dtype, pad: int = 0) -> torch.Tensor:
    """The four contrasts for a batch of `paint_inputs` and `paint_noise`. Only the network runs in `dtype`.

    pad: see `as_scanned`. It is needed where the box cuts through the tumor.
    """
    flat, grain, regions = batch["flat"], batch["grain"], batch["regions"]
    # The gains bring each input to about unit size.
    parts = [2 * flat, 20 * grain, 2 * batch["host"], regions, 0.5 * batch["fine_noise"]]
    image = channels_last(torch.cat([part.to(dtype) for part in parts], 1))
    output = network(image, channels_last(batch["coarse_noise"].to(dtype)), batch["context"].to(dtype))
    departure, gain = output.contiguous().float().chunk(2, 1)
    # The network paints at full sharpness, and each contrast's own slice thickness is applied here.
    if "response" in batch:
        painting = as_scanned(torch.add(flat, departure, alpha=0.3), batch["response"], pad)
    else:
        painting = torch.add(flat, blur_each(departure, (batch["spread"] ** 2 - 0.25).clamp_min(0).sqrt()), alpha=0.3)
    return torch.addcmul(painting, gain + regions.sum(1, keepdim=True), grain)


def host_traits(spreads: Mapping[str, float], noise: Sequence[float]) -> list[list[float]]:
    """For each contrast, what predicts a tumor's levels in it: its tissues' contrast and its noise. NaN if absent."""
    pairs = [(spreads.get(contrast, np.nan), sd) for contrast, sd in zip(CONTRASTS, noise, strict=True)]
    traits: list[list[float]] = np.log(np.maximum(pairs, 1e-3)).tolist()
    return traits


def draw_levels(
    table: Mapping[str, Any], traits: list[list[float]], enhancing_share: float, rng: np.random.Generator
) -> torch.Tensor:
    """Each region's intensity in each contrast, (3, 4), varying together as they do between patients.

    `table` lists each training patient's "levels", `host_traits` and "enhancing_share" of the core. One with
    a like share is drawn, as a core that hardly enhances is another tissue, then jittered and fitted to the host.
    "jitter" is in the patients' SDs, and "limits" are the lowest and highest levels. Model format 1 has neither.
    """
    levels, known = np.array(table["levels"]), np.array(table["traits"])
    unlike = (np.sqrt(table["enhancing_share"]) - np.sqrt(enhancing_share)) / 0.2
    # The Gumbel trick keeps a seed's choice steady while the circles change a little.
    row = np.argmax(rng.gumbel(size=len(levels)) - unlike**2 / 2)
    varying = levels - levels.mean(0)
    jitter = np.tensordot(rng.standard_normal(len(levels)), varying, 1) / np.sqrt(len(levels))
    drawn = levels[row] + table.get("jitter", 0.25) * jitter
    # The regression is not trusted far: a template has less noise than any patient.
    shift = np.nan_to_num(np.clip(traits, *np.percentile(known, [15, 85], axis=0)) - known[row])
    for contrast in range(len(CONTRASTS)):
        slopes = np.linalg.lstsq((known - known.mean(0))[:, contrast], varying[:, :, contrast], rcond=None)[0]
        drawn[:, contrast] += shift[contrast] @ slopes
    return to_tensor(np.clip(drawn, *table.get("limits", np.percentile(levels, [20, 92], axis=0))))
