"""Real tumors pasted into hosts: what the measures say of a tumor that has no flaw but its edge."""

from dataclasses import dataclass

import numpy as np
import torch

from TumorSynthLib import Scan, Volume
from TumorSynthLib.compute.resampling import resample, resample_volume
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.volume import Grid, bounding_box
from TumorSynthLib.methods.fade import opacity

from .patients import Patient, normalized


@dataclass(frozen=True, eq=False)
class Donor:
    """A real tumor in its own host's units, in a box that starts at `start` voxels from the middle of the brain."""

    images: torch.Tensor
    labels: torch.Tensor
    brain: torch.Tensor
    start: np.ndarray

    @classmethod
    def of(cls, patient: Patient) -> "Donor":
        grid, anatomy = patient.labels.grid.around(bounding_box(patient.labels.array), margin=8), patient.host.anatomy
        return cls(
            normalized(patient.real, patient.host, grid),
            resample_volume(patient.labels, grid).byte(),
            resample_volume(patient.real["t1"], grid) != 0,
            grid.mapping_to(anatomy.grid)[:3, 3].round() - _middle(anatomy.grid),
        )

    def pasted_into(self, host: Scan) -> tuple[dict[str, Volume], Volume]:
        """The volumes and labels of the box, at the same place in this brain."""
        anatomy = host.anatomy
        grid = anatomy.grid.lattice(self.start + _middle(anatomy.grid), self.labels.shape)
        brain = resample(anatomy.brain, anatomy.grid, grid)
        labels = self.labels * brain
        weight = opacity((labels > 0).float()) * brain * self.brain
        volumes = {}
        for contrast, image in zip(CONTRASTS, self.images, strict=True):
            under = resample_volume(host.volumes[contrast], grid)
            volumes[contrast] = Volume(under.lerp(anatomy.scales[contrast].restore(image), weight).numpy(), grid.affine)
        return volumes, Volume(labels.numpy(), grid.affine)


def _middle(grid: Grid) -> np.ndarray:
    return np.array(grid.shape) // 2
