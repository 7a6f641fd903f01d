"""What a synthesizer needs from each way of making a tumor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage

from ..compute.resampling import indices_in
from ..compute.tensors import Network, to_tensor
from ..domain.errors import TumorSynthError
from ..domain.tumor import Tumor
from ..domain.volume import RAS, Grid, Volume
from ..models.model_file import Model
from ..scans.medium import CELL, Medium
from ..scans.scan import Scan
from .fade import MARGIN_VOXELS
from .mass_effect import Displacement


@dataclass(frozen=True)
class Focus:
    """Labels to paint in one style: canonical, trimmed, on any grid. `radii` are those of the full-grown tumor."""

    labels: Volume
    radii: tuple[float, ...]
    seed: int
    prominence: float
    kind: str | None
    center: tuple[float, ...] | None = None

    def center_ras(self) -> np.ndarray:
        """Of its circles or, if it was drawn, of its labels."""
        return np.array(self.center or self.labels.grid.to_ras(ndimage.center_of_mass(self.labels.array > 0)))


@dataclass(frozen=True, eq=False)
class Change:
    """What is added to a host's four normalized contrasts, on a box of the anatomy's lattice, and where that is."""

    grid: Grid
    images: torch.Tensor
    where: torch.Tensor


def ball_on(grid: Grid, center_ras: tuple[float, ...], radius_mm: float) -> torch.Tensor:
    """The share of each cell of a `Medium` that lies in a ball."""
    from_center = indices_in(RAS, grid) - to_tensor(center_ras).view(3, 1, 1, 1)
    return ((radius_mm - from_center.square().sum(0).sqrt()) / CELL + 0.5).clamp(0, 1)


class Method(ABC):
    """A model's networks on one device. Labels are on a small grid along the anatomy's axes."""

    def __init__(self, model: Model, device: torch.device, dtype: torch.dtype) -> None:
        self.model, self.device, self.dtype = model, device, dtype

    @abstractmethod
    def labels(self, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> Volume:
        """The tumor's regions."""

    @abstractmethod
    def outline(self, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> Volume:
        """A quick approximation of `labels`."""

    @abstractmethod
    def random_tumors(self, scan: Scan, seed: int) -> list[Tumor]:
        """The foci of one random case."""

    @abstractmethod
    def box(self, scan: Scan, labels: Grid) -> Grid:
        """The box of the anatomy's lattice that painting these labels needs."""

    @abstractmethod
    def painting(
        self, scan: Scan, host: torch.Tensor, regions: torch.Tensor, focus: Focus, displacement: Displacement | None
    ) -> torch.Tensor:
        """Four normalized contrasts, for one focus, on its `box`.

        regions: there, the shares of whole tumor, core and necrosis, of all foci.
        """

    def swelling(self, scan: Scan, foci: list[Focus], mass_effect: float) -> Change | None:
        """What the mass effect does to the host, before that is displaced."""
        return None

    def kind_of(self, radii_mm: tuple[float, ...], seed: int, kind: str | None) -> str | None:
        """The kind that a tumor gets, if the method `has_kinds`. `kind` is the one that was asked for."""
        return None

    def warm_up(self, scan: Scan) -> None:
        scan.anatomy.warm_up()

    def medium(self, scan: Scan) -> Medium:
        return scan.anatomy.medium

    def source(self, scan: Scan, tumor: Tumor) -> torch.Tensor:
        """How much each cell of the `medium` swells. Tissue moves before the tumor takes shape."""
        ball = ball_on(scan.anatomy.medium.grid, tumor.center, tumor.radii[0])
        return ball * scan.anatomy.open_share(np.array(tumor.center))

    def check(self, scan: Scan) -> None:  # noqa: B027
        """Refuses a scan that the method cannot use."""

    def on_one_slice(self) -> "Method":
        raise TumorSynthError(f"The model {self.model.name} works in 3D; only the paper method paints one slice.")


class ShapeAndPaint(Method):
    """A method with a network for each."""

    box_multiple: int  # Of the sides that its paint network takes.

    def box(self, scan: Scan, labels: Grid) -> Grid:
        grid = scan.anatomy.grid
        return grid.around(grid.box_covering(labels), MARGIN_VOXELS, self.box_multiple)

    @cached_property
    def _shape(self) -> Network:
        # Ranking magnifies rounding, and CUDA rounds float32 convolutions to ten bits. The network is tiny.
        return self.model.network("shape", self.device, torch.float32 if self.device.type == "cpu" else torch.float64)

    @cached_property
    def _paint(self) -> Network:
        return self.model.network("paint", self.device, self.dtype)
