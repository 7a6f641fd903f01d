"""A model file: a zip of traced TorchScript networks and a manifest."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from ..compute.tensors import Network, channels_last
from ..compute.torchscript import load_traced, run_traced
from ..domain.errors import TumorSynthError, first_line
from ..domain.versions import NORMALIZATION
from .catalog import NETWORKS, shipped_models

MODEL_VERSION = 2
MANIFEST = "manifest.json"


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
            self.checksum = hashlib.sha256(content).hexdigest()
            archive = zipfile.ZipFile(io.BytesIO(content))
            self.manifest: dict[str, Any] = json.loads(archive.read(MANIFEST))
            if self.manifest["format_version"] > MODEL_VERSION or self.manifest["normalization"] != NORMALIZATION:
                raise TumorSynthError(f"The model {self.path} needs a newer TumorSynth.")
            self.method: str = self.manifest["method"]
            if self.method not in NETWORKS:
                raise TumorSynthError(f"The model {self.path} needs a newer TumorSynth.")
            self._traces = {name: archive.read(f"{name}.pt") for name in NETWORKS[self.method]}
            for name, trace in self._traces.items():
                if hashlib.sha256(trace).hexdigest() != self.manifest["networks"][name]["sha256"]:
                    raise ValueError(f"the checksum of its {name} network does not match")

    def network(self, name: str, device: torch.device, dtype: torch.dtype) -> Network:
        """Loads one network. It takes tensors of any type and device, and answers on `device` in `dtype`."""
        with self._reading():
            module = load_traced(self._traces[name])
        module.to(device, dtype)
        for weight in module.parameters():
            if weight.ndim in (4, 5):
                weight.data = channels_last(weight.data)
        return lambda *inputs: run_traced(module, *(tensor.to(device, dtype) for tensor in inputs))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except TumorSynthError:
            raise
        except Exception as error:  # zipfile, zlib, json and torch each have their own.
            raise TumorSynthError(f"The model {self.path} is damaged or no model: {first_line(error)}.") from error
