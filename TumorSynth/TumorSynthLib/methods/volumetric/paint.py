"""From a draft to what the host's scanner would show. Training builds its inputs with these same functions."""

from collections.abc import Mapping

import torch

from ...compute.filters import blur
from ...compute.tensors import Network, channels_last, flat_indices, voxels_at
from ...domain.contrasts import CONTRASTS
from ...scans.scanner_noise import MIN_NOISE
from ...scans.scanner_sharpness import as_scanned
from ..fade import opacity
from .shading import Shading

BOX_MULTIPLE = 8

# The trained network depends on all of these: other values need new weights.
INPUT_CHANNELS, NOISE_CHANNELS, CONTEXT_SIZE = 8, 8, 12
_EDGE_BLUR_VOXELS = 0.6
_TYPICAL_LOG_NOISE, _LOG_NOISE_RANGE = -3.7, 1.2  # Centers the patients' noise, and caps that of a template.
_INTENSITY_GAIN = 2  # Brings the draft to about unit size.
_DEPARTURE_SIZE = 0.3  # The normalized intensity that an output of 1 stands for.
_USUAL_GRAIN, _GRAIN_RANGE = 0.62, 0.25

_T1S = [CONTRASTS.index("t1"), CONTRASTS.index("t1c")]
_LEAST_UPTAKE = 0.08  # Of white matter's signal, by which necrosis is brighter on T1c than on T1.


def paint_inputs(
    host: torch.Tensor,
    cover: torch.Tensor,
    change: torch.Tensor,
    regions: torch.Tensor,
    grain: torch.Tensor,
    response: torch.Tensor,
    present: torch.Tensor,
    kind: torch.Tensor,
) -> dict[str, torch.Tensor]:
    """The network's "image" and "context", and what `painted` needs. Each argument has a batch axis, and then:

    host: (4, i, j, k), less its white matter nearby. cover, change, regions: see `draft`.
    grain: like `host`. response, present: see `Anatomy`. kind: 1 at its place among KINDS.
    """
    # The host's own voxels have been through the scanner already, so only what the tumor changes goes through it.
    hidden = as_scanned(cover, response).clamp_(0, 1)
    noise = grain.flatten(2)[..., ::7].std(2).clamp_min(MIN_NOISE).log() - _TYPICAL_LOG_NOISE
    sharp = torch.addcmul(change, host, 1 - cover) * (_INTENSITY_GAIN * present[..., None, None, None])
    return {
        "image": channels_last(torch.cat([sharp, cover, blur(regions, _EDGE_BLUR_VOXELS)], 1)),
        "needed": opacity(regions[:, :1]) > 0,
        "context": torch.cat([present, present * noise.clamp(-_LOG_NOISE_RANGE, _LOG_NOISE_RANGE), kind], 1),
        "kept": torch.addcmul(host, host, hidden, value=-1),
        "change": change,
        # Grain lacks the longer waves of the noise that it was taken from.
        "grain": torch.add(grain, blur(grain, 1), alpha=1.5).mul_((hidden * (2 - hidden)).sqrt_()),
        "response": response,
    }


def painted(output: torch.Tensor | None, inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """The four contrasts, less their white matter nearby. Without the network's output, they show the draft.

    output: (batch, 8, i, j, k), and 0 but for the voxels that are "needed".
    """
    change, gain = inputs["change"], inputs["grain"].new_full((), _USUAL_GRAIN)
    if output is not None:
        change = torch.add(change, output[:, :4], alpha=_DEPARTURE_SIZE)
        gain = torch.add(gain - _GRAIN_RANGE, (2 * output[:, 4:]).sigmoid_(), alpha=2 * _GRAIN_RANGE)
    # The network paints at full sharpness, and each contrast's own slice thickness is applied here.
    return (as_scanned(change, inputs["response"]) + inputs["kept"]).addcmul_(gain, inputs["grain"])


def output_of(network: Network, inputs: Mapping[str, torch.Tensor], noise: torch.Tensor) -> torch.Tensor:
    """For `painted`, in one box."""
    needed = inputs["needed"][0, 0]
    flat = flat_indices(needed)
    values = network(inputs["image"], channels_last(noise), inputs["context"], voxels_at(flat, needed.shape).long().T)
    output = torch.zeros(values.shape[1], needed.numel(), device=needed.device)
    return output.scatter_(1, flat.expand(len(output), -1), values.T.float()).view(1, -1, *needed.shape)


def reconcile_t1s(images: torch.Tensor, necrosis: torch.Tensor, white: torch.Tensor, shading: Shading) -> None:
    """A contrast agent darkens nothing. If the painted necrosis is darker on T1c than on T1, the two meet halfway."""
    if not len(inside := flat_indices(necrosis > 0.5)):
        return
    level, near = (each.flatten(1).index_select(1, inside).median(1).values for each in (images, white))
    gain = shading.gain(near[:, None])[_T1S, 0]
    signal = gain * (shading.typical - shading.black).flatten()[_T1S].to(gain)
    t1, t1c = (level - near)[_T1S] / signal
    # Nor may it seem to darken, where the coil favors the T1.
    excess = (t1 - t1c + _LEAST_UPTAKE + (gain[0] / gain[1] - 1).clamp(0, 0.2)).clamp_min(0)
    weight = blur(necrosis, _EDGE_BLUR_VOXELS)
    weight *= 0.5 * excess / weight.take(inside).median()
    images[_T1S[0]] -= signal[0] * weight
    images[_T1S[1]] += signal[1] * weight
