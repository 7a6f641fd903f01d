"""The first two layers of a pretrained VGG, for Kim et al.'s content loss."""

from pathlib import Path

import torch
from torch import nn

from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.domain.errors import TumorSynthError, first_line
from TumorSynthLib.methods.paper.slices import HIGHEST, LOWEST

_IMAGENET_MEAN, _IMAGENET_SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class ContentFeatures(nn.Module):
    """Psi of equation 7, for each contrast as a gray picture.

    weights: a model on the Hugging Face hub, or a file with torchvision's layer names. VGG-13, 16 and 19 fit.
    """

    mean: torch.Tensor
    sd: torch.Tensor

    def __init__(self, weights: str) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 64, 3, 1, 1), nn.ReLU(True), nn.Conv2d(64, 64, 3, 1, 1), nn.ReLU(True)
        )
        try:
            state = _read(weights)
            self.load_state_dict({name: state[name] for name in self.state_dict()})
        except Exception as error:  # The hub, safetensors and torch each have their own.
            raise TumorSynthError(
                f"Cannot load the VGG {weights} for the content loss ({first_line(error)}); "
                "name another model or a file with --content-weights."
            ) from error
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("sd", torch.tensor(_IMAGENET_SD).view(3, 1, 1))
        self.requires_grad_(False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        gray = (images.flatten(0, 1)[:, None] - LOWEST) / (HIGHEST - LOWEST)
        return self.features(channels_last((gray - self.mean) / self.sd))


def _read(weights: str) -> dict[str, torch.Tensor]:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    path = weights if Path(weights).is_file() else hf_hub_download(weights, "model.safetensors")
    return load_file(path) if path.endswith(".safetensors") else torch.load(path, "cpu", weights_only=True)
