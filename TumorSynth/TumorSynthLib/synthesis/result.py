"""A scan with its new tumors."""

import json
import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..compute.resampling import like
from ..domain.labels import DEFAULT_SCHEME, LabelMap, encode_labels
from ..domain.volume import Volume
from ..files.checksums import content_checksum
from ..files.file_names import RECORD_NAME
from ..files.records import as_plain, write_record
from ..files.result_folder import FILE_NAMES, TRUTH_FOLDER, output_names, staged_output, truth_name
from ..files.tumor_record import Recipe, TumorRecord
from ..methods.mass_effect import Displacement
from ..scans.scan import Scan
from .additions import Additions, region_volumes


@dataclass(frozen=True, eq=False)
class Making:
    """How a result came about. A real patient has no recipe."""

    recipe: Recipe | None = None
    displacement: Displacement | None = None
    additions: Additions | None = None
    painted_from: Path | None = None


@dataclass(eq=False)
class Result:
    """
    volumes: by contrast, each on the grid and intensity scale of its input.
    labels: 1 necrosis, 2 edema, 3 enhancing, on the scan's finest grid, with any labels that the scan had.
    """

    scan: Scan
    volumes: dict[str, Volume]
    labels: Volume
    _making: Making = field(default_factory=Making)
    _stripped: bool | None = None  # None until it is `on_one_grid`.

    def __post_init__(self) -> None:
        self.labels = LabelMap(self.labels.array, self.labels.affine)

    @classmethod
    def of_patient(cls, scan: Scan) -> "Result":
        """A labeled scan as it is."""
        return cls(scan, dict(scan.volumes), scan.labels_on_reference())

    @cached_property
    def record(self) -> TumorRecord:
        """The content of tumor.json."""
        scan, making = self.scan, self._making
        return TumorRecord(
            **vars(making.recipe or Recipe()),
            synthetic=making.recipe is not None,
            contrasts=tuple(self.volumes),
            estimated_contrasts=tuple(contrast for contrast in scan.estimated if contrast in self.volumes),
            estimate_seed=scan.estimate_seed,
            host_label_scheme=(scan.labels.read_as or DEFAULT_SCHEME) if scan.labels else None,
            volumes_ml=region_volumes(self.labels),
            lesions=making.additions.lesions(scan, self.volumes) if making.additions else None,
            to_host=None if scan.to_host is None else scan.to_host.round(8).tolist(),
        )

    def record_json(self) -> str:
        return json.dumps(as_plain(self.record))

    def added_labels(self) -> Volume:
        """`labels`, less any tumor that the scan came with."""
        return self._making.additions.labels_like(self.labels) if self._making.additions else self.labels

    def displacement(self) -> Volume:
        """(i, j, k, 3): for each point of the result, the RAS offset in mm to the point of the host that it shows.

        The grid is coarse. Interpolate it linearly; beyond it nothing moves.
        """
        if self._making.displacement is not None:
            return self._making.displacement.in_ras()
        grid = self.scan.anatomy.grid.coarsened(8)
        return Volume(np.zeros((*grid.shape, 3), np.float32), grid.affine)

    def truth(self) -> dict[str, Volume]:
        """Each contrast of the host, as this result would be without its new tumors, and also:

        "brain_mask", "added" (the new tumors) and "painted" (all that is not just displaced), as masks like `labels`.
        "displacement": see that method.
        """
        assert self._making.additions is not None
        twin = {contrast: self._as_written(self.scan.volumes[contrast]) for contrast in self.volumes}
        return twin | {
            "brain_mask": Volume(self.scan.brain_on_reference().view(np.uint8), self.labels.affine),
            "added": Volume((self.added_labels().array > 0).view(np.uint8), self.labels.affine),
            "painted": self._making.additions.painted(self.scan, self._making.displacement),
            "displacement": self.displacement(),
        }

    def windows(self) -> dict[str, tuple[float, float]]:
        """For each contrast, the values to show as black and as white."""
        from .preview import windows

        return windows(self.volumes, self.labels, self.scan.anatomy)

    def label_map(self, label_scheme: str | None = None) -> np.ndarray:
        """The labels' array in a named scheme."""
        return encode_labels(self.labels, label_scheme or DEFAULT_SCHEME).array

    def on_one_grid(self, *, stripped: bool = False, contrasts: Collection[str] | None = None) -> "Result":
        """With every contrast on the grid of the labels, and 0 in place of NaN, as training needs them.

        stripped: also 0 outside the brain. contrasts: only these, in this order.
        """
        result = replace(self, _stripped=stripped)
        result.volumes = {name: result._as_written(self.volumes[name]) for name in contrasts or self.volumes}
        return result

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        label_scheme: str = DEFAULT_SCHEME,
        displacement: bool = False,
        truth: bool = False,
        segmentation: bool = False,
    ) -> None:
        """Writes <contrast>.nii.gz, seg.nii.gz, tumor.json and preview.png.

        If asked, also displacement.nii.gz, the folder truth, and segmentation.seg.nrrd for Slicer. For a scan that
        was moved, to-host.tfm.
        """
        from ..files.itk import write_segmentation
        from ..files.nifti import write_volume
        from .preview import preview

        names = output_names(self.volumes, displacement, truth, self.scan.to_host is not None, segmentation)
        inputs = [*self.scan.source_paths, *filter(None, [self._making.painted_from])]
        with staged_output(Path(folder), names, overwrite=overwrite, inputs=inputs) as staged:
            paths = {role: staged / name for role, name in FILE_NAMES.items()}
            self.write_files(paths, label_scheme)
            picture = preview(self.volumes, self.labels, self.scan.anatomy, self.added_labels())
            picture.save(paths["preview"], compress_level=1)
            if displacement:
                write_volume(self.displacement(), paths["displacement"], frame=self.scan.reference.second_frame)
            if segmentation:
                write_segmentation(encode_labels(self.labels, DEFAULT_SCHEME), paths["segmentation"])
            if truth:
                self.write_truth(staged / TRUTH_FOLDER)
            files = {name: content_checksum([staged / name]) for name in names}
            write_record(staged / RECORD_NAME, replace(self.record, label_scheme=label_scheme, files=files))

    def write_files(self, paths: dict[str, Path], label_scheme: str) -> None:
        """Each contrast, "labels" and, for a scan that was moved, "to_host", to its path."""
        from ..files.itk import write_transform
        from ..files.nifti import ESTIMATED_NOTE, REAL_NOTE, SYNTHETIC_NOTE, labels_note

        note = SYNTHETIC_NOTE if self._making.recipe else REAL_NOTE
        notes = dict.fromkeys(self.volumes, note) | dict.fromkeys(self.scan.estimated, ESTIMATED_NOTE)
        volumes = self.volumes | {"labels": encode_labels(self.labels, label_scheme)}
        self._write(volumes, paths, notes | {"labels": labels_note(label_scheme, note)})
        if self.scan.to_host is not None:
            write_transform(self.scan.to_host, paths["to_host"])

    def write_truth(self, folder: Path) -> None:
        from ..files.nifti import ESTIMATED_TRUTH_NOTE, TRUTH_NOTE

        folder.mkdir()
        truth = self.truth()
        notes = dict.fromkeys(truth, TRUTH_NOTE) | dict.fromkeys(self.scan.estimated, ESTIMATED_TRUTH_NOTE)
        self._write(truth, {role: folder / truth_name(role) for role in truth}, notes)

    def _write(self, volumes: dict[str, Volume], paths: dict[str, Path], notes: dict[str, str]) -> None:
        """Compression frees the interpreter, so they go in parallel."""
        from ..files.nifti import write_volume

        def write(role: str) -> None:
            on_reference = volumes[role].grid.matches(self.labels.grid) or role not in self.scan.volumes
            source = self.scan.reference if on_reference else self.scan.volumes[role]
            write_volume(volumes[role], paths[role], notes[role], source.second_frame)

        with ThreadPoolExecutor(min(len(volumes), os.cpu_count() or 1)) as pool:
            list(pool.map(write, volumes))

    def _as_written(self, volume: Volume) -> Volume:
        if self._stripped is None:
            return volume
        array = like(self.labels, volume).array
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            array = np.nan_to_num(array, nan=0, posinf=0, neginf=0)
        return Volume(array * self.scan.brain_on_reference() if self._stripped else array, self.labels.affine)
