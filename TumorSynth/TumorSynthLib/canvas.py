"""Copies of a scan's volumes, changed only where a tumor reaches."""

from collections.abc import Iterator

import numpy as np
import torch

from .contrasts import CONTRASTS
from .filters import soft_clip
from .mass_effect import Displacement
from .paint import opacity
from .resampling import resample, resample_volume, sample
from .scan import Scan
from .tensors import to_array, to_tensor
from .volume import Grid, Volume


class Canvas:
    """`volumes` are on the scan's own grids, in its own units and, where the values fit, its own types."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.volumes = {
            contrast: Volume(volume.array.copy(order="K"), volume.affine) for contrast, volume in scan.volumes.items()
        }

    def push(self, displacement: Displacement) -> None:
        for contrasts, box, grid in self._boxes(displacement.grid):
            offsets = displacement.offsets_on(grid, grid)
            moved = (offsets.abs().amax(0) > 0.01) & self._scan.changeable_on(grid)
            index = moved.flatten().nonzero()[:, 0]
            rows = index // grid.shape[2]
            voxels = torch.stack([rows // grid.shape[1], rows % grid.shape[1], index - rows * grid.shape[2]])
            offsets = offsets.flatten(1).index_select(1, index)
            # Linear interpolation would blur the noise, and mark the tumor's surroundings for a segmenter
            # to find. Easing each position toward its nearest voxel keeps most of the sharpness.
            whole = offsets.floor()
            part = offsets - whole
            images = self._read(contrasts, box)
            values = sample(images, voxels + whole + part * part * (3 - 2 * part))
            images.flatten(1).index_copy_(1, index, values)
            self._write(contrasts, box, images, moved)

    def normalized(self, grid: Grid) -> torch.Tensor:
        """What the canvas shows now, like `Anatomy.images`, on a box of the anatomy's lattice."""
        anatomy = self._scan.anatomy
        images = torch.zeros(len(CONTRASTS), *grid.shape)
        for contrast, volume in self.volumes.items():
            images[CONTRASTS.index(contrast)] = anatomy.scales[contrast].normalize(resample_volume(volume, grid))
        return images.mul_(resample(anatomy.brain, anatomy.grid, grid))

    def paste(self, painting: torch.Tensor, host: torch.Tensor, grid: Grid, tumor: Volume) -> None:
        """Blends in `painting`, which was made from `host` on `grid`, over the mask `tumor`."""
        anatomy = self._scan.anatomy
        for contrasts, box, native in self._boxes(grid):
            weight = opacity(resample_volume(tumor, native), native.spacing_mm) * self._scan.changeable_on(native)
            images = self._read(contrasts, box)
            for contrast, image in zip(contrasts, images, strict=True):
                channel, scale = CONTRASTS.index(contrast), anatomy.scales[contrast]
                # The host's noise that is too fine for `grid` carries on through the tumor.
                unseen = scale.normalize(image) - resample(host[channel], grid, native)
                paint = resample(painting[channel], grid, native) + soft_clip(unseen, anatomy.noise[channel])
                image.lerp_(scale.restore(paint), weight)
            self._write(contrasts, box, images, weight > 0)

    def _boxes(self, reach: Grid) -> Iterator[tuple[list[str], tuple[slice, ...], Grid]]:
        """For each set of contrasts that share a grid: the box of it that `reach` covers, and that box's grid."""
        grids = {contrast: volume.canonical().grid for contrast, volume in self.volumes.items()}
        while grids:
            grid = next(iter(grids.values()))
            contrasts = [contrast for contrast in grids if grids[contrast].matches(grid)]
            grids = {contrast: grids[contrast] for contrast in grids if contrast not in contrasts}
            box = grid.box_covering(reach)
            if min(grid.part(box).shape) > 0:
                yield contrasts, box, grid.part(box)

    def _read(self, contrasts: list[str], box: tuple[slice, ...]) -> torch.Tensor:
        return to_tensor([self.volumes[contrast].canonical().array[box] for contrast in contrasts]).nan_to_num_(0, 0, 0)

    def _write(self, contrasts: list[str], box: tuple[slice, ...], images: torch.Tensor, where: torch.Tensor) -> None:
        for contrast, image in zip(contrasts, images, strict=True):
            volume = self.volumes[contrast]
            if volume.array.dtype.kind != "f":
                image = image.round_()
                volume = self.volumes[contrast] = _widened(volume, float(image.max()))
            np.copyto(volume.canonical().array[box], to_array(image), casting="unsafe", where=to_array(where))


def _widened(volume: Volume, brightest: float) -> Volume:
    """An integer volume in a type that holds `brightest`, so that a bright tumor neither clips nor wraps."""
    if brightest <= np.iinfo(volume.array.dtype).max:
        return volume
    wider = next(kind for kind in (np.int16, np.int32, np.int64) if brightest <= np.iinfo(kind).max)
    return Volume(volume.array.astype(wider), volume.affine)
