"""A host: one person's aligned contrasts."""

import copy
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ..compute.devices import choose_device
from ..compute.resampling import resample, resample_volume
from ..compute.tensors import CPU, to_array
from ..domain.contrasts import CONTRAST_TITLES, CONTRASTS
from ..domain.errors import TumorSynthError
from ..domain.labels import OUTLINE, LabelMap, decode_labels
from ..domain.tumor import Tumor
from ..domain.volume import Grid, Volume, check_size, fingerprint, nearest
from .anatomy import Anatomy
from .brain_mask import check_mask_fits, find_brain, is_head
from .checks import check_aligned, check_brain_like
from .contrast_checks import check_contrasts, check_not_ct

FilePath = str | os.PathLike[str]
# From a seed, each missing contrast's signal on the anatomy's grid.
type Estimator = Callable[[int], dict[str, torch.Tensor]]


class Scan:
    """One or more contrasts of a brain, prepared once for any number of tumors.

    The volumes are kept by reference and never changed.

    volumes: by contrast. They must be aligned in RAS, and may lie on different grids.
    brain_mask: positive in the brain. Without it the brain is found.
    labels: a tumor that the scan already has, in `label_scheme`. New tumors avoid it.
    device: where the brain is found, if the scan has a skull.

    `to_host` is the affine from this scan's RAS to that of its files, once it was moved to another space.
    """

    def __init__(
        self,
        volumes: Mapping[str, Volume],
        *,
        brain_mask: Volume | None = None,
        labels: Volume | None = None,
        label_scheme: str | None = None,
        device: str | torch.device = CPU,
    ) -> None:
        if not volumes or not set(volumes) <= set(CONTRASTS):
            raise TumorSynthError(f"A scan needs at least one of the contrasts {', '.join(CONTRASTS)}, and no other.")
        for volume in filter(None, (*volumes.values(), brain_mask, labels)):
            if volume.array.ndim != 3:
                raise TumorSynthError(f"Each volume of a scan must have three axes; got {volume.array.shape}.")
            check_size(volume.array.shape, volume.grid.spacing_mm)
        self.volumes = {contrast: volumes[contrast] for contrast in CONTRASTS if contrast in volumes}
        self.estimated: tuple[str, ...] = ()
        self.estimator: Estimator | None = None
        self.estimate_seed: int | None = None
        self.to_host: np.ndarray | None = None
        # These two are shared with its copies that have other estimates.
        self.known_estimators: dict[Hashable, Estimator] = {}
        self._kept: dict[str, np.ndarray] = {}
        self.source_paths = [each.path for each in (*volumes.values(), brain_mask, labels) if each and each.path]
        # The labels are written on the finest grid; T1 wins a tie.
        finest = min(self.volumes, key=lambda name: (round(volumes[name].grid.voxel_mm3, 3), name != "t1"))
        self.reference = volumes[finest]
        self.labels = None if labels is None else decode_labels(labels, label_scheme)
        self._tumor_mask = None if self.labels is None else _positive(self.labels)
        if self.labels is not None and self.labels.read_as == OUTLINE:
            raise TumorSynthError(
                f"The {OUTLINE} scheme cannot tell the regions of a tumor that the scan already has; "
                "give labels with its regions."
            )
        for contrast, volume in self.volumes.items():
            check_not_ct(contrast, volume)
        device = choose_device(str(device))
        if brain_mask is None:
            self.brain_mask = find_brain(self.volumes, finest, device)
        else:
            self.brain_mask = _positive(brain_mask)
            check_mask_fits(self.brain_mask, self.volumes, finest, device)
        self.anatomy = self._measure()
        check_brain_like(self.anatomy)
        check_aligned(self.anatomy, finest)
        check_contrasts(self.anatomy)

    @classmethod
    def load(
        cls,
        *,
        flair: FilePath | None = None,
        t1: FilePath | None = None,
        t1c: FilePath | None = None,
        t2: FilePath | None = None,
        brain_mask: FilePath | None = None,
        labels: FilePath | None = None,
        label_scheme: str | None = None,
        device: str | torch.device = CPU,
    ) -> "Scan":
        """From NIfTI, MGZ, NRRD or MHA files, or DICOM folders."""
        # Slicer hands over arrays, and need not have the file readers.
        from ..files.label_maps import read_label_map
        from ..files.volumes import read_volumes

        given = {"flair": flair, "t1": t1, "t1c": t1c, "t2": t2, "brain_mask": brain_mask}
        paths = {role: Path(path) for role, path in given.items() if path is not None}
        volumes = dict(zip(paths, read_volumes(paths.values()), strict=True))
        mask, known = volumes.pop("brain_mask", None), None if labels is None else read_label_map(labels, label_scheme)
        return cls(volumes, brain_mask=mask, labels=known, device=device)

    def with_estimates(
        self, estimates: Mapping[str, Volume], anatomy: Anatomy, estimator: Estimator, seed: int | None
    ) -> "Scan":
        """This scan with more contrasts, and the anatomy that `Anatomy.with_estimates` made of them."""
        scan, volumes = copy.copy(self), self.volumes | dict(estimates)
        scan.volumes = {contrast: volumes[contrast] for contrast in CONTRASTS if contrast in volumes}
        scan.anatomy, scan.estimated = anatomy, anatomy.estimated
        scan.estimator, scan.estimate_seed = estimator, seed
        return scan

    def with_only(self, *contrasts: str) -> "Scan":
        """This scan with fewer contrasts, and the same brain, labels and reference grid."""
        scan = copy.copy(self)
        scan.volumes = {contrast: volume for contrast, volume in self.volumes.items() if contrast in contrasts}
        scan.estimated = tuple(contrast for contrast in self.estimated if contrast in contrasts)
        scan.estimator, scan.estimate_seed = None, self.estimate_seed if scan.estimated else None
        scan.anatomy, scan.known_estimators, scan._kept = scan._measure(), {}, {}
        return scan

    def moved(
        self, volumes: dict[str, Volume], brain_mask: Volume, labels: LabelMap | None, to_host: np.ndarray
    ) -> "Scan":
        """This scan in another space, in which these share a grid. It has passed its checks already."""
        scan = copy.copy(self)
        scan.volumes, scan.brain_mask, scan.labels, scan._kept = volumes, brain_mask, labels, {}
        scan.reference, scan._tumor_mask = next(iter(volumes.values())), labels and _positive(labels)
        scan.estimated, scan.estimator, scan.estimate_seed, scan.known_estimators = (), None, None, {}
        scan.to_host = to_host if self.to_host is None else self.to_host @ to_host
        scan.anatomy = scan._measure()
        return scan

    def from_host(self, tumor: Tumor) -> Tumor:
        """A tumor whose center is given in the RAS of this scan's files, in this scan's."""
        if self.to_host is None:
            return tumor
        return replace(tumor, center=tuple(np.linalg.solve(self.to_host, [*tumor.center, 1])[:3].round(2)))

    def brain_on_reference(self) -> np.ndarray:
        """A mask that is shaped like the reference's array. It takes in any tumor that the scan has."""
        if "brain" not in self._kept:
            mask = Volume(self.labels_on_reference().array > 0, self.reference.affine)
            view = mask.canonical()
            box = view.grid.box_covering(self.brain_mask.grid, margin=1)
            view.array[box] |= to_array(resample_volume(self.brain_mask, view.grid.part(box))) > 0.5
            self._kept["brain"] = mask.array
        return self._kept["brain"]

    def is_partly_stripped(self) -> bool:
        """Whether some contrasts show the skull, and others do not."""
        if len(self.volumes) > 1 and "heads" not in self._kept:
            self._kept["heads"] = np.array([is_head(self.volumes[name]) for name in self.anatomy.measured])
        return len({*self._kept.get("heads", ()), *[False] * len(self.estimated)}) > 1

    def fingerprint(self) -> str:
        """Tells this scan's voxels from another's."""
        return fingerprint(filter(None, (*self.volumes.values(), self.brain_mask, self.labels)))

    def changeable_on(self, grid: Grid, device: torch.device = CPU) -> torch.Tensor:
        """The voxels of `grid` that a new tumor may change: the brain, less any tumor that it has."""
        brain = resample_volume(self.brain_mask, grid, device) > 0.5
        return brain if self._tumor_mask is None else brain & (resample_volume(self._tumor_mask, grid, device) < 0.01)

    def check_center(self, center_ras: Sequence[float]) -> None:
        grid = self.anatomy.grid
        voxel = grid.lattice(grid.to_index(center_ras).clip(-1, grid.shape), 1)
        place = "({:g}, {:g}, {:g})".format(*center_ras)
        if resample_volume(self.brain_mask, voxel) < 0.5:
            middle = "({:.0f}, {:.0f}, {:.0f})".format(*self.anatomy.midline.origin_ras)
            raise TumorSynthError(f"The center {place} is outside the brain, whose middle is at RAS {middle}.")
        if self._tumor_mask is not None and resample_volume(self._tumor_mask, voxel) > 0.5:
            raise TumorSynthError(f"The center {place} is inside the tumor that the scan already has.")

    def check_covered(self, labels: Volume) -> None:
        """Refuses a tumor that one contrast would hardly show."""
        for contrast, covered in self.anatomy.coverage.items():
            shown = to_array(resample(covered.float(), self.anatomy.grid, labels.grid))[labels.array > 0].mean()
            if shown < 0.5:
                raise TumorSynthError(
                    f"{1 - shown:.0%} of the tumor lies outside the field of view of the {CONTRAST_TITLES[contrast]}; "
                    "move it, or leave that contrast out."
                )

    def labels_on_reference(self) -> Volume:
        """A new label map on the reference grid, holding the scan's own labels if it has any."""
        labels = Volume(np.zeros_like(self.reference.array, np.uint8), self.reference.affine)
        if self.labels is not None:
            view, known = labels.canonical(), self.labels.canonical()
            view.array[...] = known.array if known.grid.matches(view.grid) else nearest(known, view.grid)
        return labels

    def _measure(self) -> Anatomy:
        return Anatomy.measure(
            self.volumes, self.reference.canonical().grid, self.brain_mask, self._tumor_mask, self.estimated
        )


def _positive(volume: Volume) -> Volume:
    return Volume(volume.array > 0, volume.affine)
