"""Whether a plain classifier on whole pictures tells synthetic tumors from real ones.

The network here is a judge. A generator that trained against it would make its figure meaningless.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from TumorSynthLib import TumorSynthError, Volume
from TumorSynthLib.compute.randomness import stream
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.errors import first_line
from TumorSynthLib.domain.volume import Grid
from TumorSynthLib.scans.intensity import IntensityScale
from TumorSynthLib.synthesis.preview import PLANES, plane_grid, tumor_center

RESNET = "timm/resnet18.a1_in1k"
SIDE_MM, MARGIN_MM = 84, 4
# In normalized intensity, from the background to above nearly all of a typical tumor.
WINDOWS = {"flair": (-1.3, 3.2), "t1": (-1.5, 1.0), "t1c": (-1.5, 3.0), "t2": (-0.8, 1.6)}
_FOLDS, _SPLITS = 5, 5
_PENALTY = 100  # With far more features than pictures the AUC hardly depends on it, and a large one converges sooner.


def planes(volumes: Mapping[str, Volume], labels: Volume, scales: Mapping[str, IntensityScale]) -> np.ndarray:
    """(plane, contrast, row, column) from 0 to 1: squares through the tumor, black beyond MARGIN_MM from it.

    scales: the host's, for real and synthetic tumors alike.
    """
    return np.stack([gray(volumes, grid, scales) * upright(_near(labels, grid)) for grid in plane_grids(labels)])


def plane_grids(labels: Volume) -> list[Grid]:
    """The axial, coronal and sagittal square through the tumor, in pixels of 1 mm."""
    grid, center = labels.canonical().grid.isotropic(), tumor_center(labels)
    return [plane_grid(grid, center, axis, SIDE_MM) for axis in PLANES.values()]


def gray(volumes: Mapping[str, Volume], grid: Grid, scales: Mapping[str, IntensityScale]) -> np.ndarray:
    """(contrast, row, column) from 0 to 1, on one of `plane_grids`."""
    pictures = []
    for contrast in CONTRASTS:
        low, high = WINDOWS[contrast]
        values = resample_volume(volumes[contrast], grid)
        shade = ((scales[contrast].normalize(values) - low) / (high - low)).clamp(0, 1)
        pictures.append(upright((shade * (values != 0)).numpy()))
    return np.stack(pictures)


def upright(plane: np.ndarray) -> np.ndarray:
    """As radiologists view a slice of a canonical grid."""
    return plane.squeeze().T[::-1, ::-1]


def _near(labels: Volume, plane: Grid) -> np.ndarray:
    slab = plane.lattice(-MARGIN_MM, np.add(plane.shape, 2 * MARGIN_MM))
    tumor = resample_volume(Volume(labels.array > 0, labels.affine), slab).numpy() > 0.5
    return np.asarray(ndimage.distance_transform_edt(~tumor) <= MARGIN_MM)[(slice(MARGIN_MM, -MARGIN_MM),) * 3]


class PictureFeatures(nn.Module):
    """ResNet-18 up to its third stage, under timm's layer names. timm itself would bring in torchvision."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
            for inputs, outputs in ((64, 64), (64, 128), (128, 256))
        )
        try:
            state = load_file(hf_hub_download(RESNET, "model.safetensors"))
        except Exception as error:  # The hub and safetensors each have their own.
            raise TumorSynthError(
                f"Cannot load {RESNET} from the Hugging Face hub, which judges whole pictures: {first_line(error)}"
            ) from error
        self.load_state_dict({name: state[name] for name in self.state_dict()})
        self.eval().requires_grad_(False)

    @torch.no_grad()
    def forward(self, pictures: np.ndarray) -> np.ndarray:
        """From `planes` to (plane, feature): the mean of each stage's channels, for each contrast as a gray picture."""
        values = torch.from_numpy(np.ascontiguousarray(pictures, np.float32)).flatten(0, 1)[:, None]
        mean, sd = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]  # ImageNet's.
        values, pooled = F.max_pool2d(self.bn1(self.conv1((values - mean) / sd)).relu(), 3, 2, 1), []
        for stage in (self.layer1, self.layer2, self.layer3):
            values = stage(values)
            pooled.append(values.mean((2, 3)))
        return torch.cat(pooled, 1).reshape(len(pictures), -1).numpy()


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut) if stride > 1 else nn.Identity()

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return F.relu(self.bn2(self.conv2(self.bn1(self.conv1(values)).relu())) + self.downsample(values))


def picture_auc(real: Sequence[np.ndarray], synthetic: Sequence[np.ndarray]) -> float:
    """How well a linear classifier tells the pictures apart, in patients that it has not seen.

    Each list has an entry for each patient, in the same order: (picture, feature), from one tumor or several.
    """
    entries = [
        (kind, patient, rows) for kind, side in enumerate((real, synthetic)) for patient, rows in enumerate(side)
    ]
    kinds = np.concatenate([np.full(len(rows), kind) for kind, _, rows in entries])
    patients = np.concatenate([np.full(len(rows), patient) for _, patient, rows in entries])
    features, aucs = np.vstack([rows for *_, rows in entries]), []
    classifier = make_pipeline(
        StandardScaler(), LogisticRegression(alpha=_PENALTY, class_weight="balanced", max_iter=500)
    )
    for split in range(_SPLITS):
        folds, scores = stream(split, "folds").permutation(len(real))[patients] % _FOLDS, np.zeros(len(kinds))
        for fold in np.unique(folds):
            held = folds == fold
            scores[held] = classifier.fit(features[~held], kinds[~held]).decision_function(features[held])
        aucs.append(roc_auc_score(kinds, scores))
    return float(np.mean(aucs))
