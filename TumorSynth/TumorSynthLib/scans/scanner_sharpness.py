"""The scanner's frequency response: how much of each wave, in each direction, a contrast shows.

Any brain's spectrum falls in much the same way, so what a scan lacks of a sharp one's, its scanner and any resampling
took away. Paint that passes through the same response takes on its host's sharpness and slices, oblique ones included.
"""

from functools import lru_cache

import torch
import torch.nn.functional as F

from ..compute.filters import along_axes, blur, high_pass
from ..compute.tensors import kept_on

BINS = 24
_CUBE = 72
# All in cycles per voxel.
_FOLD = 0.04  # Below this, the spectrum of a folded cortex levels off.
_REFERENCE_BAND = (0.04, 0.1)
_ANATOMY_BELOW = 0.06


def relative_spectrum(images: torch.Tensor, healthy: torch.Tensor) -> torch.Tensor:
    """(contrast, BINS, BINS, BINS): the power in the middle of the brain over a sharp brain's, up to a factor."""
    center = (4 * torch.nonzero(healthy[::4, ::4, ::4]).float().mean(0)).long().tolist()
    box = [slice(max(middle - _CUBE // 2, 0), middle + _CUBE // 2) for middle in center]
    images, weight = images[:, *box].float(), ((blur(healthy[*box].float(), 2) - 0.85) / 0.15).clamp(0, 1)
    windows = [torch.diag(torch.hann_window(size).sqrt()) for size in weight.shape]
    # The high-pass keeps the strong long waves from leaking into the weak short ones, and is then divided out.
    power = torch.fft.fftn(high_pass(images) * along_axes(blur(weight, 1.5), windows), dim=(1, 2, 3)).abs().square()
    square = _squared_frequencies(weight.shape)
    passed = 1 - torch.exp(-2 * torch.pi**2 * square.clamp_min(_FOLD**2))
    # Sharp borders make power fall as frequency to the fourth (Porod's law); with noise it is nearer the third.
    power = power * (square + _FOLD**2) ** 1.5 / passed**2
    return along_axes(power, [_hat(size, BINS) for size in weight.shape])


def response_of(spectrum: torch.Tensor) -> torch.Tensor:
    """From 0 to 1, at the frequencies of a `relative_spectrum`."""
    square = _squared_frequencies((BINS,) * 3).to(spectrum.device)
    band = (square > _REFERENCE_BAND[0] ** 2) & (square < _REFERENCE_BAND[1] ** 2)
    share = spectrum / spectrum[..., band].mean(-1)[..., None, None, None].clamp_min(1e-20)
    # The longest waves tell of this brain's shape, not of the scanner.
    return share.clamp(1e-8, 1) ** (0.5 * (1 - torch.exp(-square / _ANATOMY_BELOW**2)))


def as_scanned(images: torch.Tensor, response: torch.Tensor, pad: int = 0) -> torch.Tensor:
    """Filters each channel by its response. Without `pad`, the outermost voxels mix with the far side's."""
    if pad:
        return F.pad(as_scanned(F.pad(images, [pad] * 6, "reflect"), response), [-pad] * 6)
    shape, space = images.shape[-3:], (-3, -2, -1)
    first, second, third = (kept_on(_hat(BINS, size), images.device) for size in shape)
    gains = along_axes(response, [first, second, third[: shape[2] // 2 + 1]])
    return torch.fft.irfftn(torch.fft.rfftn(images, dim=space) * gains, shape, dim=space)


def _squared_frequencies(shape: tuple[int, ...]) -> torch.Tensor:
    first, second, third = (torch.fft.fftfreq(size).square() for size in shape)
    return first[:, None, None] + second[:, None] + third


@lru_cache(maxsize=64)
def _hat(old: int, new: int) -> torch.Tensor:
    """(new, old): linear interpolation, or averaging, between the frequencies of two Fourier transforms."""
    with torch.inference_mode(False):  # Training may be the next to use it.
        apart = (torch.fft.fftfreq(new)[:, None] - torch.fft.fftfreq(old) + 0.5) % 1 - 0.5
        weights = (1 - apart.abs() * BINS).clamp_min(0)
        return weights / weights.sum(1, keepdim=True)
