"""The first blocks of a pretrained VGG, for Kim et al.'s content loss and for a critic of the paint network."""

from pathlib import Path

import torch
from torch import nn

from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.domain.errors import TumorSynthError, first_line


class ContentFeatures(nn.Module):
    """Psi of equation 7, for each contrast as a gray picture from 0 to 1: the layers relu1_2, relu2_2 and so on.

    weights: a model on the Hugging Face hub, or a file with torchvision's layer names. VGG-13, 16 and 19 fit.
    """

    def __init__(self, weights: str, blocks: int = 2) -> None:
        super().__init__()

        def twice(inputs: int, outputs: int) -> list[nn.Module]:
            return [layer for size in (inputs, outputs) for layer in (nn.Conv2d(size, outputs, 3, 1, 1), nn.ReLU(True))]

        layers = [*twice(3, 64), nn.MaxPool2d(2), *twice(64, 128), nn.MaxPool2d(2), *twice(128, 256)]
        self.features = nn.Sequential(*layers[: 5 * blocks - 1])
        try:
            state = _read(weights)
            self.load_state_dict({name: state[name] for name in self.state_dict()})
        except Exception as error:  # The hub, safetensors and torch each have their own.
            raise TumorSynthError(
                f"Cannot load the VGG {weights} for the content loss ({first_line(error)}); "
                "name another model or a file with --content-weights."
            ) from error
        self.requires_grad_(False)
        for weight in self.parameters():
            weight.data = channels_last(weight.data) if weight.ndim == 4 else weight.data

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        values = [channels_last(images.flatten(0, 1)[:, None].expand(-1, 3, -1, -1))]
        for stop in range(4, len(self.features) + 1, 5):
            values.append(self.features[max(stop - 5, 0) : stop](values[-1]))
        return values[1:]


def _read(weights: str) -> dict[str, torch.Tensor]:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    path = weights if Path(weights).is_file() else hf_hub_download(weights, "model.safetensors")
    return load_file(path) if path.endswith(".safetensors") else torch.load(path, "cpu", weights_only=True)
