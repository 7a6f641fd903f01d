"""The way of a tumor: circles -> displacement -> labels -> paint -> each contrast's own grid."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial, reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from ..compute.devices import choose_device, fast_dtype, is_out_of_memory
from ..compute.ranking import regrid_labels, trimmed
from ..compute.resampling import indices_in, resample, resample_volume
from ..compute.tensors import CPU, fetched, to_tensor
from ..domain.errors import TumorSynthError
from ..domain.labels import decode_labels, labels_of, nested_regions
from ..domain.tumor import MAX_MASS_EFFECT, MAX_PROMINENCE, Tumor, checked_factor, checked_seed
from ..domain.volume import RAS, Volume
from ..files.tumor_record import GrowthStep, LabelMapStyle, Recipe
from ..methods.mass_effect import Displacement, displace
from ..methods.method import Method
from ..methods.paper.method import Paper
from ..methods.volumetric.method import Volumetric
from ..models.catalog import DEFAULT_MODEL, shipped_models
from ..models.model_file import Model, NotFiniteError
from ..scans.scan import Scan
from .compositing import Canvas
from .drawn_labels import paintable
from .growth import earlier_stages
from .missing_contrasts import with_all_contrasts
from .result import Result

T = TypeVar("T")

_CLASSES: dict[str, type[Method]] = {"volumetric": Volumetric, "paper": Paper}
MAX_TUMORS = 32
MAX_GROWTH_STEPS = 50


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
        if not self.model.traits.adds_tumors:
            raise TumorSynthError(
                f"A {self.model.method} model makes whole scans, and adds no tumor to one; "
                "use it with `python -m TumorSynthTraining augment`."
            )
        self._methods: dict[tuple[torch.device, torch.dtype], Method] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """TorchScript cannot be pickled, so a worker process opens the same model itself, once."""
        return _reopened, (*self._arguments, self.model.checksum)

    def add(
        self, scan: Scan, tumors: Tumor | Sequence[Tumor], *, mass_effect: float = 1.0, one_slice: bool = False
    ) -> Result:
        """The scan with one or several tumors. `mass_effect` scales how far they push tissue aside.

        one_slice: for the paper method, only the axial slice through each center, as published.
        """
        tumors, strength = [tumors] if isinstance(tumors, Tumor) else list(tumors), self._strength(mass_effect)
        recipe = Recipe(
            model=self.model.identity, tumors=tuple(tumors), one_slice=one_slice or None, mass_effect=strength
        )

        def work(method: Method) -> Result:
            method.check(scan)
            displacement = _displacement_by(scan, tumors, strength)
            foci = [_shaped(method, scan, tumor, displacement) for tumor in tumors]
            return _render(method, scan, foci, displacement, recipe)

        return self._run(work, one_slice)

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
        if isinstance(labels, Volume):
            given = decode_labels(labels, label_scheme)
        else:
            from ..files.label_maps import read_label_map

            given = read_label_map(labels, label_scheme)
        focus = _Focus(paintable(scan, given, seed), seed, prominence)
        medium = scan.anatomy.medium
        source = resample_volume(Volume(focus.labels.array > 0, focus.labels.affine), medium.grid)
        strength = self._strength(mass_effect)
        displacement = displace(medium, [source], strength)
        style = LabelMapStyle(seed, prominence, given.read_as)
        recipe = Recipe(model=self.model.identity, label_map=style, mass_effect=strength)
        return self._run(lambda method: _render(method, scan, [focus], displacement, recipe, given.path))

    def outline(self, scan: Scan, tumor: Tumor, *, mass_effect: float = 1.0, one_slice: bool = False) -> Volume:
        """A quick approximation of a tumor's labels, on a small grid of its own, for following a drag."""
        displacement = _displacement_by(scan, [tumor], self._strength(mass_effect))
        return self._run(lambda method: method.outline(scan, tumor, displacement), one_slice)

    def random_tumors(self, scan: Scan, seed: int = 0) -> list[Tumor]:
        """The foci of one random case, for `add`."""
        return self._run(lambda method: method.random_tumors(scan, checked_seed(seed)))

    def grow(self, scan: Scan, tumor: Tumor, *, steps: int = 5, mass_effect: float = 1.0) -> Iterator[Result]:
        """One tumor at evenly rising radii, each stage within the next. The last equals `add`."""
        if not 2 <= steps <= MAX_GROWTH_STEPS:
            raise TumorSynthError(f"A growth series has 2 to {MAX_GROWTH_STEPS} steps; got {steps}.")
        strength = self._strength(mass_effect)
        final = self._run(
            partial(_shaped, scan=scan, tumor=tumor, displacement=_displacement_by(scan, [tumor], strength))
        )
        stages = [*earlier_stages(_on_reference(scan, final.labels), steps), final.labels]
        for step, labels in enumerate(stages, start=1):
            # A tumor displaces in proportion to its volume.
            displacement = _displacement_by(scan, [tumor], strength * (step / steps) ** 3)
            foci = [_Focus(trimmed(labels), tumor.seed, tumor.prominence)]
            growth = GrowthStep(step, steps)
            recipe = Recipe(model=self.model.identity, tumors=(tumor,), growth=growth, mass_effect=strength)
            yield self._run(partial(_render, scan=scan, foci=foci, displacement=displacement, recipe=recipe))

    def fill_missing(self, scan: Scan) -> Scan:
        """The scan with all four contrasts; `estimated` names those that a network supplied."""
        model = self.filling_model

        def work(method: Method) -> Scan:
            network = model.network("fill", method.device, method.dtype)
            return with_all_contrasts(scan, network, model.population.black_levels, method.device)

        return self._run(work)

    @cached_property
    def filling_model(self) -> Model:
        """The model that estimates contrasts: the default one, if this one cannot."""
        return self.model if "fill" in self.model.traits.networks else Model(DEFAULT_MODEL)

    def _strength(self, mass_effect: float) -> float:
        return checked_factor("mass effect", mass_effect, MAX_MASS_EFFECT) * self.model.traits.moves_tissue

    def _run(self, work: Callable[[Method], T], one_slice: bool = False) -> T:
        """On the synthesizer's device. It turns to float32 after an overflow, and to the CPU when memory runs out."""

        def on(device: torch.device, dtype: torch.dtype) -> T:
            method = self._methods.setdefault((device, dtype), _CLASSES[self.model.method](self.model, device, dtype))
            try:
                return work(method.on_one_slice() if one_slice else method)
            except NotFiniteError:
                if dtype == torch.float32:
                    raise
            return on(device, torch.float32)

        try:
            return on(self.device, self.dtype)
        except RuntimeError as error:
            if self.device == CPU or not is_out_of_memory(error):
                raise
        logging.getLogger("TumorSynth").warning("The GPU ran out of memory, so TumorSynth uses the CPU for this one.")
        return on(CPU, fast_dtype(CPU))


def _shaped(method: Method, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> _Focus:
    return _Focus(trimmed(method.labels(scan, tumor, displacement)), tumor.seed, tumor.prominence)


def _render(
    method: Method,
    scan: Scan,
    foci: list[_Focus],
    displacement: Displacement | None,
    recipe: Recipe,
    painted_from: Path | None = None,
) -> Result:
    method.check(scan)
    for focus in foci:
        scan.check_covered(focus.labels)
    device, boxes = method.device, [method.box(scan, focus.labels.grid) for focus in foci]
    # Copying whole volumes frees the interpreter, so it goes on beside the work on the boxes.
    with ThreadPoolExecutor(len(scan.volumes)) as pool:
        copies = pool.map(Volume.copy, scan.volumes.values())
        canvas = Canvas(scan, boxes if displacement is None else [*boxes, displacement.grid], device)
        if displacement is not None:
            canvas.push(displacement)
        labels = scan.labels_on_reference()
        view = labels.canonical()
        nested = [(fetched(nested_regions(focus.labels.array), device), focus.labels.grid) for focus in foci]
        for focus, grid in zip(foci, boxes, strict=True):
            placed = _on_reference(scan, focus.labels)
            box = view.grid.box_covering(placed.grid)
            merged = labels_of(nested_regions(view.array[box].copy()) | nested_regions(placed.array))
            np.copyto(view.array[box], merged, where=placed.array > 0)
            # Where foci overlap, each is painted with the labels of all.
            regions = reduce(torch.maximum, (resample(*each, grid) for each in nested))
            host = canvas.normalized(grid)
            painting = method.painting(scan, host, regions, focus.labels, focus.seed, focus.prominence)
            canvas.paste(painting, host, grid, Volume(placed.array > 0, placed.affine))
        volumes = dict(zip(scan.volumes, pool.map(canvas.onto, scan.volumes, copies), strict=True))
    ran_on = replace(recipe, device=device.type, precision=str(method.dtype).removeprefix("torch."))
    return Result(scan, volumes, labels, ran_on, displacement, painted_from)


@lru_cache(maxsize=2)
def _reopened(model: str, device: str | None, checksum: str) -> Synthesizer:
    synthesizer = Synthesizer(model, device)
    if synthesizer.model.checksum != checksum:
        raise TumorSynthError(f"A worker's copy of the model {model} differs; install the same release everywhere.")
    return synthesizer


def _displacement_by(scan: Scan, tumors: list[Tumor], mass_effect: float) -> Displacement | None:
    """Tissue moves before the tumors take shape, so that they respect the anatomy as it ends up."""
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


def _on_reference(scan: Scan, labels: Volume) -> Volume:
    """Labels on a box of the grid that the segmentation is written on."""
    reference = scan.reference.canonical().grid
    grid = reference.part(reference.box_covering(labels.grid))
    placed = regrid_labels(labels, grid, scan.changeable_on(grid))
    if not placed.any():
        raise TumorSynthError("The tumor is smaller than a voxel of this scan; make it larger.")
    return Volume(placed, grid.affine)
