"""Paints labeled regions into a host."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from ...compute.filters import blur
from ...compute.noise import Noise
from ...compute.tensors import Network, channels_last, to_tensor
from ...models.manifest import LevelTable
from ...scans.scanner_sharpness import as_scanned
from ..levels import fitted_levels

BOX_MULTIPLE = 8
NOISE_CHANNELS = 8

# The trained network depends on all of these: other values need new weights.
_EDGE_BLUR_VOXELS = 0.7  # Partial volume at a region's edge, before the scanner's own blur.
_LEAST_OUTSIDE = 0.02  # Keeps the continued tissue bounded where no outside voxel is near.
_HOST_FADE = 8  # The host shows in the tumor only where under an eighth of the neighborhood is outside.
_TYPICAL_LOG_NOISE, _LOG_NOISE_RANGE = -3.7, 1.5  # Centers the patients' noise, and caps that of a template.
_INTENSITY_GAIN, _GRAIN_GAIN, _FINE_NOISE_GAIN = 2, 20, 0.5  # They bring each input to about unit size.
_DEPARTURE_SIZE = 0.3  # The normalized intensity that an output of 1 stands for.

_LIKE_SHARE = 0.2  # Patients are alike if the roots of their enhancing shares differ by about this much.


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
    response: torch.Tensor,
) -> dict[str, torch.Tensor]:
    """What `painted` needs besides `paint_noise`. Each argument has a batch axis, and then:

    host, grain: (4, i, j, k), 0 for absent contrasts. regions: (3, i, j, k), necrosis, edema and enhancing.
    levels: (3, 4), each region's median intensity. present, noise, response: see `Anatomy`.
    """
    outside = 1 - regions.sum(1, keepdim=True)
    # In training the host under the tumor is a stand-in, whose seam the network must not see or lean on.
    # So the tissue outside is continued inward, and the host shows only deep inside.
    nearby = blur(torch.cat([host * outside, outside], 1), 1)
    under = nearby[:, :-1] * ((1 - outside) / (nearby[:, -1:] + _LEAST_OUTSIDE))
    change = ((levels * present[:, None]).mT @ regions.flatten(2)).view(host.shape) - under
    return {
        "response": response,
        "flat": blur(change, _EDGE_BLUR_VOXELS).add_(under).addcmul_(host, outside),
        "grain": grain,
        "host": host * torch.maximum(outside, 1 - _HOST_FADE * nearby[:, -1:]),
        "regions": blur(regions, _EDGE_BLUR_VOXELS),
        "context": torch.cat(
            [present, present * (noise.log() - _TYPICAL_LOG_NOISE).clamp(-_LOG_NOISE_RANGE, _LOG_NOISE_RANGE)], 1
        ),
    }


def painted(network: Network, batch: Mapping[str, torch.Tensor], dtype: torch.dtype, pad: int = 0) -> torch.Tensor:
    """The four contrasts for a batch of `paint_inputs` and `paint_noise`. Only the network runs in `dtype`.

    pad: see `as_scanned`. It is needed where the box cuts through the tumor.
    """
    flat, grain, regions = batch["flat"], batch["grain"], batch["regions"]
    parts = [
        _INTENSITY_GAIN * flat,
        _GRAIN_GAIN * grain,
        _INTENSITY_GAIN * batch["host"],
        regions,
        _FINE_NOISE_GAIN * batch["fine_noise"],
    ]
    image = channels_last(torch.cat([part.to(dtype) for part in parts], 1))
    output = network(image, channels_last(batch["coarse_noise"].to(dtype)), batch["context"].to(dtype))
    departure, gain = output.contiguous().float().chunk(2, 1)
    # The network paints at full sharpness, and each contrast's own slice thickness is applied here.
    painting = as_scanned(torch.add(flat, departure, alpha=_DEPARTURE_SIZE), batch["response"], pad)
    return torch.addcmul(painting, gain + regions.sum(1, keepdim=True), grain)


def draw_levels(
    table: LevelTable, traits: list[list[float]], enhancing_share: float, rng: np.random.Generator
) -> torch.Tensor:
    """Each region's intensity in each contrast, (3, 4), varying together as they do between patients.

    A training patient with a like share of the core enhancing is drawn, as a core that hardly enhances is another
    tissue. Their levels are jittered, and fitted to the host.
    """
    unlike = (np.sqrt(table.enhancing_share) - np.sqrt(enhancing_share)) / _LIKE_SHARE
    # The Gumbel trick keeps a seed's choice steady while the circles change a little.
    row = np.argmax(rng.gumbel(size=len(unlike)) - unlike**2 / 2)
    return to_tensor(fitted_levels(table, int(row), traits, rng))
