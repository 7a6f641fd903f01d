"""The part of a scan that tumors reach, held on the device from crop to paste."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ..compute.filters import soft_clip
from ..compute.resampling import clamped, resample, resample_volume, sample_inside
from ..compute.tensors import fetched, flat_indices, kept_on, store, voxels_at
from ..domain.contrasts import CONTRASTS
from ..domain.volume import Grid, Volume
from ..methods.fade import opacity
from ..methods.mass_effect import Displacement
from ..methods.method import Change
from ..scans.scan import Scan


@dataclass(frozen=True, eq=False)
class _Sheet:
    """The contrasts that share a grid: `box` of it, in the scan's own units."""

    contrasts: list[str]
    box: tuple[slice, ...]
    grid: Grid
    images: torch.Tensor
    changeable: torch.Tensor
    changed: torch.Tensor


class Canvas:
    """reach: grids that cover all that will be pushed or painted."""

    def __init__(self, scan: Scan, reach: Sequence[Grid], device: torch.device) -> None:
        self._scan, self._device = scan, device
        self._sheets = list(self._cut(reach))

    def add(self, change: Change) -> None:
        for sheet, box, native in self._parts(change.grid):
            where = (resample(change.where.float(), change.grid, native) > 0) & sheet.changeable[box]
            for contrast, image in zip(sheet.contrasts, sheet.images[:, *box], strict=True):
                step = resample(change.images[CONTRASTS.index(contrast)], change.grid, native) * where
                self._round(contrast, image.add_(step, alpha=self._scan.anatomy.scales[contrast].unit))
            sheet.changed[box].logical_or_(where)

    def push(self, displacement: Displacement) -> None:
        for sheet in self._sheets:
            offsets = displacement.offsets_on(sheet.grid, sheet.grid, self._device)
            moved = (offsets.amax(0).maximum(-offsets.amin(0)) > 0.01) & sheet.changeable
            index = flat_indices(moved)
            offsets = offsets.flatten(1).index_select(1, index)
            # Linear interpolation would blur the noise, and mark the tumor's surroundings for a segmenter
            # to find. Easing each position toward its nearest voxel keeps most of the sharpness.
            places = offsets.floor()
            part = offsets.sub_(places)
            places.addcmul_(part.square(), part.mul_(-2).add_(3)).add_(voxels_at(index, sheet.grid.shape))
            values = sample_inside(sheet.images, clamped(places, sheet.grid.shape))
            for contrast, each in zip(sheet.contrasts, values, strict=True):
                self._round(contrast, each)
            sheet.images.flatten(1).scatter_(1, index.expand_as(values), values)
            sheet.changed.logical_or_(moved)

    def normalized(self, grid: Grid) -> torch.Tensor:
        """What the canvas shows now, like `Anatomy.images`, on a box of the anatomy's lattice."""
        anatomy = self._scan.anatomy
        images = torch.zeros(len(CONTRASTS), *grid.shape, device=self._device)
        for sheet, box, native in self._parts(grid, margin=1):
            for contrast, image in zip(sheet.contrasts, resample(sheet.images[:, *box], native, grid), strict=True):
                images[CONTRASTS.index(contrast)] = anatomy.scales[contrast].normalize(image)
        return images.mul_(resample(kept_on(anatomy.brain, self._device), anatomy.grid, grid))

    def paste(self, painting: torch.Tensor, host: torch.Tensor, grid: Grid, tumor: Volume) -> None:
        """Blends in `painting`, which was made from `host` on `grid`, over the mask `tumor`."""
        anatomy = self._scan.anatomy
        for sheet, box, native in self._parts(grid):
            weight = opacity(resample_volume(tumor, native, self._device), native.spacing_mm) * sheet.changeable[box]
            for contrast, image in zip(sheet.contrasts, sheet.images[:, *box], strict=True):
                channel, scale = CONTRASTS.index(contrast), anatomy.scales[contrast]
                paint = resample(painting[channel], grid, native)
                if not native.shares_lattice(grid):
                    # The host's noise that is too fine for `grid` carries on through the tumor.
                    unseen = scale.normalize(image) - resample(host[channel], grid, native)
                    paint = paint + soft_clip(unseen, float(anatomy.noise[channel]))
                self._round(contrast, image.lerp_(scale.restore(paint), weight))
            sheet.changed[box].logical_or_(weight > 0)

    def onto(self, contrast: str, copy: Volume) -> Volume:
        """Writes the changes into a copy of that contrast's volume. It keeps its type, where the values fit."""
        for sheet in self._sheets:
            if contrast in sheet.contrasts:
                image = sheet.images[sheet.contrasts.index(contrast)]
                if (covered := self._scan.anatomy.coverage.get(contrast)) is not None:  # The rest stays empty.
                    shown = resample(covered.to(image), self._scan.anatomy.grid, sheet.grid) > 0
                    image = image.where(shown, fetched(copy.canonical().array[sheet.box], self._device))
                if copy.array.dtype.kind != "f":
                    copy = _widened(copy, float(image.max()))
                store(copy.canonical().array[sheet.box], image, sheet.changed)
        return copy

    def _cut(self, reach: Sequence[Grid]) -> Iterator[_Sheet]:
        views = {contrast: volume.canonical() for contrast, volume in self._scan.volumes.items()}
        while views:
            whole = next(iter(views.values())).grid
            alike = {contrast: views.pop(contrast) for contrast in list(views) if views[contrast].grid.matches(whole)}
            boxes = [whole.box_covering(grid, margin=1) for grid in reach]
            box = tuple(
                slice(min(s.start for s in sides), max(s.stop for s in sides)) for sides in zip(*boxes, strict=True)
            )
            if min((grid := whole.part(box)).shape) > 0:
                images = torch.stack([fetched(view.array[box], self._device) for view in alike.values()])
                changeable = self._scan.changeable_on(grid, self._device)
                yield _Sheet([*alike], box, grid, images.nan_to_num_(0, 0, 0), changeable, torch.zeros_like(changeable))

    def _parts(self, reach: Grid, margin: int = 0) -> Iterator[tuple[_Sheet, tuple[slice, ...], Grid]]:
        """Each sheet that `reach` meets, with the box of it that is covered and that box's grid."""
        for sheet in self._sheets:
            box = sheet.grid.box_covering(reach, margin)
            if min((grid := sheet.grid.part(box)).shape) > 0:
                yield sheet, box, grid

    def _round(self, contrast: str, values: torch.Tensor) -> None:
        if self._scan.volumes[contrast].array.dtype.kind != "f":
            values.round_()


def _widened(volume: Volume, brightest: float) -> Volume:
    """An integer volume in a type that holds `brightest`, so that a bright tumor neither clips nor wraps."""
    if brightest <= np.iinfo(volume.array.dtype).max:
        return volume
    wider = next(kind for kind in (np.int16, np.int32, np.int64) if brightest <= np.iinfo(kind).max)
    return Volume(volume.array.astype(wider), volume.affine)
