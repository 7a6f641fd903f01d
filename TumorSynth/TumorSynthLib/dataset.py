"""Fresh tumors while a network trains, as a plain PyTorch Dataset."""

import os
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from .cohorts.hosts import ScanCache, find_hosts, prepared
from .compute.randomness import fresh_stream
from .compute.tensors import to_tensor
from .models.catalog import DEFAULT_MODEL
from .scans.scan import Scan
from .synthesis.result import Result
from .synthesis.synthesizer import Synthesizer


class TumorDataset(Dataset[dict[str, Any]]):
    """One item per scan under `root`, with a new random tumor each time it is read.

    Items hold "image" (contrasts, i, j, k) in float32, "label" (1, i, j, k) in uint8, "affine" and "host".
    The seeds come from torch's generator, so `torch.manual_seed` repeats a run.

    repeats: how many items in a row each scan gives. Preparing a scan costs more than a tumor.
    cached_scans: how many prepared scans each worker keeps, at about 0.3 GB each.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        repeats: int = 1,
        mass_effect: float = 1.0,
        fill_missing: bool = False,
        label_scheme: str | None = None,
        cached_scans: int = 8,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        device: str = "cpu",
    ) -> None:
        self.hosts = find_hosts(root)
        self.repeats, self.mass_effect = repeats, mass_effect
        self.fill_missing, self.label_scheme = fill_missing, label_scheme
        self.synthesizer, self._scans = Synthesizer(model, device), ScanCache(cached_scans)

    def __len__(self) -> int:
        return len(self.hosts) * self.repeats

    def __getitem__(self, index: int) -> dict[str, Any]:
        host = self.hosts[index // self.repeats]
        prepare = partial(prepared, host, self.synthesizer, self.label_scheme, self.fill_missing)
        result = with_fresh_tumor(self.synthesizer, self._scans.get(host.name, prepare), self.mass_effect)
        return training_item(result, host.name)


def training_item(result: Result, host: str) -> dict[str, Any]:
    return {
        "image": stacked([volume.array for volume in result.volumes.values()], np.float32),
        "label": stacked([result.label_map()], np.uint8),
        "affine": to_tensor(result.labels.affine, np.float64),
        "host": host,
    }


def with_fresh_tumor(synthesizer: Synthesizer, scan: Scan, mass_effect: float) -> Result:
    tumors = synthesizer.random_tumors(scan, int(fresh_stream().integers(2**62)))
    return synthesizer.add(scan, tumors, mass_effect=mass_effect).on_one_grid()


def stacked(arrays: list[np.ndarray], dtype: type) -> torch.Tensor:
    """(channels, i, j, k), with NaN as 0. It keeps the arrays' memory order, as transposing them is slow."""
    if arrays[0].flags.f_contiguous:
        return to_tensor([array.T for array in arrays], dtype).nan_to_num_().permute(0, 3, 2, 1)
    return to_tensor(arrays, dtype).nan_to_num_()
