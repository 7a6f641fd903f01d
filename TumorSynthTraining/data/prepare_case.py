"""Turns one labeled case into the arrays and facts that training reads."""

from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from TumorSynthLib import Scan, TumorSynthError, Volume
from TumorSynthLib.compute.resampling import resample, resample_volume
from TumorSynthLib.domain.labels import EDEMA, ENHANCING, NECROSIS, labels_of, nested_regions, region_radii_mm
from TumorSynthLib.domain.volume import Grid, bounding_box
from TumorSynthLib.methods.random_tumors import BrainFrame
from TumorSynthLib.scans.barriers import ground_map

from .cache import TISSUE_STEPS, write_case
from .facts import Focus, ScanMeasures, TumorFacts
from .mirror import Mirror, fill_gaps, without_halo

TUMOR_MARGIN_VOXELS = 14
_FEWEST_VOXELS_FOR_A_LEVEL = 50


def prepare_scan(scan: Scan, folder: Path, name: str, patient: str) -> None:
    """Stores the whole brain, and around the tumor a made-up healthy host to paint it into."""
    anatomy = scan.anatomy
    assert scan.labels is not None
    labels = labels_on(scan.labels, anatomy.grid) * anatomy.brain
    grid = _tumor_grid(labels, anatomy.grid)
    mirror = Mirror.of(anatomy, labels.numpy() > 0)

    def crop(tensor: torch.Tensor) -> torch.Tensor:
        return resample(tensor, anatomy.grid, grid)

    images, brain, tumor = crop(anatomy.images), crop(anatomy.brain), crop(labels) > 0
    opposite = fill_gaps(crop(mirror.opposite(anatomy.images)), crop(mirror.opposite(anatomy.healthy)))
    host = torch.where(tumor, opposite, without_halo(images, tumor, brain)) * brain
    levels = [
        images[:, region].median(dim=1).values.tolist() if region.sum() >= _FEWEST_VOXELS_FOR_A_LEVEL else None
        for region in (crop(labels) == label for label in (NECROSIS, EDEMA, ENHANCING))
    ]
    tissue, free = mirror.healthy_twice(anatomy.tissue), mirror.healthy_twice(anatomy.brain)
    ground = ground_map(tissue, free, anatomy.grid, anatomy.midline, mirror.tumor_is_right)
    foci = _foci(crop(labels).numpy(), grid)
    frame = BrainFrame.of(anatomy.brain, anatomy.grid, anatomy.midline)
    arrays = {
        "images": (anatomy.images.half().numpy(), anatomy.grid),
        "brain": (anatomy.brain.numpy(), anatomy.grid),
        "healthy": (anatomy.healthy.numpy(), anatomy.grid),
        "ground": ((TISSUE_STEPS * ground).round().to(torch.int8).numpy(), anatomy.grid),
        "labels": (crop(labels).numpy(), grid),
        "host": (host.half().numpy(), grid),
        "grain": (anatomy.grain.half().numpy(), anatomy.grid),
    }
    measures = ScanMeasures(
        present=anatomy.present.tolist(),
        noise=anatomy.noise.tolist(),
        levels=levels,
        black_levels={contrast: scale.black for contrast, scale in anatomy.scales.items()},
        spreads={contrast: scale.spread for contrast, scale in anatomy.scales.items()},
        place=frame.place_of(np.array(foci[0].center)).tolist(),
        twice_midline=mirror.twice_midline,
        share_across_midline=mirror.share_across(labels > 0),
    )
    write_case(folder, arrays, TumorFacts(name, patient, foci), measures)


def prepare_labels(labels: Volume, folder: Path, name: str, patient: str) -> None:
    """Stores a label map without images, from which only shapes are learned."""
    whole = labels.canonical().grid.isotropic()
    values = labels_on(labels, whole)
    grid = _tumor_grid(values, whole)
    cropped = resample(values, whole, grid).numpy()
    write_case(folder, {"labels": (cropped, grid)}, TumorFacts(name, patient, _foci(cropped, grid)))


def _foci(labels: np.ndarray, grid: Grid) -> list[Focus]:
    """The circles of each focus, largest first. Specks under a milliliter are not foci."""
    parts, _ = ndimage.label(labels > 0, np.ones((3, 3, 3)))
    sizes = np.bincount(parts[parts > 0]) * grid.voxel_mm3
    return [
        Focus(
            center=grid.to_ras(np.argwhere(parts == part).mean(0)).tolist(),
            radii=list(region_radii_mm(labels[parts == part], grid.voxel_mm3)),
        )
        for part in np.argsort(-sizes)
        if sizes[part] >= min(1000, sizes.max())
    ]


def labels_on(labels: Volume, grid: Grid) -> torch.Tensor:
    regions = [resample_volume(Volume(region, labels.affine), grid) > 0.5 for region in nested_regions(labels.array)]
    return torch.from_numpy(labels_of(torch.stack(regions).numpy()))


def _tumor_grid(labels: torch.Tensor, grid: Grid) -> Grid:
    if not labels.any():
        raise TumorSynthError("The label map marks no tumor inside the brain.")
    return grid.around(bounding_box(labels.numpy()), TUMOR_MARGIN_VOXELS)
