"""The way of a tumor: circles -> displacement -> labels -> paint -> each contrast's own grid."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache, partial, reduce
from typing import Any

import numpy as np
import torch

from . import paint, shape
from .canvas import Canvas
from .catalog import DEFAULT_MODEL, shipped_models
from .devices import choose_device, fast_dtype
from .errors import TumorSynthError
from .fill import with_all_contrasts
from .grain import grain_from
from .growth import earlier_stages
from .labels import decode_labels, labels_of, nested_regions
from .mass_effect import Displacement, displace
from .model import Model
from .randomness import stream
from .ranking import regrid_labels, trimmed
from .resampling import indices_in, resample, resample_volume, sample
from .result import Result
from .sampler import random_tumors
from .scan import Scan
from .tensors import Network, to_array, to_tensor
from .tumor import MAX_MASS_EFFECT, MAX_PROMINENCE, Tumor, checked_factor, checked_seed
from .volume import RAS, Grid, Volume

MAX_TUMORS = 32
MAX_GROWTH_STEPS = 50
_MOST_OUTSIDE = 0.25


@dataclass(frozen=True)
class _Focus:
    """Labels to paint in one style: canonical, trimmed, on any grid."""

    labels: Volume
    seed: int
    prominence: float


class Synthesizer:
    """Adds tumors to scans. Make one and use it many times; it is safe to share between threads.

    model: the name of a shipped model, or a model file.
    device: "cpu", "cuda" or "cuda:N". The default is CUDA when present.
    """

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MODEL, device: str | None = None) -> None:
        self.device = choose_device(device)
        self.dtype = fast_dtype(self.device)
        self.model = Model(model)
        self._arguments = (str(model if model in shipped_models() else self.model.path.resolve()), device)
        # The shape network is tiny, and ranking magnifies rounding. In float32 on the CPU, a seed
        # gives the same labels whichever device paints them.
        self._shape = self.model.network("shape", torch.device("cpu"), torch.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        """TorchScript cannot be pickled, so a worker process opens the same model itself, once."""
        return _reopened, (*self._arguments, self.model.checksum)

    def add(self, scan: Scan, tumors: Tumor | Sequence[Tumor], *, mass_effect: float = 1.0) -> Result:
        """The scan with one or several tumors. `mass_effect` scales how far they push tissue aside."""
        tumors = [tumors] if isinstance(tumors, Tumor) else list(tumors)
        displacement = _displacement_by(scan, tumors, mass_effect)
        foci = [self._shaped(scan, tumor, displacement) for tumor in tumors]
        return self._render(scan, foci, displacement, mass_effect, {"tumors": [asdict(t) for t in tumors]})

    def paint(
        self,
        scan: Scan,
        labels: Volume | str | os.PathLike[str],
        *,
        seed: int = 0,
        prominence: float = 1.0,
        mass_effect: float = 1.0,
        label_scheme: str | None = None,
    ) -> Result:
        """The scan with a tumor painted into the user's own label map, cut to the brain."""
        seed, prominence = checked_seed(seed), checked_factor("prominence", prominence, MAX_PROMINENCE)
        if not isinstance(labels, Volume):
            from .files import read_volume

            labels = read_volume(labels)
        focus = _Focus(_paintable(scan, decode_labels(labels, label_scheme)), seed, prominence)
        medium = scan.anatomy.medium
        source = resample_volume(Volume(focus.labels.array > 0, focus.labels.affine), medium.grid)
        displacement = displace(medium, [source], checked_factor("mass effect", mass_effect, MAX_MASS_EFFECT))
        settings = {"label_map": {"seed": seed, "prominence": prominence}}
        return self._render(scan, [focus], displacement, mass_effect, settings)

    def outline(self, scan: Scan, tumor: Tumor, *, mass_effect: float = 1.0) -> Volume:
        """A quick approximation of a tumor's labels, on a small grid of its own, for following a drag."""
        ground_on = partial(_ground_on, scan, tumor, _displacement_by(scan, [tumor], mass_effect))
        return shape.outline(self._shape, tumor, scan.anatomy.grid, ground_on)

    def random_tumors(self, scan: Scan, seed: int = 0) -> list[Tumor]:
        """The foci of one random case, for `add`."""
        return random_tumors(scan.anatomy, self.model.manifest["sampler"], checked_seed(seed))

    def grow(self, scan: Scan, tumor: Tumor, *, steps: int = 5, mass_effect: float = 1.0) -> Iterator[Result]:
        """One tumor at evenly rising radii, each stage within the next. The last equals `add`."""
        if not 2 <= steps <= MAX_GROWTH_STEPS:
            raise TumorSynthError(f"A growth series has 2 to {MAX_GROWTH_STEPS} steps; got {steps}.")
        final = self._shaped(scan, tumor, _displacement_by(scan, [tumor], mass_effect))
        stages = [*earlier_stages(_on_reference(scan, final.labels), steps), final.labels]
        for step, labels in enumerate(stages, start=1):
            # A tumor displaces in proportion to its volume.
            displacement = _displacement_by(scan, [tumor], mass_effect * (step / steps) ** 3)
            focus = _Focus(trimmed(labels), tumor.seed, tumor.prominence)
            settings = {"tumors": [asdict(tumor)], "growth": {"step": step, "steps": steps}}
            yield self._render(scan, [focus], displacement, mass_effect, settings)

    def fill_missing(self, scan: Scan) -> Scan:
        """The scan with all four contrasts; `estimated` names those that a network supplied."""
        return with_all_contrasts(scan, self._fill, self.model.manifest["black_levels"])

    @cached_property
    def _paint(self) -> Network:
        return self.model.network("paint", self.device, self.dtype)

    @cached_property
    def _fill(self) -> Network:
        return self.model.network("fill", self.device, self.dtype)

    def _shaped(self, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> _Focus:
        ground_on = partial(_ground_on, scan, tumor, displacement)
        labels = shape.shape_labels(self._shape, tumor, scan.anatomy.grid, ground_on)
        return _Focus(trimmed(labels), tumor.seed, tumor.prominence)

    def _render(
        self,
        scan: Scan,
        foci: list[_Focus],
        displacement: Displacement | None,
        mass_effect: float,
        settings: dict[str, Any],
    ) -> Result:
        canvas = Canvas(scan)
        if displacement is not None:
            canvas.push(displacement)
        labels = scan.labels_on_reference()
        view = labels.canonical()
        for focus in foci:
            placed = _on_reference(scan, focus.labels)
            box = view.grid.box_covering(placed.grid)
            merged = labels_of(nested_regions(view.array[box]) | nested_regions(placed.array))
            np.copyto(view.array[box], merged, where=placed.array > 0)
            self._paint_focus(scan, canvas, focus, foci, Volume(placed.array > 0, placed.affine))
        record = settings | {
            "mass_effect": float(mass_effect),
            "model": {"name": self.model.name, "sha256": self.model.checksum},
            "device": self.device.type,
            "precision": str(self.dtype).removeprefix("torch."),
        }
        return Result(scan, canvas.volumes, labels, record, displacement)

    def _paint_focus(self, scan: Scan, canvas: Canvas, focus: _Focus, foci: list[_Focus], mask: Volume) -> None:
        anatomy = scan.anatomy
        grid = anatomy.grid.around(
            anatomy.grid.box_covering(focus.labels.grid), paint.MARGIN_VOXELS, paint.BOX_MULTIPLE
        )
        # Where foci overlap, each is painted with the labels of all.
        shares = (resample(to_tensor(nested_regions(each.labels.array)), each.labels.grid, grid) for each in foci)
        whole, core, necrosis = reduce(torch.maximum, shares)
        regions = torch.stack([necrosis, whole - core, core - necrosis])
        _, core_count, necrosis_count = nested_regions(focus.labels.array).sum((1, 2, 3))
        levels = paint.draw_levels(
            self.model.manifest["intensities"],
            paint.host_traits({name: scale.spread for name, scale in anatomy.scales.items()}, anatomy.noise.tolist()),
            (core_count - necrosis_count) / max(core_count, 1),
            stream(focus.seed, "levels"),
        )
        host, rng = canvas.normalized(grid), stream(focus.seed, "texture")
        grain = grain_from(anatomy.grain, grid.shape, rng)
        conditions = (host, grain, regions, levels * focus.prominence, anatomy.present, anatomy.noise)
        inputs = paint.paint_inputs(rng, *(tensor.to(self.device) for tensor in conditions))
        painting = paint.painted(self._paint, {name: tensor[None] for name, tensor in inputs.items()}, self.dtype)
        canvas.paste(painting[0].cpu(), host, grid, mask)


@lru_cache(maxsize=2)
def _reopened(model: str, device: str | None, checksum: str) -> Synthesizer:
    synthesizer = Synthesizer(model, device)
    if synthesizer.model.checksum != checksum:
        raise TumorSynthError(f"A worker's copy of the model {model} differs; install the same release everywhere.")
    return synthesizer


def _displacement_by(scan: Scan, tumors: list[Tumor], mass_effect: float) -> Displacement | None:
    """Tissue moves before the tumors take shape, so that they respect the anatomy as it ends up."""
    checked_factor("mass effect", mass_effect, MAX_MASS_EFFECT)
    if not 1 <= len(tumors) <= MAX_TUMORS:
        raise TumorSynthError(f"Give between 1 and {MAX_TUMORS} tumors; got {len(tumors)}.")
    for tumor in tumors:
        scan.check_center(tumor.center)
    if mass_effect == 0:
        return None
    medium, sources = scan.anatomy.medium, []
    for tumor in tumors:
        from_center = indices_in(RAS, medium.grid) - to_tensor(tumor.center).view(3, 1, 1, 1)
        ball = ((tumor.radii[0] - from_center.square().sum(0).sqrt()) / 4 + 0.5).clamp(0, 1)
        sources.append(ball * scan.anatomy.open_share(np.array(tumor.center)))
    return displace(medium, sources, mass_effect)


def _ground_on(scan: Scan, tumor: Tumor, displacement: Displacement | None, grid: Grid) -> torch.Tensor:
    """The displaced ground map at the voxels of `grid`."""
    anatomy = scan.anatomy
    indices = indices_in(anatomy.grid, grid)
    if displacement is not None:
        indices += displacement.offsets_on(grid, anatomy.grid)
    for axis, size in enumerate(anatomy.grid.shape):  # The grid's border is blocked.
        indices[axis].clamp_(0, size - 1)
    return sample(anatomy.ground(np.array(tumor.center))[None], indices)[0]


def _on_reference(scan: Scan, labels: Volume) -> Volume:
    """Labels on a box of the grid that the segmentation is written on."""
    reference = scan.reference.canonical().grid
    grid = reference.part(reference.box_covering(labels.grid))
    placed = regrid_labels(labels, grid, scan.changeable_on(grid))
    if not placed.any():
        raise TumorSynthError("The tumor is smaller than a voxel of this scan; make it larger.")
    return Volume(placed, grid.affine)


def _paintable(scan: Scan, labels: Volume) -> Volume:
    if labels.array.ndim != 3 or not nested_regions(labels.array)[0].any():
        raise TumorSynthError("The label map marks no tumor.")
    labels = trimmed(labels).canonical()
    regions = nested_regions(labels.array)
    inside = regions & to_array(scan.changeable_on(labels.grid))
    if (outside := 1 - inside[0].sum() / regions[0].sum()) > _MOST_OUTSIDE:
        raise TumorSynthError(
            f"{outside:.0%} of the label map lies outside the healthy brain; check that it is aligned with the scan."
        )
    return trimmed(Volume(labels_of(inside), labels.affine))
