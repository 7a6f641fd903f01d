"""The prepared data set: one folder of memory-mapped arrays per case."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from TumorSynthLib.compute.resampling import resample
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.domain.versions import NORMALIZATION
from TumorSynthLib.domain.volume import Grid
from TumorSynthLib.files.atomic import atomic

CACHE_VERSION = 1


@dataclass(frozen=True)
class Case:
    """One prepared case. Arrays are opened on each use, so any number of cases fits in memory."""

    folder: Path
    _grids: dict[str, Grid] = field(default_factory=dict, compare=False)

    @cached_property
    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = json.loads((self.folder / "case.json").read_text(encoding="utf-8"))
        if (facts["format_version"], facts["normalization"]) != (CACHE_VERSION, NORMALIZATION):
            raise TumorSynthError(f"{self.folder} was prepared by a newer TumorSynth; run prepare again.")
        return facts

    @property
    def has_images(self) -> bool:
        return "images" in self.facts["affines"]

    @property
    def has_all_contrasts(self) -> bool:
        return self.has_images and all(self.facts["present"])

    @property
    def twice_midline(self) -> int:
        """See `Mirror`. A cache without it is mirrored about its middle, which is within a few voxels of that."""
        return int(self.facts.get("twice_midline", self.grid("images").shape[0] - 1))

    def array(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy", mmap_mode="r")

    def grid(self, name: str) -> Grid:
        if name not in self._grids:
            self._grids[name] = Grid(self.array(name).shape[-3:], np.array(self.facts["affines"][name]))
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


def write_case(folder: Path, arrays: dict[str, tuple[np.ndarray, Grid]], facts: dict[str, Any]) -> None:
    affines = {name: grid.affine.tolist() for name, (_, grid) in arrays.items()}
    header = {"format_version": CACHE_VERSION, "normalization": NORMALIZATION, "affines": affines}
    with atomic(folder) as staged:
        staged.mkdir()
        for name, (array, _) in arrays.items():
            # With the last axis slowest, an axial slice is one stretch of the file.
            np.save(staged / f"{name}.npy", np.asfortranarray(array))
        (staged / "case.json").write_text(json.dumps(header | facts), encoding="utf-8")


def open_split(cache: Path, split: str) -> list[Case]:
    cases = [Case(path.parent) for path in sorted((cache / split).glob("[!.]*/case.json"))]
    if not any(case.has_images for case in cases):
        raise TumorSynthError(f"{cache} holds no {split} case with images; run prepare first.")
    return cases


def some_patients(patients: Collection[str], share: float) -> list[str]:
    """At least one, in an order that only their names decide. A larger share includes a smaller one."""
    shuffled = sorted(patients, key=lambda patient: hashlib.sha256(patient.encode()).digest())
    return shuffled[: max(1, round(share * len(patients)))]
