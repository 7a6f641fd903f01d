"""Fresh tumors while a network trains, as a plain PyTorch Dataset."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from .cohorts.batch_record import BatchSettings
from .cohorts.discovery import survey
from .cohorts.hosts import CaseForm, ScanCache
from .cohorts.layouts import check_same_contrasts
from .cohorts.real import RealPatients
from .compute.randomness import fresh_stream
from .compute.resampling import like
from .compute.tensors import to_tensor
from .domain.cohort import Cohort, cohort_options
from .domain.contrasts import CONTRASTS
from .domain.errors import TumorSynthError
from .domain.labels import DEFAULT_SCHEME, scheme_table
from .domain.volume import Volume
from .models.catalog import DEFAULT_MODEL
from .scans.scan import Scan
from .synthesis.result import Result
from .synthesis.synthesizer import Synthesizer


class TumorDataset(Dataset[dict[str, Any]]):
    """One item per scan under `root`, with a new random tumor each time it is read.

    Items hold "image" (contrasts, i, j, k) in float32, "label" (1, i, j, k) in uint8, "affine" and "host".
    The seeds come from torch's generator, so `torch.manual_seed` repeats a run.

    repeats: how many items in a row each scan gives. Preparing a scan costs more than a tumor.
    real: a folder of labeled patients. Each is one more item, as it is, and they decide the channels.
    space: "native", or "brats" for items that are stripped, aligned and all of one size.
    truth: adds "healthy" (like "image"), "brain_mask", "added" and "painted" (like "label"), and "displacement"
        (3, i, j, k). See `Result.truth`. It cannot go with `real`.
    fill_missing: estimates the contrasts that a scan lacks. Each item draws its own.
    label_scheme, out_label_scheme: of the hosts' own labels, and of the items'. The second defaults to the first.
    tumor_labels, exclude: as for `Batch`.
    cached_scans: how many prepared scans each worker keeps, at about 0.3 GB each.
    cohort: the fields of `Cohort`: kind, region, volume, radii, foci and prominence.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        repeats: int = 1,
        real: str | os.PathLike[str] | None = None,
        space: str = "native",
        truth: bool = False,
        mass_effect: float = 1.0,
        fill_missing: bool = False,
        label_scheme: str | None = None,
        out_label_scheme: str | None = None,
        tumor_labels: Sequence[str] = (),
        exclude: Sequence[str] = (),
        cached_scans: int = 8,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        device: str = "cpu",
        **cohort: Any,
    ) -> None:
        self.settings = BatchSettings(
            space=space,
            truth=truth,
            mass_effect=mass_effect,
            fill_missing=fill_missing,
            label_scheme=label_scheme,
            **vars(Cohort(**cohort)),
        )
        if truth and real is not None:
            raise TumorSynthError("Real patients have no tumor-free twin; give truth or real, not both.")
        self.hosts, self.repeats = survey(root, tumor_labels, exclude).hosts(), repeats
        self.real = RealPatients.under(real, tumor_labels, exclude, label_scheme)
        contrasts = {host.name: CONTRASTS if fill_missing else host.contrasts for host in self.hosts}
        check_same_contrasts(self.real.channels_of(contrasts), "A training set")
        self.out_label_scheme = written_scheme(label_scheme or self.real.scheme, out_label_scheme)
        self.synthesizer, self._scans = Synthesizer(model, device), ScanCache(cached_scans)
        self.synthesizer.checked_kinds(self.settings.kind)
        self._form = CaseForm.of(self.synthesizer, self.settings, self.real.channels)

    def __len__(self) -> int:
        return len(self.hosts) * self.repeats + len(self.real.scans)

    def __getitem__(self, index: int) -> dict[str, Any]:
        form, settings = self._form, self.settings
        if (number := range(len(self))[index] - len(self.hosts) * self.repeats) >= 0:
            patient = self.real.scans[number]
            result = Result.of_patient(self._scans.get(number, lambda: form.scan(patient)))
            return training_item(form.shaped(result), patient.name, self.out_label_scheme)
        host, seed = self.hosts[number // self.repeats], int(fresh_stream().integers(2**62))
        scan = form.host(self._scans, host.name, host, seed if settings.fill_missing else None)
        result = form.shaped(with_random_tumor(self.synthesizer, scan, settings.mass_effect, seed, settings))
        return training_item(result, host.name, self.out_label_scheme) | (truth_item(result) if settings.truth else {})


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


def truth_item(result: Result) -> dict[str, torch.Tensor]:
    truth = result.truth()
    coarse = truth.pop("displacement")
    offsets = [like(result.labels, Volume(coarse.array[..., axis], coarse.affine)).array for axis in range(3)]
    return {
        "healthy": stacked([truth.pop(contrast).array for contrast in result.volumes], np.float32),
        "displacement": stacked(offsets, np.float32),
        **{name: stacked([mask.array], np.uint8) for name, mask in truth.items()},
    }


def with_random_tumor(synthesizer: Synthesizer, scan: Scan, mass_effect: float, seed: int, cohort: Cohort) -> Result:
    tumors = synthesizer.random_tumors(scan, seed, **cohort_options(cohort))
    return synthesizer.add(scan, tumors, mass_effect=mass_effect)


def stacked(arrays: list[np.ndarray], dtype: type) -> torch.Tensor:
    """(channels, i, j, k). It keeps the arrays' memory order, as transposing them is slow."""
    if arrays[0].flags.f_contiguous:
        return to_tensor([array.T for array in arrays], dtype).permute(0, 3, 2, 1)
    return to_tensor(arrays, dtype)
