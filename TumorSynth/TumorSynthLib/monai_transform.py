"""Fresh tumors as a MONAI dictionary transform."""

import os
import traceback
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import Compose, Randomizable, Transform

from .cohorts.hosts import ScanCache
from .compute.randomness import fresh_stream
from .compute.tensors import to_array
from .dataset import stacked, with_random_tumor, written_scheme
from .domain.cohort import Cohort
from .domain.errors import TumorSynthError
from .domain.labels import DEFAULT_SCHEME, decode_labels, encode_labels
from .domain.volume import Volume, fingerprint
from .models.catalog import DEFAULT_MODEL
from .scans.scan import Scan
from .synthesis.synthesizer import Synthesizer


class RandTumord(Randomizable, Transform):
    """Adds a random tumor to a whole, channel-first scan. Put it before any cropping.

        RandTumord("image", contrasts=["t1", "t2"], label_key="label")

    key: a MetaTensor with one channel for each of `contrasts`, and an affine to RAS.
    label_key: receives the labels. A label map that is already there, in `label_scheme`, is merged.
    out_label_scheme: of the labels that come back. It defaults to `label_scheme`.
    prob: the chance of adding a tumor.
    cohort: the fields of `Cohort`: kind, region, volume, radii, foci and prominence.

    Seeds come from torch's generator, as for `TumorDataset`, until `set_random_state` is called.
    """

    def __init__(
        self,
        key: Hashable,
        *,
        contrasts: Sequence[str],
        label_key: Hashable = "label",
        label_scheme: str | None = None,
        out_label_scheme: str | None = None,
        prob: float = 1.0,
        mass_effect: float = 1.0,
        cached_scans: int = 8,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        device: str = "cpu",
        **cohort: Any,
    ) -> None:
        self.key, self.contrasts, self.label_key = key, list(contrasts), label_key
        self.label_scheme, self.out_label_scheme = label_scheme, written_scheme(label_scheme, out_label_scheme)
        self._seeded = False
        self.prob, self.mass_effect = prob, mass_effect
        self.synthesizer, self._scans = Synthesizer(model, device), ScanCache(cached_scans)
        self.cohort = Cohort(**cohort)
        self.synthesizer.checked_kinds(self.cohort.kind)

    def set_random_state(self, seed: int | None = None, state: np.random.RandomState | None = None) -> "RandTumord":
        # A new Compose calls this with a seed that nobody chose, which must not end the effect of torch.manual_seed.
        self._seeded |= all(frame.f_code is not Compose.__init__.__code__ for frame, _ in traceback.walk_stack(None))
        super().set_random_state(seed, state)
        return self

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        image, label = data[self.key], data.get(self.label_key)
        if not isinstance(image, MetaTensor) or image.ndim != 4 or len(image) != len(set(self.contrasts)):
            raise TumorSynthError(f"{self.key!r} must be a MetaTensor of shape ({len(self.contrasts)}, i, j, k).")
        if label is not None and label.shape != (1, *image.shape[1:]):
            raise TumorSynthError(f"{self.label_key!r} must be one channel on the grid of {self.key!r}.")
        rng, affine = fresh_stream(int(self.R.randint(2**31)) if self._seeded else None), to_array(image.affine)
        if rng.random() >= self.prob:
            return {**data, self.label_key: self._without_new_tumor(image, label)}
        tensors = [*image.as_tensor(), *([] if label is None else torch.as_tensor(label))]
        volumes = [Volume(to_array(tensor), affine) for tensor in tensors]

        def prepare() -> Scan:
            # Copied, since later transforms may work in place on the arrays that came in.
            own = [volume.copy() for volume in volumes]
            labels = None if label is None else own.pop()
            contrasts = dict(zip(self.contrasts, own, strict=True))
            return Scan(contrasts, labels=labels, label_scheme=self.label_scheme, device=self.synthesizer.device)

        scan = self._scans.get(fingerprint(volumes), prepare)
        result = with_random_tumor(self.synthesizer, scan, self.mass_effect, int(rng.integers(2**62)), self.cohort)
        result = result.on_one_grid()
        images = stacked([result.volumes[contrast].array for contrast in self.contrasts], np.float32)
        return {
            **data,
            self.key: MetaTensor(images).copy_meta_from(image),
            self.label_key: _like(label, image, result.label_map(self.out_label_scheme)),
        }

    def _without_new_tumor(self, image: MetaTensor, label: torch.Tensor | None) -> torch.Tensor:
        if label is None:
            return MetaTensor(torch.zeros(1, *image.shape[1:], dtype=torch.uint8), image.affine)
        if self.out_label_scheme == (self.label_scheme or DEFAULT_SCHEME):
            return label
        given = decode_labels(Volume(to_array(torch.as_tensor(label)[0]), to_array(image.affine)), self.label_scheme)
        return _like(label, image, encode_labels(given, self.out_label_scheme).array)


def _like(label: torch.Tensor | None, image: MetaTensor, array: np.ndarray) -> MetaTensor:
    """A label map with the type and the metadata of the one that came in, if any did."""
    labels = stacked([array], np.uint8).to(torch.uint8 if label is None else label.dtype)
    return MetaTensor(labels).copy_meta_from(label if isinstance(label, MetaTensor) else image)
