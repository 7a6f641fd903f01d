"""Mok and Chung's networks (section 4.2), in the notation of pix2pixHD. A width of 64 is the published size."""

import torch
import torch.nn.functional as F
from torch import nn

_RARITY = 4  # A new network then starts out marking few pixels as boundary, which is nearly right.


def c7(inputs: int, outputs: int) -> nn.Sequential:
    return _block(nn.Conv2d(inputs, outputs, 7, 1, 3, bias=False), outputs)


def d(inputs: int, outputs: int) -> nn.Sequential:
    return _block(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), outputs)


def u(inputs: int, outputs: int) -> nn.Sequential:
    return _block(nn.ConvTranspose2d(inputs, outputs, 3, 2, 1, output_padding=1, bias=False), outputs)


def to_image(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, 4, 7, 1, 3), nn.Tanh())


class R(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        first, second = (nn.Conv2d(width, width, 3, 1, 1, bias=False) for _ in range(2))
        self.body = nn.Sequential(_block(first, width), second, nn.BatchNorm2d(width))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + self.body(features)


class CoarseToFineGenerator(nn.Module):
    """From one-hot semantic labels to nine channels: four contrasts, the boundary, and G_c's own four, enlarged.

    Without `coarse_to_fine`, G_c's layers run at full size and lead straight to the two branches.
    Channels of a part that is left out are 0.
    """

    def __init__(self, width: int, classes: int, *, coarse_to_fine: bool = True, boundary: bool = True) -> None:
        super().__init__()
        half, widths = width // 2, [width * 2**level for level in range(4)]
        self.coarse = nn.Sequential(
            c7(classes, width),
            *(d(size, 2 * size) for size in widths),
            *(R(16 * width) for _ in range(4)),
            *(u(2 * size, size) for size in widths[::-1]),
        )
        self.coarse_to_fine = coarse_to_fine
        if coarse_to_fine:
            self.coarse_image = to_image(width)
            self.fine_down = nn.Sequential(c7(classes, half), d(half, width))
            self.fine_up = nn.Sequential(*(R(width) for _ in range(3)), u(width, half))
        self.image_branch, self.boundary_branch = (c7(half if coarse_to_fine else width, half) for _ in range(2))
        self.boundary = nn.Conv2d(half, 1, 1) if boundary else None
        self.fused = nn.Sequential(R(2 * half), R(2 * half), to_image(2 * half))

    def forward(self, labels: torch.Tensor) -> torch.Tensor:
        if self.coarse_to_fine:
            coarse = self.coarse(F.avg_pool2d(labels, 2))
            features = self.fine_up(self.fine_down(labels) + coarse)
        else:
            features = self.coarse(labels)
        edges = self.boundary_branch(features)
        image = self.fused(torch.cat([self.image_branch(features), edges], 1))
        boundary = 0 * image[:, :1] if self.boundary is None else torch.sigmoid(self.boundary(edges) - _RARITY)
        sketch = F.interpolate(self.coarse_image(coarse), scale_factor=2.0) if self.coarse_to_fine else 0 * image
        return torch.cat([image, boundary, sketch], 1)


class PatchDiscriminator(nn.Module):
    """C64, C128, C256, C512 and a logit for each place. Returns every layer's output, the logits last."""

    def __init__(self, width: int, classes: int, strides: tuple[int, ...] = (2, 2, 2, 2)) -> None:
        super().__init__()
        sizes = [4 + classes, *(width * 2**level for level in range(4))]
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(sizes[level], sizes[level + 1], 4, stride, 1),
                nn.BatchNorm2d(sizes[level + 1]) if level else nn.Identity(),
                nn.LeakyReLU(0.2, inplace=True),
            )
            for level, stride in enumerate(strides)
        )
        # As in pix2pixHD, the padding of 2 leaves a logit even where an eighth of a crop has shrunk to one pixel.
        self.layers.append(nn.Conv2d(sizes[-1], 1, 4, 1, 2))

    def forward(self, images_and_labels: torch.Tensor) -> list[torch.Tensor]:
        outputs = [images_and_labels]
        for layer in self.layers:
            outputs.append(layer(outputs[-1]))
        return outputs[1:]


class FourDiscriminators(nn.Module):
    """D_1 to D_4, on the input at full, half, quarter and eighth size."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(PatchDiscriminator(width, classes) for _ in range(4))

    def forward(self, full: torch.Tensor, sketch: torch.Tensor | None = None) -> list[list[torch.Tensor]]:
        """With a `sketch`, a fifth entry is D_2's view of that."""
        inputs = [full]
        for _ in range(3):
            inputs.append(F.avg_pool2d(inputs[-1], 2))  # Bilinear halving.
        outputs = [network(each) for network, each in zip(self.scales, inputs, strict=True)]
        return outputs if sketch is None else [*outputs, self.scales[1](F.avg_pool2d(sketch, 2))]


def _block(layer: nn.Module, outputs: int) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
