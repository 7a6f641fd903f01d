"""Fresh tumors while a network trains, as a plain PyTorch Dataset."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from .cohorts.discovery import survey
from .cohorts.hosts import ScanCache
from .cohorts.layouts import check_same_contrasts
from .compute.randomness import fresh_stream
from .compute.tensors import to_tensor
from .domain.labels import DEFAULT_SCHEME, scheme_table
from .models.catalog import DEFAULT_MODEL
from .scans.scan import Scan
from .synthesis.result import Result
from .synthesis.synthesizer import Synthesizer


class TumorDataset(Dataset[dict[str, Any]]):
    """One item per scan under `root`, with a new random tumor each time it is read.

    Items hold "image" (contrasts, i, j, k) in float32, "label" (1, i, j, k) in uint8, "affine" and "host".
    The seeds come from torch's generator, so `torch.manual_seed` repeats a run.

    repeats: how many items in a row each scan gives. Preparing a scan costs more than a tumor.
    kind: one kind of tumor, or several that are equally likely.
    fill_missing: estimates the contrasts that a scan lacks. Each item draws its own.
    label_scheme, out_label_scheme: of the hosts' own labels, and of the items'. The second defaults to the first.
    tumor_labels, exclude: as for `Batch`.
    cached_scans: how many prepared scans each worker keeps, at about 0.3 GB each.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        repeats: int = 1,
        kind: str | Sequence[str] | None = None,
        mass_effect: float = 1.0,
        fill_missing: bool = False,
        label_scheme: str | None = None,
        out_label_scheme: str | None = None,
        tumor_labels: Sequence[str] = (),
        exclude: Sequence[str] = (),
        cached_scans: int = 8,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        device: str = "cpu",
    ) -> None:
        self.hosts = survey(root, tumor_labels, exclude).hosts()
        if not fill_missing:
            check_same_contrasts({host.name: host.contrasts for host in self.hosts}, "A training set")
        self.out_label_scheme = written_scheme(label_scheme, out_label_scheme)
        self.repeats, self.mass_effect = repeats, mass_effect
        self.fill_missing, self.label_scheme = fill_missing, label_scheme
        self.synthesizer, self._scans = Synthesizer(model, device), ScanCache(cached_scans)
        self.kinds = self.synthesizer.checked_kinds(kind)

    def __len__(self) -> int:
        return len(self.hosts) * self.repeats

    def __getitem__(self, index: int) -> dict[str, Any]:
        host, seed = self.hosts[index // self.repeats], int(fresh_stream().integers(2**62))
        scan = self._scans.host(
            host.name, host, self.synthesizer, self.label_scheme, seed if self.fill_missing else None
        )
        result = with_random_tumor(self.synthesizer, scan, self.mass_effect, seed, self.kinds)
        return training_item(result, host.name, self.out_label_scheme)


def written_scheme(label_scheme: str | None, out_label_scheme: str | None) -> str:
    """Unless another is named, labels come back in the scheme that they came in."""
    scheme_table(scheme := out_label_scheme or label_scheme or DEFAULT_SCHEME)
    return scheme


def training_item(result: Result, host: str, label_scheme: str) -> dict[str, Any]:
    return {
        "image": stacked([volume.array for volume in result.volumes.values()], np.float32),
        "label": stacked([result.label_map(label_scheme)], np.uint8),
        "affine": to_tensor(result.labels.affine, np.float64),
        "host": host,
    }


def with_random_tumor(
    synthesizer: Synthesizer, scan: Scan, mass_effect: float, seed: int, kinds: Sequence[str]
) -> Result:
    tumors = synthesizer.random_tumors(scan, seed, kind=kinds)
    return synthesizer.add(scan, tumors, mass_effect=mass_effect).on_one_grid()


def stacked(arrays: list[np.ndarray], dtype: type) -> torch.Tensor:
    """(channels, i, j, k). It keeps the arrays' memory order, as transposing them is slow."""
    if arrays[0].flags.f_contiguous:
        return to_tensor([array.T for array in arrays], dtype).permute(0, 3, 2, 1)
    return to_tensor(arrays, dtype)
