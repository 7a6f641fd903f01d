"""BraTS's space: stripped, and rigidly aligned on one grid of 1 mm."""

import numpy as np
from scipy.spatial.transform import Rotation

from ...compute.resampling import resample_volume
from ...compute.tensors import to_array
from ...domain.errors import TumorSynthError
from ...domain.labels import LabelMap
from ...domain.volume import Grid, Volume, bounding_box, nearest
from ...models.atlas import Atlas
from ..scan import Scan
from .registration import CoarseBrain, fit_affine

BRATS_GRID = Grid((240, 240, 155), np.array([[-1.0, 0, 0, 0], [0, -1, 0, 239], [0, 0, 1, 0], [0, 0, 0, 1]]))

# Where the shipped atlas lies in that space: the mean of its fits to 11 training patients.
_PITCH_DEGREES, _ORIGIN_RAS = -2.0, (-119.5, 103.0, 81.0)
_ALIGNED_MM = 20  # A scan on the grid that the fit would move by less than this is taken as it is.
_MOST_CUT_OFF = 0.03


def in_brats_space(scan: Scan, atlas: Atlas) -> Scan:
    """Each measured contrast is resampled once. A scan that lies there already keeps its values."""
    to_brats = _rigid_fit(scan, atlas)
    brain = scan.brain_mask.part(bounding_box(scan.brain_mask.array))
    if (as_it_is := _onto_the_grid(scan.reference.canonical().grid)) is not None:
        points = brain.grid.to_ras(4 * np.argwhere(brain.array[::4, ::4, ::4]))
        apart = (to_brats - as_it_is)[:3] @ np.vstack([points.T, np.ones(len(points))])
        if np.sqrt(np.square(apart).sum(0).mean()) < _ALIGNED_MM:
            to_brats = as_it_is

    def moved(volume: Volume) -> Volume:
        return Volume(volume.array, to_brats @ volume.affine)

    whole = Volume(np.empty(BRATS_GRID.shape, bool), BRATS_GRID.affine).canonical().grid
    box = whole.box_covering(moved(brain).grid, margin=1)
    grid = whole.part(box)
    inside = to_array(resample_volume(moved(brain), grid)) > 0.5
    if np.count_nonzero(inside) < (1 - _MOST_CUT_OFF) * np.count_nonzero(brain.array) * brain.grid.voxel_mm3:
        raise TumorSynthError("The brain does not fit into BraTS's grid; check its mask, or keep its native space.")

    def placed(values: np.ndarray) -> np.ndarray:
        volume = Volume(np.zeros(BRATS_GRID.shape, values.dtype, "F"), BRATS_GRID.affine)
        volume.canonical().array[box] = values
        return volume.array

    labels = None
    if scan.labels is not None:
        known = nearest(moved(scan.labels), grid)
        labels, inside = LabelMap(placed(known), BRATS_GRID.affine, scan.labels.read_as), inside | (known > 0)
    volumes = {}
    for contrast in scan.anatomy.measured:
        values = to_array(resample_volume(moved(volume := scan.volumes[contrast]), grid)) * inside
        if volume.array.dtype.kind != "f":
            values = values.round().astype(np.promote_types(volume.array.dtype, np.int16))
        volumes[contrast] = Volume(placed(values), BRATS_GRID.affine)
    return scan.moved(volumes, Volume(inside, grid.affine), labels, np.linalg.inv(to_brats))


def _rigid_fit(scan: Scan, atlas: Atlas) -> np.ndarray:
    """From the scan's RAS to BraTS's: the affine fit without its stretch, so the tumor's millimeters stay true."""
    affine = fit_affine(CoarseBrain.of(scan.anatomy), atlas.tissue, atlas.grid)
    left, _, right = np.linalg.svd(affine[:3, :3])
    rigid = np.eye(4)
    rigid[:3, :3] = Rotation.from_euler("x", _PITCH_DEGREES, degrees=True).as_matrix() @ left @ right
    rigid[:3, 3] = _ORIGIN_RAS - rigid[:3, :3] @ np.linalg.inv(affine)[:3, 3]
    return rigid


def _onto_the_grid(grid: Grid) -> np.ndarray | None:
    """The shift that lays a canonical grid on BraTS's, if it is one like it."""
    if grid.shape != BRATS_GRID.shape or not np.allclose(grid.affine[:3, :3], np.eye(3), atol=1e-4):
        return None
    middle, shift = (np.array(grid.shape) - 1) / 2, np.eye(4)
    shift[:3, 3] = BRATS_GRID.to_ras(middle) - grid.to_ras(middle)
    return shift
