"""Random tumors in the patients' own mirrored hemispheres, beside their real tumors. The scanner then tells nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from scipy import ndimage

from TumorSynthLib import Result, Scan, Volume
from TumorSynthLib.compute.resampling import resample, resample_volume
from TumorSynthLib.domain.contrasts import CONTRAST_TITLES, CONTRASTS
from TumorSynthLib.domain.volume import bounding_box
from TumorSynthLib.synthesis.preview import sheet

from ..data.cache import Case
from .figures import Table
from .measures.appearance import PERIODS, periodicity, seam
from .measures.copying import Likeness, nearest_training_tumor
from .measures.shapes import REAL_QUARTILES, shape_measures
from .measures.whole_pictures import PictureFeatures, gray, picture_auc, plane_grids, planes
from .pasting import Donor
from .patients import Patient, normalized

RANDOM, OTHER_PASTED = "random tumors", "floor: another patient's tumor, pasted"
PAINTED, OWN_PASTED = "the patient's own labels, painted", "floor: the patient's own tumor, pasted"
_FEWEST_VOXELS = 1000


@dataclass
class _Sample:
    """An entry for each tumor that has the measure."""

    shapes: list[dict[str, float]] = field(default_factory=list)
    periodicity: list[np.ndarray] = field(default_factory=list)
    seams: list[np.ndarray] = field(default_factory=list)
    likeness: list[Likeness] = field(default_factory=list)

    def add(self, volumes: dict[str, Volume], labels: Volume, host: Scan, may_be_copy: bool = True) -> None:
        self.shapes.append(shape_measures(labels))
        if may_be_copy:
            self.likeness.append(Likeness.of(volumes, labels, host))
        grid = labels.grid.around(bounding_box(labels.array), margin=8)
        brain = resample(host.anatomy.brain, host.anatomy.grid, grid) & (resample_volume(volumes["t1"], grid) != 0)
        inner, tumor = ndimage.minimum_filter(brain.numpy(), 7), resample_volume(labels, grid).numpy() > 0
        if np.count_nonzero(tumor & inner) >= _FEWEST_VOXELS:
            images = normalized(volumes, host, grid)
            self.periodicity.append(periodicity(images, tumor & inner))
            # In units of the host's noise, as a patient with more tumors would otherwise weigh in with their scanner.
            self.seams.append(seam(images, tumor, inner) / host.anatomy.noise.numpy())


class MirroredHosts:
    """Takes one patient at a time, and keeps only their measures."""

    def __init__(self) -> None:
        self._network = PictureFeatures()
        self._samples = {"synthetic": _Sample(), "real": _Sample()}
        self._real: list[np.ndarray] = []
        self._features: dict[str, list[np.ndarray]] = {RANDOM: [], OTHER_PASTED: [], PAINTED: [], OWN_PASTED: []}
        self._first_host: Scan | None = None
        self._donor: Donor | None = None

    def __len__(self) -> int:
        return len(self._real)

    def add_patient(self, patient: Patient, painted: Result, in_training: bool) -> None:
        """painted: their own labels in their host."""
        host, donor = patient.host, Donor.of(patient)
        self._samples["real"].add(patient.real, patient.labels, host, may_be_copy=not in_training)
        self._real.append(self._features_of(patient.real, patient.labels, host))
        self._features[RANDOM].append(self._real[0][:0])
        self._features[PAINTED].append(self._features_of(painted.volumes, painted.labels, host))
        self._features[OWN_PASTED].append(self._features_of(*donor.pasted_into(host), host))
        # Each host gets the tumor of the patient before; the first gets the last one's.
        if self._donor is None:
            self._first_host = host
        else:
            self._features[OTHER_PASTED].append(self._features_of(*self._donor.pasted_into(host), host))
        self._donor = donor

    def add_random(self, result: Result) -> None:
        """In the host of the latest patient."""
        shown, features = (result.volumes, result.labels, result.scan), self._features[RANDOM]
        self._samples["synthetic"].add(*shown)
        features[-1] = np.vstack([features[-1], self._features_of(*shown)])

    def whole_pictures(self) -> dict[str, float]:
        assert self._donor is not None
        assert self._first_host is not None
        first = self._features_of(*self._donor.pasted_into(self._first_host), self._first_host)
        # Each counts as its donor's, or the classifier would meet one tumor on both sides, under both names.
        features = self._features | {OTHER_PASTED: [*self._features[OTHER_PASTED], first]}
        return {name: picture_auc(self._real, each) for name, each in features.items()}

    def shape(self) -> Table:
        return {
            kind: {name: _median([each[name] for each in sample.shapes]) for name in REAL_QUARTILES}
            for kind, sample in self._samples.items()
        }

    def periodicity(self) -> Table:
        rows = [f"{period} voxels" for period in PERIODS]
        return {
            f"{kind}, {name}": dict(zip(rows, np.percentile(sample.periodicity, level, 0).tolist(), strict=True))
            for kind, sample in self._samples.items()
            for name, level in (("median", 50), ("75th percentile", 75))
            if sample.periodicity
        }

    def seam(self) -> Table:
        return {
            kind: dict(zip(CONTRASTS, np.median(sample.seams, 0).tolist(), strict=True))
            for kind, sample in self._samples.items()
            if sample.seams
        }

    def copying(self, training: Sequence[Case]) -> Table:
        synthetic, real = (sample.likeness for sample in self._samples.values())
        nearest = np.split(nearest_training_tumor(synthetic + real, training), [len(synthetic)])
        names = ("Dice, median", "correlation, median", "Dice, highest", "correlation, highest")
        return {
            kind: dict(zip(names, [*np.median(each, 0).tolist(), *each.max(0).tolist()], strict=True))
            for kind, each in zip(self._samples, nearest, strict=True)
            if len(each)
        }

    def _features_of(self, volumes: dict[str, Volume], labels: Volume, host: Scan) -> np.ndarray:
        if not labels.array.any():  # A small tumor at the surface can miss another brain altogether.
            return self._real[0][:0]
        return np.asarray(self._network(planes(volumes, labels, host.anatomy.scales)))


def _median(values: list[float]) -> float:
    present = [value for value in values if np.isfinite(value)]
    return float(np.median(present)) if present else np.nan


def side_by_side(patient: Patient, painted: Result, random: Result) -> Image.Image:
    """A row per plane, enlarged."""
    scales = patient.host.anatomy.scales
    tumors = {
        "real": (patient.real, patient.labels),
        "painted": (painted.volumes, patient.labels),
        "random": (random.volumes, random.labels),
    }
    tiles = [[gray(volumes, grid, scales) for grid in plane_grids(labels)] for volumes, labels in tumors.values()]
    rows = (255 * np.array(tiles)).astype(np.uint8).transpose(1, 2, 0, 3, 4)
    titles = [f"{CONTRAST_TITLES[contrast]} {name}" for contrast in CONTRASTS for name in tumors]
    return sheet([list(np.concatenate(row)) for row in rows], titles, zoom=2)
