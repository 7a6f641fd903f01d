"""The prepared data set: one folder of memory-mapped arrays per case."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from TumorSynthLib.compute.resampling import resample
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.domain.versions import NORMALIZATION
from TumorSynthLib.domain.volume import Grid
from TumorSynthLib.files.atomic import atomic
from TumorSynthLib.files.records import as_plain, read_record, write_record
from TumorSynthLib.scans.tissue import tissue_map

from .facts import Header, ScanMeasures, TumorFacts

TISSUE_STEPS = 100  # Tissue and ground maps are stored as whole numbers.
FACTS_NAME = "case.json"


@dataclass(frozen=True)
class Case:
    """One prepared case. Arrays are opened on each use, so any number of cases fits in memory."""

    folder: Path
    _grids: dict[str, Grid] = field(default_factory=dict, compare=False)

    @cached_property
    def header(self) -> Header:
        header = self.read(Header)
        if header.normalization != NORMALIZATION:
            raise TumorSynthError(f"{self.folder} was prepared by a newer TumorSynth; run prepare again.")
        return header

    @cached_property
    def facts(self) -> TumorFacts:
        return self.read(TumorFacts)

    @cached_property
    def measures(self) -> ScanMeasures:
        """Only of a case that `has_images`."""
        return self.read(ScanMeasures)

    @property
    def has_images(self) -> bool:
        return "images" in self.header.affines

    @property
    def has_all_contrasts(self) -> bool:
        return self.has_images and all(self.measures.present)

    def read[T](self, kind: type[T]) -> T:
        """One of the records that `write_case` was given."""
        return read_record(self.folder / FACTS_NAME, kind)

    def array(self, name: str) -> np.ndarray:
        if not (path := self.folder / f"{name}.npy").exists() and name == "tissue":
            self._add_tissue(path)
        return np.load(path, mmap_mode="r")

    def grid(self, name: str) -> Grid:
        if name not in self._grids:
            affine = self.header.affines["images" if name == "tissue" else name]
            self._grids[name] = Grid(self.array(name).shape[-3:], np.array(affine))
        return self._grids[name]

    def on(self, name: str, target: Grid) -> torch.Tensor:
        """An array's values on `target`, reading only what that needs."""
        grid = self.grid(name)
        part = grid.part(grid.box_covering(target, margin=1))
        return resample(self.crop(name, part).float().contiguous(), part, target)

    def crop(self, name: str, target: Grid) -> torch.Tensor:
        """`on` for a box of the array's own lattice, in the stored type."""
        grid = self.grid(name)
        box = i, j, k = grid.box_covering(target)
        return resample(torch.from_numpy(np.array(self.array(name)[..., i, j, k])), grid.part(box), target)

    def nearest(self, name: str, target: Grid, fill: int = 0) -> np.ndarray:
        """A 3D array's nearest values at the voxels of `target`, which runs along the same axes."""
        array, mapping = self.array(name), target.mapping_to(self.grid(name))
        lines = [np.rint(mapping[a, 3] + mapping[a, a] * np.arange(target.shape[a])).astype(int) for a in range(3)]
        inside = [(line >= 0) & (line < size) for line, size in zip(lines, array.shape, strict=True)]
        values = np.full(target.shape, fill, array.dtype)
        values[np.ix_(*inside)] = array[np.ix_(*(line[kept] for line, kept in zip(lines, inside, strict=True)))]
        return values

    def _add_tissue(self, path: Path) -> None:
        """The engine's `Anatomy.tissue`, which the cache gains when it is first asked for."""
        images, brain, healthy = (
            self.crop(name, self.grid("images")).contiguous() for name in ("images", "brain", "healthy")
        )
        given = {
            name: image.float()
            for name, image, has in zip(CONTRASTS, images, self.measures.present, strict=True)
            if has
        }
        with atomic(path) as staged:
            save_array(staged, (TISSUE_STEPS * tissue_map(given, brain, healthy)).round().byte().numpy())


def write_case(folder: Path, arrays: dict[str, tuple[np.ndarray, Grid]], *records: object) -> None:
    """The fields of all `records` go into one file."""
    header = Header(affines={name: grid.affine.tolist() for name, (_, grid) in arrays.items()})
    with atomic(folder) as staged:
        staged.mkdir()
        for name, (array, _) in arrays.items():
            save_array(staged / f"{name}.npy", array)
        write_record(staged / FACTS_NAME, {k: v for each in (header, *records) for k, v in as_plain(each).items()})


def save_array(path: Path, array: np.ndarray) -> None:
    """With the last axis slowest, so that an axial slice is one stretch of the file."""
    np.save(path, np.asfortranarray(array))


def open_split(cache: Path, split: str) -> list[Case]:
    cases = [Case(path.parent) for path in sorted((cache / split).glob(f"[!.]*/{FACTS_NAME}"))]
    if not any(case.has_images for case in cases):
        raise TumorSynthError(f"{cache} holds no {split} case with images; run prepare first.")
    return cases


def some_patients(patients: Collection[str], share: float) -> list[str]:
    """At least one, in an order that only their names decide. A larger share includes a smaller one."""
    shuffled = sorted(patients, key=lambda patient: hashlib.sha256(os.fsencode(patient)).digest())
    return shuffled[: max(1, round(share * len(patients)))]
