"""A model file: a zip of traced TorchScript networks, a manifest and, for the volumetric method, an atlas."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from ..compute.tensors import Network, channels_last
from ..compute.torchscript import load_traced, prefer_onednn, run_traced
from ..domain.errors import TumorSynthError, first_line
from ..files.tumor_record import ModelIdentity
from .atlas import Atlas
from .catalog import METHODS, checksum, shipped_models
from .manifest import ATLAS_NAME, MANIFEST_NAME, Population, read_manifest


class NotFiniteError(TumorSynthError):
    """A network gave infinity or NaN: half precision overflowed, or its weights are broken."""


class Model:
    """A shipped model by name, or a model file. A model file is code: open only those that you trust."""

    def __init__(self, name_or_path: str | os.PathLike[str]) -> None:
        shipped = shipped_models()
        self.path = shipped.get(str(name_or_path), Path(name_or_path))
        self.name = self.path.stem
        if not self.path.is_file():
            raise TumorSynthError(f"The model {name_or_path} is neither a file nor one of: {', '.join(shipped)}.")
        with self._reading():
            content = self.path.read_bytes()
            self.checksum = checksum(content)
            archive = zipfile.ZipFile(io.BytesIO(content))
            self.manifest = read_manifest(json.loads(archive.read(MANIFEST_NAME)), self.path)
            self.method, self.traits = self.manifest.method, METHODS[self.manifest.method]
            self._traces = {name: archive.read(f"{name}.pt") for name in self.traits.networks}
            for name, trace in self._traces.items():
                if checksum(trace) != self.manifest.networks[name].sha256:
                    raise ValueError(f"the checksum of its {name} network does not match")
            self._atlas = Atlas.from_bytes(archive.read(ATLAS_NAME)) if self.traits.has_atlas else None

    @property
    def identity(self) -> ModelIdentity:
        return ModelIdentity(self.name, self.checksum)

    @property
    def population(self) -> Population:
        if self.manifest.population is None:
            raise TumorSynthError(f"The model {self.path} is damaged: it has no table of tumors.")
        return self.manifest.population

    @property
    def atlas(self) -> Atlas:
        if self._atlas is None:
            raise TumorSynthError(f"The model {self.name} has no map of the brain's regions.")
        return self._atlas

    def weights(self, name: str) -> dict[str, torch.Tensor]:
        """One network's, as its class in the training package takes them."""
        return dict(self._module(name).float().state_dict())

    def network(self, name: str, device: torch.device, dtype: torch.dtype) -> Network:
        """Loads one network. It takes tensors of any type and device, and answers on `device` in `dtype`."""
        prefer_onednn(module := self._module(name).to(device, dtype))
        for weight in module.parameters():
            if weight.ndim in (4, 5):
                weight.data = channels_last(weight.data)

        def run(*inputs: torch.Tensor) -> torch.Tensor:
            output = run_traced(
                module, *(each.to(device, dtype if each.is_floating_point() else None) for each in inputs)
            )
            if not output.sum(dtype=torch.float32).isfinite():
                raise NotFiniteError(f"The {name} network of the model {self.name} gave values that are not finite.")
            return output

        return run

    def _module(self, name: str) -> torch.nn.Module:
        with self._reading():
            return load_traced(self._traces[name])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except TumorSynthError:
            raise
        except Exception as error:  # zipfile, zlib, json and torch each have their own.
            raise TumorSynthError(f"The model {self.path} is damaged or no model: {first_line(error)}.") from error
