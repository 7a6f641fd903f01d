"""What a synthesizer needs from each way of making a tumor."""

from abc import ABC, abstractmethod

import torch

from ..domain.errors import TumorSynthError
from ..domain.tumor import Tumor
from ..domain.volume import Grid, Volume
from ..models.model_file import Model
from ..scans.scan import Scan
from .mass_effect import Displacement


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
        self, scan: Scan, host: torch.Tensor, regions: torch.Tensor, labels: Volume, seed: int, prominence: float
    ) -> torch.Tensor:
        """Four normalized contrasts, for one focus with `labels`, on its `box`.

        regions: there, the shares of whole tumor, core and necrosis, of all foci.
        """

    def check(self, scan: Scan) -> None:  # noqa: B027
        """Refuses a scan that the method cannot use."""

    def on_one_slice(self) -> "Method":
        raise TumorSynthError(f"The model {self.model.name} works in 3D; only the paper method paints one slice.")
