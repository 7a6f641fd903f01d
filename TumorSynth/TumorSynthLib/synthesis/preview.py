"""Pictures of results: each contrast in three planes through the tumor."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from ..compute.resampling import resample_volume
from ..compute.tensors import to_array
from ..domain.contrasts import CONTRAST_TITLES
from ..domain.labels import nested_regions
from ..domain.volume import Grid, Volume, bounding_box
from ..scans.anatomy import Anatomy
from ..scans.intensity import IntensityScale

PLANES = {"axial": 2, "coronal": 1, "sagittal": 0}
# In normalized intensity, from below fluid to above a bright tumor.
_WINDOWS = {"flair": (-1.2, 2.0), "t1": (-1.3, 0.9), "t1c": (-1.3, 2.2), "t2": (-0.45, 1.15)}
_COLORS = np.array([(90, 200, 90), (255, 210, 60), (230, 70, 70)], np.uint8)


def preview(
    volumes: Mapping[str, Volume], labels: Volume, anatomy: Anatomy, through: Volume | None = None
) -> Image.Image:
    """A row per plane; a column per contrast, and one with the labels. through: the labels that the planes meet."""
    rows = []
    center = tumor_center(through or labels)
    for axis in PLANES.values():
        grid = plane_grid(anatomy.grid, center, axis)
        tiles = [gray_tile(volume, grid, name, anatomy.scales[name]) for name, volume in volumes.items()]
        rows.append([*tiles, with_labels(tiles[0], labels, grid)])
    titles = [CONTRAST_TITLES[name] + " (estimated)" * (name in anatomy.estimated) for name in volumes]
    return sheet(rows, [*titles, "Synthetic tumor"])


def thumbnail(volumes: Mapping[str, Volume], labels: Volume, anatomy: Anatomy, title: str) -> Image.Image:
    """The contrast that shows a tumor best, in the axial plane, without and with the labels."""
    contrast = next(name for name in ("flair", "t2", "t1c", "t1") if name in volumes)
    grid = plane_grid(anatomy.grid, tumor_center(labels), PLANES["axial"])
    tile = gray_tile(volumes[contrast], grid, contrast, anatomy.scales[contrast])
    return sheet([[tile, with_labels(tile, labels, grid)]], [title]).resize((360, 200))


def tumor_center(labels: Volume) -> np.ndarray:
    """In RAS, the point whose three planes show the most of the tumor and its core."""
    part = labels.part(bounding_box(labels.array)).canonical()
    weight = nested_regions(part.array)[:2].sum(0) ** 2
    return part.grid.to_ras([weight.sum(axes).argmax() for axes in ((1, 2), (0, 2), (0, 1))])


def plane_grid(grid: Grid, through_ras: np.ndarray, axis: int, size: int | None = None) -> Grid:
    """A square slice of `grid` through a point: all of it, or `size` voxels around the point."""
    index = grid.to_index(through_ras).round()
    side = size or max(grid.shape)
    start = (index if size else np.array(grid.shape) // 2) - side // 2
    start[axis] = index[axis]
    return grid.lattice(start, np.where(np.arange(3) == axis, 1, side))


def gray_tile(volume: Volume, grid: Grid, contrast: str, scale: IntensityScale) -> np.ndarray:
    low, high = _WINDOWS[contrast]
    gray = (_upright(to_array(scale.normalize(resample_volume(volume, grid)))) - low) / (high - low)
    return np.repeat((255 * gray.clip(0, 1)).astype(np.uint8)[..., None], 3, axis=2)


def with_labels(tile: np.ndarray, labels: Volume, grid: Grid) -> np.ndarray:
    labels = labels.part(bounding_box(labels.array))
    colored = tile.copy()
    for region, color in zip(nested_regions(labels.array), _COLORS, strict=True):
        inside = _upright(to_array(resample_volume(Volume(region, labels.affine), grid))) > 0.5
        colored[inside] = tile[inside] // 3 + color // 3 * 2
    return colored


def sheet(rows: Sequence[Sequence[np.ndarray]], titles: Sequence[str] = (), zoom: int = 1) -> Image.Image:
    """Tiles of one size, under a line of column titles."""
    tiles = Image.fromarray(np.vstack([np.hstack(row) for row in rows]))
    header = 20 if titles else 0
    page = Image.new("RGB", (tiles.width * zoom, tiles.height * zoom + header))
    page.paste(tiles.resize((page.width, page.height - header), Image.Resampling.BICUBIC), (0, header))
    for column, title in enumerate(titles):
        ImageDraw.Draw(page).text((column * page.width // len(titles) + 4, 2), title, font_size=14)
    return page


def _upright(values: np.ndarray) -> np.ndarray:
    """As radiologists view them: superior or anterior up, and the patient's right or front on the left."""
    return values.squeeze().T[::-1, ::-1]
