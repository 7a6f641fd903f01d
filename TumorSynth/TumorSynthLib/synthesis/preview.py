"""Pictures of results: each contrast in three planes through the tumor."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from ..compute.ranking import trimmed
from ..compute.resampling import resample_volume
from ..compute.tensors import to_array
from ..domain.contrasts import CONTRAST_TITLES
from ..domain.labels import LABEL_COLORS, NESTED_LABELS, nested_regions
from ..domain.volume import Grid, Volume, bounding_box
from ..scans.anatomy import Anatomy

PLANES = {"axial": 2, "coronal": 1, "sagittal": 0}
_COLORS = (255 * np.array([LABEL_COLORS[label] for label in NESTED_LABELS])).astype(np.uint8)


def preview(
    volumes: Mapping[str, Volume], labels: Volume, anatomy: Anatomy, through: Volume | None = None
) -> Image.Image:
    """A row per plane; a column per contrast, and one with the labels. through: the labels that the planes meet."""
    rows, window = [], windows(volumes, labels, anatomy)
    center = tumor_center(through or labels)
    for axis in PLANES.values():
        grid = plane_grid(anatomy.grid, center, axis)
        tiles = [gray_tile(volume, grid, window[name]) for name, volume in volumes.items()]
        rows.append([*tiles, with_labels(tiles[0], labels, grid)])
    titles = [CONTRAST_TITLES[name] + " (estimated)" * (name in anatomy.estimated) for name in volumes]
    return sheet(rows, [*titles, "Synthetic tumor"])


def thumbnail(volumes: Mapping[str, Volume], labels: Volume, anatomy: Anatomy, title: str) -> Image.Image:
    """The contrast that shows a tumor best, in the axial plane, without and with the labels."""
    contrast = next(name for name in ("flair", "t2", "t1c", "t1") if name in volumes)
    grid = plane_grid(anatomy.grid, tumor_center(labels), PLANES["axial"])
    tile = gray_tile(volumes[contrast], grid, windows({contrast: volumes[contrast]}, labels, anatomy)[contrast])
    return sheet([[tile, with_labels(tile, labels, grid)]], [title]).resize((360, 200))


def windows(volumes: Mapping[str, Volume], labels: Volume, anatomy: Anatomy) -> dict[str, tuple[float, float]]:
    """For each contrast, the values to show as black and as white, so that both brain and tumor can be seen."""
    tumor, found = trimmed(labels), {}
    for contrast, volume in volumes.items():
        low, high = anatomy.scales[contrast].window(contrast)
        values = to_array(resample_volume(volume, tumor.grid))[tumor.array > 0]
        found[contrast] = low, max(high, float(np.percentile(values, 97)))
    return found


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


def gray_tile(volume: Volume, grid: Grid, window: tuple[float, float]) -> np.ndarray:
    low, high = window
    gray = (_upright(to_array(resample_volume(volume, grid))) - low) / (high - low)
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
