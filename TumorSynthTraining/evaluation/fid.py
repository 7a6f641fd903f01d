"""Kim et al.'s Table 3: for each contrast, the Fréchet inception distance from the training patients' slices."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from monai.metrics import FIDMetric
from scipy.linalg import LinAlgWarning

from TumorSynthLib import Scan, Synthesizer, TumorSynthError, Volume
from TumorSynthLib.compute.devices import fast_dtype
from TumorSynthLib.compute.resampling import resample
from TumorSynthLib.compute.tensors import channels_last
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.errors import first_line
from TumorSynthLib.methods.paper.slices import GaussianScale, slice_grid
from TumorSynthLib.models.model_file import Model

from ..augment import Augmenter
from ..data.axial import images_at, marked_slices, masks_at, spread_over
from ..data.cache import Case
from ..data.semantic import to_unit_range
from .figures import FidFigures
from .patients import SLICES_PER_PATIENT, Patient, normalized

INCEPTION = "inception_v3.tv_in1k"
REAL = "real patients"
_MOST_TRAINING_PATIENTS = 250


class Comparison:
    """Every model redraws the same slices of the same held-out patients. Their real slices give the floor."""

    def __init__(self, models: Sequence[str], device: torch.device) -> None:
        self._painters: dict[str, Augmenter | Synthesizer] = {}
        for model in models:
            kind = Synthesizer if Model(model).traits.adds_tumors else Augmenter
            self._painters[Path(model).stem] = kind(model, str(device))
        if len(self._painters) < len(models):
            raise TumorSynthError("Two models for the FID have the same name; rename one.")
        self._device, self._dtype = device, fast_dtype(device)
        self._inception = _inception().to(device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._features: dict[str, list[torch.Tensor]] = defaultdict(list)

    def add(self, scan: Scan, patient: Patient, seed: int) -> None:
        grid = patient.labels.grid
        slices = _spread_over(np.flatnonzero(patient.labels.array.any((0, 1))))

        def keep(name: str, volumes: dict[str, Volume], source: Scan) -> None:
            brain = resample(source.anatomy.brain, source.anatomy.grid, grid)
            whole = slice_grid(grid, 0, grid.shape[2])
            images, brain = (
                resample(each, grid, whole)[..., slices] for each in (normalized(volumes, source, grid), brain)
            )
            self._features[name].append(
                self._features_of(GaussianScale.of(source.anatomy).standardize(images, brain).movedim(-1, 0))
            )

        keep(REAL, patient.real, scan)
        for name, painter in self._painters.items():
            if isinstance(painter, Augmenter):
                keep(name, painter(scan, None).volumes, scan)
            else:
                keep(name, painter.paint(patient.host, patient.labels, seed=seed, mass_effect=0).volumes, patient.host)

    def figures(self, training: list[Case]) -> FidFigures:
        complete = [case for case in training if case.has_all_contrasts]
        if not complete:
            raise TumorSynthError("The FID needs training cases with all four contrasts.")
        reference = torch.cat([self._features_of(_slices_of(case)) for case in complete[:_MOST_TRAINING_PATIENTS]])
        distances = {}
        for name, parts in self._features.items():
            each = [frechet_distance(torch.cat(parts)[:, n], reference[:, n]) for n in range(len(CONTRASTS))]
            distances[name] = dict(zip([*CONTRASTS, "mean"], [*each, float(np.mean(each))], strict=True))
        return FidFigures(len(torch.cat(self._features[REAL])), len(reference), distances)

    @torch.no_grad()
    def _features_of(self, slices: torch.Tensor) -> torch.Tensor:
        """From (slice, contrast, row, column) on the papers' scale, to (slice, contrast, 2048)."""
        gray = to_unit_range(slices.to(self._device)).flatten(0, 1)[:, None]
        pictures = F.interpolate(gray, 299, mode="bilinear").expand(-1, 3, -1, -1).to(self._dtype)
        return self._inception(channels_last(pictures)).float().cpu().unflatten(0, slices.shape[:2])


def frechet_distance(first: torch.Tensor, second: torch.Tensor) -> float:
    """Of two sets of rows. Turning them into the space that they span changes nothing, and saves most of the work."""
    both = torch.cat([first, second]).double()
    turned = both @ torch.linalg.qr(both.T).Q
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LinAlgWarning)  # With fewer slices than features, the covariances are singular.
        return float(FIDMetric()(turned[: len(first)], turned[len(first) :]))


def _inception() -> torch.nn.Module:
    try:
        import timm

        return timm.create_model(INCEPTION, pretrained=True, num_classes=0).eval()
    except Exception as error:  # timm, torchvision and the hub each have their own.
        raise TumorSynthError(f"Cannot load timm's {INCEPTION} for the FID: {first_line(error)}") from error


def _slices_of(case: Case) -> torch.Tensor:
    return torch.stack(
        [images_at(case, index, masks_at(case, index)[1]) for index in _spread_over(marked_slices(case))]
    )


def _spread_over(marked: np.ndarray) -> list[int]:
    chosen: list[int] = spread_over(marked, SLICES_PER_PATIENT).tolist()
    return chosen
