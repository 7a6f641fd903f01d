"""The way of a tumor: circles -> displacement -> labels -> paint -> each contrast's own grid."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..compute.devices import choose_device, fast_dtype, is_out_of_memory
from ..compute.memory import keep_freed_memory
from ..compute.randomness import stream
from ..compute.ranking import trimmed
from ..compute.resampling import resample_volume
from ..compute.tensors import CPU
from ..domain.cohort import Cohort
from ..domain.errors import TumorSynthError
from ..domain.labels import decode_labels, region_radii_mm
from ..domain.regions import SPACES
from ..domain.tumor import (
    MAX_MASS_EFFECT,
    MAX_PROMINENCE,
    MAX_TUMORS,
    Tumor,
    check_kind,
    checked_choices,
    checked_factor,
    checked_kinds,
    checked_seed,
)
from ..domain.volume import Volume
from ..files.tumor_record import GrowthStep, LabelMapStyle, Recipe
from ..methods.mass_effect import Displacement, displace
from ..methods.method import Focus, Method
from ..methods.paper.method import Paper
from ..methods.volumetric.cohort_tumors import cohort_tumors
from ..methods.volumetric.method import Volumetric
from ..methods.volumetric03.method import Volumetric03
from ..models.catalog import DEFAULT_MODEL, FILL_FOR_03, shipped_models
from ..models.model_file import Model, NotFiniteError
from ..scans.regions.compartments import Compartments, compartments_of
from ..scans.regions.space import in_brats_space
from ..scans.scan import Scan
from .drawn_labels import paintable
from .growth import earlier_stages
from .missing_contrasts import with_all_contrasts
from .rendering import on_reference, render
from .result import Making, Result

_CLASSES: dict[str, type[Method]] = {"volumetric": Volumetric, "volumetric-0.3": Volumetric03, "paper": Paper}
MAX_GROWTH_STEPS = 50


class Synthesizer:
    """Adds tumors to scans. Make one and use it many times; it is safe to share between threads.

    model: the name of a shipped model, or a model file.
    device: "cpu", "cuda" or "cuda:N". The default is CUDA when present.
    """

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MODEL, device: str | None = None) -> None:
        keep_freed_memory()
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
        asked, strength = [tumors] if isinstance(tumors, Tumor) else list(tumors), self._strength(mass_effect)

        def work(method: Method) -> Result:
            method.check(scan)
            made = [self._with_kind(method, tumor) for tumor in asked]
            recipe = Recipe(
                model=self.model.identity, tumors=tuple(made), one_slice=one_slice or None, mass_effect=strength
            )
            displacement = _displacement_by(method, scan, made, strength)
            foci = [_shaped(method, scan, tumor, displacement) for tumor in made]
            return self._render(method, scan, foci, Making(recipe, displacement))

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
        kind: str | None = None,
    ) -> Result:
        """The scan with a tumor painted into the user's own label map, cut to the brain."""
        seed, prominence = checked_seed(seed), checked_factor("prominence", prominence, MAX_PROMINENCE)
        if isinstance(labels, Volume):
            given = decode_labels(labels, label_scheme)
        else:
            from ..files.label_maps import read_label_map

            given = read_label_map(labels, label_scheme)
        if scan.to_host is not None and not given.canonical().grid.matches(scan.reference.canonical().grid):
            given = replace(given, affine=np.linalg.solve(scan.to_host, given.affine))  # It lies on the host's files.
        drawn, strength = paintable(scan, given, seed), self._strength(mass_effect)
        radii = region_radii_mm(drawn.array, drawn.grid.voxel_mm3)
        self.checked_kinds(kind)
        check_kind(kind, radii)

        def work(method: Method) -> Result:
            focus, medium = (
                Focus(drawn, radii, seed, prominence, method.kind_of(radii, seed, kind)),
                method.medium(scan),
            )
            source = resample_volume(Volume(drawn.array > 0, drawn.affine), medium.grid)
            style = LabelMapStyle(seed, prominence, given.read_as, focus.kind)
            recipe = Recipe(model=self.model.identity, label_map=style, mass_effect=strength)
            making = Making(recipe, displace(medium, [source], [strength]), painted_from=given.path)
            return self._render(method, scan, [focus], making)

        return self._run(work)

    def outline(self, scan: Scan, tumor: Tumor, *, mass_effect: float = 1.0, one_slice: bool = False) -> Volume:
        """A quick approximation of a tumor's labels, on a small grid of its own, for following a drag."""
        strength = self._strength(mass_effect)

        def work(method: Method) -> Volume:
            made = self._with_kind(method, tumor)
            return method.outline(scan, made, _displacement_by(method, scan, [made], strength))

        return self._run(work, one_slice)

    def random_tumors(self, scan: Scan, seed: int = 0, **cohort: Any) -> list[Tumor]:
        """The foci of one random case, for `add`.

        cohort: the fields of `Cohort`: kind, region, volume, radii, foci and prominence.
        """
        seed, asked = checked_seed(seed), Cohort(**cohort)
        self.checked_kinds(asked.kind)
        if asked.sets_circles:
            tumors = cohort_tumors(self._compartments(scan), self._mapping_model.population, asked, seed)
        else:
            tumors = self._run(lambda method: method.random_tumors(scan, seed))
        if asked.prominence is None:
            return tumors
        low, high = asked.prominence
        prominence = min(max(round(stream(seed, "prominence").uniform(low, high), 2), low), high)
        return [replace(tumor, prominence=prominence) for tumor in tumors]

    def in_space(self, scan: Scan, space: str) -> Scan:
        """The scan as it is for "native", or stripped and aligned on the grid of BraTS for "brats".

        Estimates are left behind, so `fill_missing` comes after this. Positions are then those of the new scan.
        """
        if checked_choices("space", space, SPACES) == ("native",):
            return scan
        return in_brats_space(scan, _shipped_model().atlas)

    def checked_kinds(self, kind: str | Iterable[str] | None) -> tuple[str, ...]:
        """Refuses kinds that this model cannot make."""
        if (kinds := checked_kinds(kind)) and not self.model.traits.has_kinds:
            raise TumorSynthError(f"The model {self.model.name} has no kinds of tumor; leave the kind out.")
        return kinds

    def warm_up(self, scan: Scan) -> None:
        """Does now what the first tumors in this scan would have to wait for."""
        self._run(lambda method: method.warm_up(scan))

    def grow(
        self, scan: Scan, tumor: Tumor, *, steps: int = 5, mass_effect: float = 1.0, beside: Sequence[Tumor] = ()
    ) -> Iterator[Result]:
        """One tumor at evenly rising radii, each stage within the next. The last equals `add`.

        beside: other tumors, which have their full size in every stage.
        """
        if not 2 <= steps <= MAX_GROWTH_STEPS:
            raise TumorSynthError(f"A growth series has 2 to {MAX_GROWTH_STEPS} steps; got {steps}.")
        strength = self._strength(mass_effect)
        tumors = [self._run(partial(self._with_kind, tumor=each)) for each in (tumor, *beside)]

        def full_size(method: Method) -> list[Focus]:
            displacement = _displacement_by(method, scan, tumors, strength)
            return [_shaped(method, scan, each, displacement) for each in tumors]

        final, *others = self._run(full_size)

        def stage(method: Method, step: int, labels: Volume) -> Result:
            # A tumor displaces in proportion to its volume.
            displacement = _displacement_by(method, scan, tumors, strength, first_share=(step / steps) ** 3)
            growth = GrowthStep(step, steps)
            recipe = Recipe(model=self.model.identity, tumors=tuple(tumors), growth=growth, mass_effect=strength)
            foci = [replace(final, labels=trimmed(labels)), *others]
            return self._render(method, scan, foci, Making(recipe, displacement))

        for step, labels in enumerate([*earlier_stages(on_reference(scan, final.labels), steps), final.labels], 1):
            yield self._run(partial(stage, step=step, labels=labels))

    def fill_missing(self, scan: Scan, seed: int = 0) -> Scan:
        """The scan with all four contrasts; `estimated` names those that a network supplied.

        seed: chooses their gray-white contrast, noise and vessels. A scan that has estimates gets new ones.
        """
        model, seed = self.filling_model, checked_seed(seed)
        # A model of release 0.3 goes on getting the plain estimates with which its results were made.
        drawn = None if self._of_release_03 else seed
        return self._run(lambda method: with_all_contrasts(scan, model, method.device, method.dtype, drawn))

    @cached_property
    def filling_model(self) -> Model:
        """The model that estimates contrasts. If this one cannot, it is the default one of the same release."""
        if "fill" in self.model.traits.networks:
            return self.model
        return Model(FILL_FOR_03) if self._of_release_03 else _shipped_model()

    @property
    def _of_release_03(self) -> bool:
        return self.model.manifest.format_version < 3

    @cached_property
    def _mapping_model(self) -> Model:
        """The model that knows the brain's regions: the default one, if this one does not."""
        return self.model if self.model.traits.has_atlas else _shipped_model()

    def _compartments(self, scan: Scan) -> Compartments:
        return compartments_of(scan.anatomy, self._mapping_model.atlas)

    def _with_kind(self, method: Method, tumor: Tumor) -> Tumor:
        self.checked_kinds(tumor.kind)
        return replace(tumor, kind=method.kind_of(tumor.radii, tumor.seed, tumor.kind))

    def _render(self, method: Method, scan: Scan, foci: list[Focus], making: Making) -> Result:
        return render(method, scan, foci, making, partial(self._region_at, scan))

    def _region_at(self, scan: Scan, center_ras: ArrayLike) -> str:
        return self._compartments(scan).region_at(center_ras)

    def _strength(self, mass_effect: float) -> float:
        return checked_factor("mass effect", mass_effect, MAX_MASS_EFFECT) * self.model.traits.moves_tissue

    def _run[T](self, work: Callable[[Method], T], one_slice: bool = False) -> T:
        """On the synthesizer's device. It turns to float32 after an overflow, and to the CPU when memory runs out."""

        def attempt(device: torch.device, dtype: torch.dtype) -> T:
            method = self._methods.setdefault((device, dtype), _CLASSES[self.model.method](self.model, device, dtype))
            return work(method.on_one_slice() if one_slice else method)

        # Neither may call itself: that cycle would keep the scan in memory until the next full collection.
        def on(device: torch.device, dtype: torch.dtype) -> T:
            try:
                return attempt(device, dtype)
            except NotFiniteError:
                if dtype == torch.float32:
                    raise
            return attempt(device, torch.float32)

        try:
            return on(self.device, self.dtype)
        except RuntimeError as error:
            if self.device == CPU or not is_out_of_memory(error):
                raise
        logging.getLogger("TumorSynth").warning("The GPU ran out of memory, so TumorSynth uses the CPU for this one.")
        return on(CPU, fast_dtype(CPU))


def _shaped(method: Method, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> Focus:
    return Focus(
        trimmed(method.labels(scan, tumor, displacement)),
        tumor.radii,
        tumor.seed,
        tumor.prominence,
        tumor.kind,
        tumor.center,
    )


@cache
def _shipped_model() -> Model:
    return Model(DEFAULT_MODEL)


@lru_cache(maxsize=2)
def _reopened(model: str, device: str | None, checksum: str) -> Synthesizer:
    synthesizer = Synthesizer(model, device)
    if synthesizer.model.checksum != checksum:
        raise TumorSynthError(f"A worker's copy of the model {model} differs; install the same release everywhere.")
    return synthesizer


def _displacement_by(
    method: Method, scan: Scan, tumors: list[Tumor], mass_effect: float, first_share: float = 1.0
) -> Displacement | None:
    """Tissue moves before the tumors take shape, so that they respect the anatomy as it ends up."""
    if not 1 <= len(tumors) <= MAX_TUMORS:
        raise TumorSynthError(f"Give between 1 and {MAX_TUMORS} tumors; got {len(tumors)}.")
    for tumor in tumors:
        scan.check_center(tumor.center)
    if mass_effect == 0:
        return None
    strengths = [mass_effect * first_share, *[mass_effect] * (len(tumors) - 1)]
    return displace(method.medium(scan), [method.source(scan, tumor) for tumor in tumors], strengths)
