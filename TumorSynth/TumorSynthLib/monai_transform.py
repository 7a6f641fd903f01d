"""Fresh tumors as a MONAI dictionary transform."""

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import RandomizableTrait, Transform

from .cohorts.hosts import ScanCache
from .compute.tensors import to_array
from .dataset import stacked, with_fresh_tumor
from .domain.errors import TumorSynthError
from .domain.volume import Volume, fingerprint
from .models.catalog import DEFAULT_MODEL
from .scans.scan import Scan
from .synthesis.synthesizer import Synthesizer


class RandTumord(Transform, RandomizableTrait):
    """Adds a random tumor to a whole, channel-first scan. Put it before any cropping.

        RandTumord("image", contrasts=["t1", "t2"], label_key="label")

    key: a MetaTensor with one channel for each of `contrasts`, and an affine to RAS.
    label_key: receives the labels. A label map that is already there, in `label_scheme`, is merged.
    prob: the chance of adding a tumor. Seeds come from torch's generator, as for `TumorDataset`.
    """

    def __init__(
        self,
        key: Hashable,
        *,
        contrasts: Sequence[str],
        label_key: Hashable = "label",
        label_scheme: str | None = None,
        prob: float = 1.0,
        mass_effect: float = 1.0,
        cached_scans: int = 8,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        device: str = "cpu",
    ) -> None:
        self.key, self.contrasts, self.label_key, self.label_scheme = (
            key,
            list(contrasts),
            label_key,
            label_scheme,
        )
        self.prob, self.mass_effect = prob, mass_effect
        self.synthesizer, self._scans = Synthesizer(model, device), ScanCache(cached_scans)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        image, label = data[self.key], data.get(self.label_key)
        if not isinstance(image, MetaTensor) or image.ndim != 4 or len(image) != len(set(self.contrasts)):
            raise TumorSynthError(f"{self.key!r} must be a MetaTensor of shape ({len(self.contrasts)}, i, j, k).")
        if label is not None and label.shape != (1, *image.shape[1:]):
            raise TumorSynthError(f"{self.label_key!r} must be one channel on the grid of {self.key!r}.")
        if torch.rand(()) >= self.prob:
            empty = MetaTensor(torch.zeros(1, *image.shape[1:], dtype=torch.uint8), image.affine)
            return {**data, self.label_key: empty if label is None else label}
        affine = to_array(image.affine)
        tensors = [*image.as_tensor(), *([] if label is None else torch.as_tensor(label))]
        volumes = [Volume(to_array(tensor), affine) for tensor in tensors]

        def prepare() -> Scan:
            # Copied, since later transforms may work in place on the arrays that came in.
            own = [volume.copy() for volume in volumes]
            labels = None if label is None else own.pop()
            contrasts = dict(zip(self.contrasts, own, strict=True))
            return Scan(contrasts, labels=labels, label_scheme=self.label_scheme, device=self.synthesizer.device)

        result = with_fresh_tumor(self.synthesizer, self._scans.get(fingerprint(volumes), prepare), self.mass_effect)
        images = stacked([result.volumes[contrast].array for contrast in self.contrasts], np.float32)
        labels = stacked([result.label_map(self.label_scheme)], np.uint8).to(
            torch.uint8 if label is None else label.dtype
        )
        return {
            **data,
            self.key: MetaTensor(images).copy_meta_from(image),
            self.label_key: MetaTensor(labels).copy_meta_from(label if isinstance(label, MetaTensor) else image),
        }
