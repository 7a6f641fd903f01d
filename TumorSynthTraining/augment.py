"""New labeled cases from old ones, by a CB-GAN or pix2pix model (Mok and Chung, section 3.4)."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from TumorSynthLib import Result, Scan, TumorSynthError, Volume
from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.cohorts.hosts import ScanCache
from TumorSynthLib.cohorts.key import Key
from TumorSynthLib.cohorts.layouts import BratsLayout
from TumorSynthLib.cohorts.scan_files import ScanFiles
from TumorSynthLib.compute.devices import choose_device, fast_dtype
from TumorSynthLib.compute.randomness import fresh_stream, stream
from TumorSynthLib.compute.ranking import regrid_labels
from TumorSynthLib.compute.resampling import like, resample
from TumorSynthLib.dataset import training_item, written_scheme
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.files.atomic import check_unused
from TumorSynthLib.files.tumor_record import Recipe
from TumorSynthLib.methods.paper.slices import SIZE, GaussianScale, slice_by_slice, slice_grid
from TumorSynthLib.models.model_file import Model
from TumorSynthLib.synthesis.result import Making

from .data.prepare_case import labels_on
from .data.semantic import class_count, deformed, from_unit_range, one_hot_classes, semantic_map

_DEFORMATION_VOXELS = 4
_COARSEST_PIXELS = 32


class Augmenter:
    """Redraws a labeled scan, brain and all, around a deformed copy of its tumor."""

    def __init__(self, model: str | os.PathLike[str], device: str | None = None) -> None:
        self.model, self.device = Model(model), choose_device(device)
        if self.model.traits.adds_tumors:
            raise TumorSynthError(f"{model} is a {self.model.method} model; give a cbgan or pix2pix one.")
        self._network = self.model.network(self.model.method, self.device, fast_dtype(self.device))

    def __reduce__(self) -> tuple[Any, ...]:
        return Augmenter, (self.model.path.resolve(), str(self.device))

    def __call__(self, scan: Scan, rng: np.random.Generator | None) -> Result:
        """On the scan's finest grid and its own intensity scales. Without `rng` the tumor keeps its shape."""
        if scan.labels is None or len(scan.volumes) < len(CONTRASTS):
            raise TumorSynthError("Augmenting needs four contrasts and a label map.")
        anatomy, setup = scan.anatomy, self.model.manifest.networks[self.model.method]
        grid = slice_grid(anatomy.grid, 0, anatomy.grid.shape[2])
        if setup.crop < SIZE:  # A network that learned from crops takes any size, and the background can go.
            more = -np.array(anatomy.grid.shape) % (_COARSEST_PIXELS, _COARSEST_PIXELS, 1)
            grid = anatomy.grid.lattice(-(more // 2), anatomy.grid.shape + more)
        labels = labels_on(scan.labels, anatomy.grid)
        labels = (labels if rng is None else deformed(labels, _DEFORMATION_VOXELS, rng)) * anatomy.brain
        semantic = semantic_map(labels, anatomy.brain, anatomy.tissue if "tissues" in setup.departures else None)
        drawn = slice_by_slice(
            lambda some: self._network(one_hot_classes(some[:, 0], class_count(setup.departures)))[:, :4],
            resample(semantic, anatomy.grid, grid).to(self.device)[None],
        )
        images = GaussianScale.of(anatomy).restore(from_unit_range(resample(drawn, grid, anatomy.grid))).cpu()
        volumes = {
            contrast: Volume((anatomy.scales[contrast].restore(image) * anatomy.brain).numpy(), anatomy.grid.affine)
            for contrast, image in zip(CONTRASTS, images, strict=True)
        }
        placed = Volume(np.zeros_like(scan.reference.array, np.uint8), scan.reference.affine)
        view = placed.canonical()
        everywhere = torch.ones(view.grid.shape, dtype=torch.bool)
        view.array[...] = regrid_labels(Volume(labels.numpy(), anatomy.grid.affine), view.grid, everywhere)
        recipe = Recipe(model=self.model.identity, augmented=self.model.method)
        return Result(scan, {name: like(placed, volume) for name, volume in volumes.items()}, placed, Making(recipe))


class AugmentedDataset(Dataset[dict[str, Any]]):
    """Feeds a segmenter while it trains: each read of a labeled scan under `root` is a new case.

    Items and seeds are as for `TumorSynthLib.dataset.TumorDataset`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        model: str | os.PathLike[str],
        *,
        label_scheme: str | None = None,
        out_label_scheme: str | None = None,
        device: str = "cpu",
    ) -> None:
        self.cases, self.label_scheme = complete_scans(Path(root)), label_scheme
        self.out_label_scheme = written_scheme(label_scheme, out_label_scheme)
        self.augmenter, self._scans = Augmenter(model, device), ScanCache(8)

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, index: int) -> dict[str, Any]:
        case = self.cases[index]
        scan = self._scans.get(case.name, lambda: case.load(self.label_scheme))
        return training_item(self.augmenter(scan, fresh_stream()), case.name, self.out_label_scheme)


def augment(
    augmenter: Augmenter, source: Path, out: Path, count: int, seed: int, label_scheme: str | None
) -> Iterator[str | None]:
    """Writes `count` cases in the BraTS layout, the sources taking turns. Yields None, or an error, as each ends."""
    check_unused(out)
    sources, scans, layout = complete_scans(source), ScanCache(1), BratsLayout(out)
    key = Key(out.resolve(), sources)
    key.check_unused()
    key.write()
    for index in sorted(range(count), key=lambda index: index % len(sources)):
        case, name = sources[index % len(sources)], f"Augmented-{index:05d}"
        try:
            scan = scans.get(case.name, partial(case.load, label_scheme))
        except TumorSynthError as error:
            yield f"{case.name}: {error}"
            continue
        layout.write_case(augmenter(scan, stream(seed, "augment", index)), name, key.aliases[case.name], seed=seed)
        yield None


def complete_scans(source: Path) -> list[ScanFiles]:
    """Those with four contrasts and labels."""
    if scans := [scan for scan in find_scans(source) if scan.is_complete]:
        return scans
    raise TumorSynthError(f"No scan in {source} has four contrasts and a label map.")
