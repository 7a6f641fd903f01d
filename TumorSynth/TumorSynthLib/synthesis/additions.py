"""What a result has gained over its host, kept for its record and its truth files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..compute.filters import blur
from ..compute.resampling import resample_volume
from ..compute.tensors import to_array, to_tensor
from ..domain.labels import ENHANCING, nested_regions
from ..domain.volume import Volume, bounding_box
from ..files.tumor_record import Lesion, RegionVolumes
from ..methods.displaced import displaced_on
from ..methods.fade import MARGIN_VOXELS, opacity
from ..methods.mass_effect import Displacement
from ..methods.method import Focus
from ..scans.scan import Scan

_AROUND_MM, _AROUND_SHARES = 3.0, (0.02, 0.3)  # Together: from about 1.5 to 6 mm outside a large lesion.
_MEASURED_VOXELS = 150_000


@dataclass(frozen=True, eq=False)
class Additions:
    """
    foci: with their labels on boxes of the scan's reference grid.
    closed: a mask of the sulci that were closed, in the host.
    region_at: names the region of the brain at a point in RAS.
    """

    foci: Sequence[Focus]
    closed: Volume | None
    region_at: Callable[[np.ndarray], str]

    def labels_like(self, labels: Volume) -> Volume:
        """A result's labels, less any tumor that the host came with."""
        added = Volume(np.zeros_like(labels.array), labels.affine)
        view, source = added.canonical(), labels.canonical()
        for focus in self.foci:
            box = view.grid.box_covering(focus.labels.grid)
            np.copyto(view.array[box], source.array[box], where=focus.labels.array > 0)
        return added

    def painted(self, scan: Scan, displacement: Displacement | None) -> Volume:
        """A mask on the reference grid, outside which a result is the displaced host."""
        mask = Volume(np.zeros_like(scan.reference.array, np.uint8), scan.reference.affine)
        view = mask.canonical()
        for focus in self.foci:
            margin = int(np.ceil(MARGIN_VOXELS / view.grid.spacing_mm.min()))
            grid = view.grid.part(box := view.grid.box_covering(focus.labels.grid, margin))
            tumor = resample_volume(Volume(focus.labels.array > 0, focus.labels.affine), grid)
            view.array[box] |= to_array((opacity(tumor, grid.spacing_mm) > 0) & scan.changeable_on(grid))
        if self.closed is not None and displacement is not None:
            grid = view.grid.part(box := view.grid.box_covering(scan.anatomy.grid))
            closed = resample_volume(self.closed, grid)
            view.array[box] |= to_array((displaced_on(closed, grid, displacement, grid) > 0) & scan.changeable_on(grid))
        return mask

    def lesions(self, scan: Scan, volumes: dict[str, Volume]) -> tuple[Lesion, ...]:
        return tuple(self._lesion(focus, scan, volumes) for focus in self.foci)

    def _lesion(self, focus: Focus, scan: Scan, volumes: dict[str, Volume]) -> Lesion:
        center = focus.center_ras()
        return Lesion(
            center=tuple(center.round(1).tolist()),
            kind=focus.kind,
            region=self.region_at(center),
            prominence=focus.prominence,
            volumes_ml=region_volumes(focus.labels),
            contrast=_contrasts(focus.labels, scan, volumes),
        )


def region_volumes(labels: Volume) -> RegionVolumes:
    marked = labels.array[bounding_box(labels.array)] if labels.array.any() else labels.array[:1, :1, :1]
    return RegionVolumes(*(nested_regions(marked).sum((1, 2, 3)) * labels.grid.voxel_mm3 / 1000).round(3).tolist())


def _contrasts(labels: Volume, scan: Scan, volumes: dict[str, Volume]) -> dict[str, float]:
    """See `Lesion`."""
    grid = labels.grid.around(bounding_box(labels.array), int(np.ceil(2 * _AROUND_MM / labels.grid.spacing_mm.min())))
    inside = to_array(resample_volume(labels, grid))
    step = int(np.ceil((inside.size / _MEASURED_VOXELS) ** (1 / 3)))
    step = step if inside[::step, ::step, ::step].any() else 1
    every = np.s_[::step, ::step, ::step]
    inside = inside[every]
    near = to_array(blur(to_tensor(inside > 0), _AROUND_MM / step / grid.spacing_mm))
    low, high = np.multiply(_AROUND_SHARES, near.max())
    around = (near > low) & (near < high) & (inside == 0) & to_array(scan.changeable_on(grid))[every]
    measured = {}
    for contrast, volume in volumes.items() if around.any() else ():
        values = to_array(resample_volume(volume, grid))[every]
        shown = inside == ENHANCING if contrast == "t1c" and ENHANCING in inside else inside > 0
        step_up = float(np.median(values[shown]) - np.median(values[around]))
        measured[contrast] = round(step_up / scan.anatomy.scales[contrast].unit, 3)
    return measured
