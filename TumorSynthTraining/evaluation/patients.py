"""Real patients, each beside the healthy host that their mirrored hemisphere makes."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from TumorSynthLib import Scan, TumorSynthError, Volume
from TumorSynthLib.cohorts.scan_files import ScanFiles
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.labels import LabelMap
from TumorSynthLib.domain.volume import Grid

from ..data.cache import Case
from ..data.mirror import Mirror, is_one_sided
from ..data.prepare_case import labels_on

SLICES_PER_PATIENT = 8


@dataclass(frozen=True, eq=False)
class Patient:
    """`real`, `labels` and `host` share one grid of about 1 mm. `labels` are cut to the host's brain."""

    real: dict[str, Volume]
    labels: Volume
    host: Scan

    @classmethod
    def one_sided(cls, scan: Scan) -> "Patient | None":
        """None if the tumor reaches into the other hemisphere, which then is no healthy host."""
        anatomy, grid = scan.anatomy, scan.anatomy.grid
        assert scan.labels is not None
        labels = labels_on(scan.labels, grid)
        mirror = Mirror.of(anatomy, labels.numpy() > 0)
        if not is_one_sided(mirror.share_across(labels > 0)):
            return None
        real = {contrast: resample_volume(volume, grid) for contrast, volume in scan.volumes.items()}
        brain = mirror.healthy_twice(anatomy.brain)
        return cls(
            {contrast: Volume(image.numpy(), grid.affine) for contrast, image in real.items()},
            LabelMap((labels * (brain & anatomy.brain)).numpy(), grid.affine),
            mirrored_host(real, anatomy.brain, mirror, grid),
        )


def check_unseen(scans: list[ScanFiles], training: list[Case]) -> None:
    if seen := {scan.patient for scan in scans} & {case.facts.patient for case in training}:
        raise TumorSynthError(f"The patient {min(seen)} is in the training data; evaluate on others.")


def mirrored_host(images: dict[str, torch.Tensor], brain: torch.Tensor, mirror: Mirror, grid: Grid) -> Scan:
    def volume(tensor: torch.Tensor) -> Volume:
        return Volume(mirror.healthy_twice(tensor).numpy(), grid.affine)

    return Scan({contrast: volume(image) for contrast, image in images.items()}, brain_mask=volume(brain))


def normalized(volumes: dict[str, Volume], host: Scan, grid: Grid) -> torch.Tensor:
    """(4, *grid.shape) in the host's units, so that real and synthetic are on one scale."""
    scales = host.anatomy.scales
    return torch.stack([scales[name].normalize(resample_volume(volumes[name], grid)) for name in CONTRASTS])


def displaced_points(points_ras: np.ndarray, displacement: Volume) -> np.ndarray:
    """Where in the host each point of a result came from."""
    index = displacement.grid.to_index(points_ras).T
    offsets = [ndimage.map_coordinates(displacement.array[..., axis], index, order=1) for axis in range(3)]
    return points_ras + np.stack(offsets, 1)
