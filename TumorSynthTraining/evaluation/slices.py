"""`evaluate slices`: Kim et al.'s method on single slices, from the circles of real tumors, beside those tumors."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from TumorSynthLib import Result, Scan, Synthesizer, Tumor, TumorSynthError, Volume
from TumorSynthLib.domain.contrasts import CONTRAST_TITLES, CONTRASTS
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.files.atomic import atomic, check_unused
from TumorSynthLib.files.records import write_record
from TumorSynthLib.synthesis.preview import PLANES, gray_tile, plane_grid, sheet, with_labels

from ..augment import complete_scans
from ..data.axial import spread_over
from ..data.cache import open_split
from .figures import Table
from .markdown import table
from .measures.slices import circularity, fine_detail
from .patients import SLICES_PER_PATIENT, Patient, check_unseen, normalized

_SMALLEST_RADIUS_MM = 6
_PICTURE_ROWS, _PICTURE_VOXELS = 6, 104


@dataclass(frozen=True)
class SliceFigures:
    """model: its checksum. without_tumor: the slices on which it made none. medians: of real and synthetic."""

    model: str
    patients: int
    slices: int
    without_tumor: int
    medians: Table
    detail_over_real: dict[str, float]


def evaluate_slices(
    synthesizer: Synthesizer, sources: Sequence[Path], cache: Path, out: Path, label_scheme: str | None
) -> None:
    check_unused(out)
    if not synthesizer.model.traits.paints_one_slice:
        raise TumorSynthError(f"The model {synthesizer.model.name} works in 3D; use `evaluate realism`.")
    scans = [scan for source in sources for scan in complete_scans(source)]
    check_unseen(scans, open_split(cache, "train"))
    comparison = SliceComparison(synthesizer)
    for files in tqdm(scans, desc="patients", disable=None):
        if patient := Patient.one_sided(files.load(label_scheme, synthesizer.device)):
            comparison.add(patient)
    with atomic(out.resolve()) as staged:
        staged.mkdir()
        comparison.write(staged)


class SliceComparison:
    """Each real slice's circles go into the same slice of that patient's mirrored host."""

    def __init__(self, synthesizer: Synthesizer) -> None:
        self._synthesizer, self._patients, self._without_tumor = synthesizer, 0, 0
        self._measures: dict[str, list[list[float]]] = defaultdict(list)
        self._rows: list[list[np.ndarray]] = []
        self._hosts: list[Scan] = []

    def add(self, patient: Patient) -> None:
        labels, host = patient.labels, patient.host
        self._patients += 1
        self._hosts += [host] * (len(self._hosts) < 4)
        indices = spread_over(np.flatnonzero(labels.array.any((0, 1))), SLICES_PER_PATIENT).tolist()
        for index in indices:
            grid = labels.grid.lattice((0, 0, index), (*labels.grid.shape[:2], 1))
            regions = nested_regions(labels.array[..., index])
            radii = np.sqrt(regions.sum((1, 2)) * grid.spacing_mm[:2].prod() / np.pi)
            if radii[0] < _SMALLEST_RADIUS_MM:
                continue
            tumor = Tumor(tuple(grid.to_ras([*np.argwhere(regions[0]).mean(0), 0])), tuple(radii), seed=index)
            try:
                result = self._synthesizer.add(host, tumor, one_slice=True)
            except TumorSynthError:
                self._without_tumor += 1
                continue
            pair = {"real": (patient.real, labels), "synthetic": (result.volumes, result.labels)}
            for kind, (volumes, marked) in pair.items():
                self._measures[kind].append(_measures(normalized(volumes, host, grid), marked.array[..., index]))
            if index == indices[len(indices) // 2] and len(self._rows) < _PICTURE_ROWS:
                self._rows.append([tile for each in pair.values() for tile in _tiles(*each, host, tumor)])

    def figures(self) -> SliceFigures:
        if not self._measures:
            raise TumorSynthError("This needs a patient with four contrasts, labels and a one-sided tumor.")
        real, synthetic = (np.array(self._measures[kind]) for kind in ("real", "synthetic"))
        names = ("whole-tumor circularity", "core circularity")
        return SliceFigures(
            model=self._synthesizer.model.checksum,
            patients=self._patients,
            slices=len(real),
            without_tumor=self._without_tumor,
            medians={
                kind: dict(zip(names, np.nanmedian(rows[:, :2], 0).tolist(), strict=True))
                for kind, rows in (("real", real), ("synthetic", synthetic))
            },
            detail_over_real=dict(
                zip(CONTRASTS, np.nanmedian(synthetic[:, 2:] / real[:, 2:], 0).tolist(), strict=True)
            ),
        )

    def write(self, out: Path) -> None:
        figures, titles = self.figures(), ["Labels", *CONTRAST_TITLES.values()]
        write_record(out / "figures.json", figures)
        columns = [f"{title}, {kind}" for kind in ("real", "synthetic") for title in titles]
        sheet(self._rows, columns, zoom=2).save(out / "beside-real.png")
        for name, rows in self._variations().items():
            sheet(rows, ["Circles", *titles], zoom=2).save(out / f"{name}.png")
        lines = [
            "# Slices\n",
            f"Model `{figures.model[:12]}`: {figures.slices} slices of {figures.patients} patients. "
            f"It made no tumor on {figures.without_tumor} more.\n",
            *table(figures.medians),
            "",
            *table({"Fine detail, synthetic over real": figures.detail_over_real}),
            *(f"\n![{name}]({name}.png)" for name in ("beside-real", "other-circles", "other-hosts")),
        ]
        (out / "report.md").write_text("\n".join(lines), encoding="utf-8")

    def _variations(self) -> dict[str, list[list[np.ndarray]]]:
        """As the paper's Figures 5 and 6: other circles in one host, and the same circles in other hosts."""

        def usual(host: Scan, front_mm: float = 12) -> Tumor:
            return Tumor(tuple(host.anatomy.midline.origin_ras + np.array([-28, front_mm, 22])), (24, 16, 9))

        def row(host: Scan, tumor: Tumor) -> list[np.ndarray]:
            result: Result = self._synthesizer.add(host, tumor, one_slice=True)
            circles = self._synthesizer.outline(host, tumor, one_slice=True)
            return [_tiles(host.volumes, circles, host, tumor)[0], *_tiles(result.volumes, result.labels, host, tumor)]

        host, first = self._hosts[0], usual(self._hosts[0])
        others = [first, replace(first, radii=(24, 20, 15)), replace(first, radii=(15, 10, 5)), usual(host, -25)]
        return {
            "other-circles": [row(host, tumor) for tumor in others],
            "other-hosts": [row(each, usual(each)) for each in self._hosts],
        }


def _measures(images: torch.Tensor, labels: np.ndarray) -> list[float]:
    whole, core, _ = nested_regions(labels)
    return [circularity(whole), circularity(core), *(fine_detail(image, whole) for image in images[..., 0].numpy())]


def _tiles(volumes: dict[str, Volume], labels: Volume, host: Scan, tumor: Tumor) -> list[np.ndarray]:
    grid = plane_grid(host.anatomy.grid, np.array(tumor.center), PLANES["axial"], _PICTURE_VOXELS)
    tiles = [gray_tile(volumes[name], grid, host.anatomy.scales[name].window(name)) for name in CONTRASTS]
    return [with_labels(tiles[1], labels, grid), *tiles]
