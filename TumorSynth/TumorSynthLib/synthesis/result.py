"""A scan with its new tumors."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..compute.resampling import like
from ..domain.labels import DEFAULT_SCHEME, LabelMap, encode_labels, nested_regions
from ..domain.volume import Volume, bounding_box
from ..files.checksums import content_checksum
from ..files.records import as_plain, write_record
from ..files.result_folder import FILE_NAMES, output_names, staged_output
from ..files.tumor_record import RECORD_NAME, Recipe, RegionVolumes, TumorRecord
from ..methods.mass_effect import Displacement
from ..scans.scan import Scan


class Result:
    """
    volumes: by contrast, each on the grid and intensity scale of its input.
    labels: 1 necrosis, 2 edema, 3 enhancing, on the scan's finest grid, with any labels that the scan had.
    """

    def __init__(
        self,
        scan: Scan,
        volumes: dict[str, Volume],
        labels: Volume,
        recipe: Recipe,
        displacement: Displacement | None,
        painted_from: Path | None = None,
    ) -> None:
        self.scan, self.volumes, self.labels = scan, volumes, LabelMap(labels.array, labels.affine)
        self._painted_from = painted_from
        self._recipe, self._displacement = recipe, displacement

    @cached_property
    def record(self) -> TumorRecord:
        """The content of tumor.json."""
        counts = nested_regions(self.labels.array[bounding_box(self.labels.array)]).sum((1, 2, 3))
        milliliters = (counts * self.labels.grid.voxel_mm3 / 1000).round(3).tolist()
        return TumorRecord(
            **vars(self._recipe),
            contrasts=tuple(self.volumes),
            estimated_contrasts=self.scan.estimated,
            estimate_seed=self.scan.estimate_seed,
            host_label_scheme=(self.scan.labels.read_as or DEFAULT_SCHEME) if self.scan.labels else None,
            volumes_ml=RegionVolumes(*milliliters),
        )

    def record_json(self) -> str:
        return json.dumps(as_plain(self.record))

    def displacement(self) -> Volume:
        """(i, j, k, 3): for each point of the result, the RAS offset in mm to the point of the host that it shows.

        The grid is coarse. Interpolate it linearly; beyond it nothing moves.
        """
        if self._displacement is not None:
            return self._displacement.in_ras()
        grid = self.scan.anatomy.grid.coarsened(8)
        return Volume(np.zeros((*grid.shape, 3), np.float32), grid.affine)

    def label_map(self, label_scheme: str | None = None) -> np.ndarray:
        """The labels' array in a named scheme."""
        return encode_labels(self.labels, label_scheme or DEFAULT_SCHEME).array

    def on_one_grid(self) -> "Result":
        """With every contrast on the grid of the labels, and 0 in place of NaN, as training needs them."""
        volumes = {contrast: _finite(like(self.labels, volume)) for contrast, volume in self.volumes.items()}
        return Result(self.scan, volumes, self.labels, self._recipe, self._displacement, self._painted_from)

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        label_scheme: str = DEFAULT_SCHEME,
        displacement: bool = False,
    ) -> None:
        """Writes <contrast>.nii.gz, seg.nii.gz, tumor.json, preview.png and, if asked, displacement.nii.gz."""
        from ..files.nifti import write_volume
        from .preview import preview

        names = output_names(self.volumes, displacement)
        inputs = [*self.scan.source_paths, *filter(None, [self._painted_from])]
        with staged_output(Path(folder), names, overwrite=overwrite, inputs=inputs) as staged:
            paths = {role: staged / name for role, name in FILE_NAMES.items()}
            self.write_files(paths, label_scheme)
            preview(self.volumes, self.labels, self.scan.anatomy).save(paths["preview"], compress_level=1)
            if displacement:
                write_volume(self.displacement(), paths["displacement"], frame=self.scan.reference.second_frame)
            files = {name: content_checksum([staged / name]) for name in names}
            write_record(staged / RECORD_NAME, replace(self.record, label_scheme=label_scheme, files=files))

    def write_files(self, paths: dict[str, Path], label_scheme: str) -> None:
        """Each contrast, and "labels", to its path. Compression frees the interpreter, so they go in parallel."""
        from ..files.nifti import ESTIMATED_NOTE, SYNTHETIC_NOTE, labels_note, write_volume

        volumes = self.volumes | {"labels": encode_labels(self.labels, label_scheme)}
        notes = dict.fromkeys(self.scan.estimated, ESTIMATED_NOTE) | {"labels": labels_note(label_scheme)}

        def write(role: str) -> None:
            on_reference = volumes[role].grid.matches(self.labels.grid)
            source = self.scan.reference if on_reference else self.scan.volumes[role]
            write_volume(volumes[role], paths[role], notes.get(role, SYNTHETIC_NOTE), source.second_frame)

        with ThreadPoolExecutor(min(len(volumes), os.cpu_count() or 1)) as pool:
            list(pool.map(write, volumes))


def _finite(volume: Volume) -> Volume:
    if volume.array.dtype.kind != "f" or np.isfinite(volume.array).all():
        return volume
    return Volume(np.nan_to_num(volume.array, nan=0, posinf=0, neginf=0), volume.affine)
