"""Runs the engine on what the scene holds, and keeps the model, the scan and the last result."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

import TumorSynthLib
from TumorSynthLib import Tumor, TumorSynthError, Volume
from TumorSynthLib.domain.labels import OUTLINE, region_radii_mm
from TumorSynthLib.models.catalog import DEFAULT_MODEL, METHODS, MethodTraits, tumor_models

from ..nodes.segmentations import readLabels, readMask, segmentationStamp
from ..nodes.volumes import readVolume, volumeStamp
from ..state.parameters import SCAN_ROLES, Parameters
from ..translation import tr as _
from .tasks import Step, Task

if TYPE_CHECKING:
    from TumorSynthLib import Result, Scan, Synthesizer


@dataclass(frozen=True)
class Request:
    """All that a result depends on. Equal requests give equal results.

    estimateSeed: None if no contrast is to be estimated.
    """

    model: str | Path
    device: str | None
    scan: Hashable
    estimateSeed: int | None
    massEffect: float
    oneSlice: bool
    tumors: tuple[Tumor, ...]
    drawing: Hashable | None


class Synthesis:
    """
    modelFile, device: what the user chose in this session. They are never stored in the scene.
    require: called with each `Need` of an action, before that imports its packages.
    """

    def __init__(self, parameters: Parameters) -> None:
        self.modelFile: Path | None = None
        self.device: str | None = None
        self.require: Callable[..., None] = lambda *_needs: None
        self._parameters = parameters
        self._outlines: dict[Request, Volume] = {}
        # Each holds one entry at most, under what it was made from.
        self._synthesizers: dict[Hashable, Synthesizer] = {}
        self._scans: dict[Hashable, Scan] = {}
        self._filledScans: dict[Hashable, Scan] = {}
        self.results: dict[Request, Result] = {}
        self._drawnRadii: dict[Hashable, tuple[float, ...]] = {}

    @property
    def model(self) -> str | Path:
        name = self._parameters.settings.model
        return self.modelFile or (name if name in tumor_models() else DEFAULT_MODEL)

    @property
    def synthesizer(self) -> "Synthesizer | None":
        """The chosen model's, if it is loaded."""
        return self._synthesizers.get(self.model)

    @property
    def traits(self) -> MethodTraits:
        """What the chosen model can do. A model file tells only once it is loaded."""
        if self.synthesizer is not None:
            return self.synthesizer.model.traits
        return METHODS[DEFAULT_MODEL if self.modelFile else str(self.model)]

    def forgetModel(self) -> None:
        self._synthesizers, self._filledScans, self.results, self._outlines = {}, {}, {}, {}

    def forgetScan(self) -> None:
        self._scans, self._filledScans, self.results = {}, {}, {}

    def scanStamp(self) -> Hashable:
        if not self._parameters.volumes():
            raise TumorSynthError(_("Choose a scan first: at least one of FLAIR, T1, T1c and T2."))
        return tuple((role, self._stamp(role, node)) for role, node in self._scanNodes().items())

    def request(self, tumors: Sequence[Tumor]) -> Request:
        settings, drawing = self._parameters.settings, self._parameters.reference("drawing")
        scan = self.scanStamp()
        if drawing is None and not tumors:
            raise TumorSynthError(_("Place circles first, or choose a drawn tumor."))
        common = self.model, self.device, scan, self._estimateSeed, settings.massEffect, settings.oneSlice
        if drawing is None:
            kept = tumors if self.traits.has_kinds else [replace(tumor, kind=None) for tumor in tumors]
            return Request(*common, tuple(kept), None)
        return Request(*common, (), (self._stamp("drawing", drawing), settings.drawingSeed, settings.drawingProminence))

    def drawnRadii(self) -> tuple[float, ...]:
        """Of the balls with the drawn tumor's volumes; 0 while it cannot be read."""
        drawing = self._parameters.reference("drawing")
        try:
            if (stamp := self._stamp("drawing", drawing)) not in self._drawnRadii:
                labels = self._read("drawing", drawing)
                self._drawnRadii = {stamp: region_radii_mm(labels.array, labels.grid.voxel_mm3)}
        except TumorSynthError:
            return 0, 0, 0
        return self._drawnRadii[stamp]

    def outlines(self, request: Request) -> list[Volume] | None:
        """Quick labels for each tumor, or None while the model or the scan is not ready."""
        scan = (
            self._scans.get(request.scan)
            if request.estimateSeed is None
            else self._filledScans.get((request.scan, request.model, request.estimateSeed))
        )
        if self.synthesizer is None or scan is None:
            return None
        # Only the tumor that is being dragged changes.
        keys = [replace(request, tumors=(tumor,)) for tumor in request.tumors]
        self._outlines = {
            key: self._outlines.get(key)
            or self.synthesizer.outline(scan, *key.tumors, **_options(self.synthesizer, key))
            for key in keys
        }
        return [self._outlines[key] for key in keys]

    def loadingModel(self, model: str | Path) -> Task["Synthesizer"]:
        if model not in self._synthesizers:
            self.require("tumor")
            synthesizer = yield Step(_("Loading the model"), lambda: TumorSynthLib.Synthesizer(model, self.device))
            self._synthesizers = {model: synthesizer}
        return self._synthesizers[model]

    def preparing(self) -> Task[tuple["Synthesizer", "Scan"]]:
        """Reads the scene before its first step, so later edits cannot mix into the scan."""
        stamp, model, seed = self.scanStamp(), self.model, self._estimateSeed
        scan = self._scans.get(stamp)
        volumes = {} if scan else {role: self._read(role, node) for role, node in self._scanNodes().items()}
        synthesizer = yield from self.loadingModel(model)
        if scan is None:
            mask, labels = volumes.pop("brainMask", None), volumes.pop("labels", None)

            def prepared() -> "Scan | None":
                with suppress(PackageNotFoundError):  # Only here does it show that the scan has a skull.
                    return TumorSynthLib.Scan(volumes, brain_mask=mask, labels=labels, device=synthesizer.device)
                return None

            if (scan := (yield Step(_("Finding the brain"), prepared))) is None:
                self.require("skull")
                scan = yield Step(_("Finding the brain"), prepared)
            yield Step(_("Measuring the anatomy"), lambda: synthesizer.warm_up(scan))
            self._scans = {stamp: scan}
        if seed is None:
            return synthesizer, scan
        if (stamp, model, seed) not in self._filledScans:
            filled = yield Step(_("Estimating the missing contrasts"), lambda: synthesizer.fill_missing(scan, seed))
            yield Step(_("Measuring the anatomy"), lambda: synthesizer.warm_up(filled))
            self._filledScans = {(stamp, model, seed): filled}
        return synthesizer, self._filledScans[stamp, model, seed]

    def making(self, request: Request) -> Task["Result"]:
        """`request` must describe the scene as it is now."""
        if request in self.results and self.synthesizer is not None:
            return self.results[request]
        settings = self._parameters.settings
        drawn = None if request.drawing is None else self._read("drawing", self._parameters.reference("drawing"))
        synthesizer, scan = yield from self.preparing()

        def make() -> "Result":
            if drawn is None:
                return synthesizer.add(scan, list(request.tumors), **_options(synthesizer, request))
            seed, prominence = settings.drawingSeed, settings.drawingProminence
            return synthesizer.paint(scan, drawn, seed=seed, prominence=prominence, mass_effect=request.massEffect)

        result = yield Step(_("Painting the tumor"), make)
        self.results = {request: result}
        return result

    @property
    def _estimateSeed(self) -> int | None:
        settings = self._parameters.settings
        return settings.estimateSeed if settings.fillMissing else None

    def schemeOf(self, role: str) -> str | None:
        """An outline is only ever painted. A tumor that the scan has keeps its regions."""
        scheme = self._parameters.settings.labelScheme
        return (scheme or None) if role == "drawing" or (role == "labels" and scheme != OUTLINE) else None

    def _stamp(self, role: str, node: slicer.vtkMRMLNode) -> Hashable:
        stamp = segmentationStamp(node) if node.IsA("vtkMRMLSegmentationNode") else volumeStamp(node)
        return stamp, self.schemeOf(role)

    def _read(self, role: str, node: slicer.vtkMRMLNode) -> Volume:
        if role in ("labels", "drawing"):
            return readLabels(node, self.schemeOf(role))
        return readMask(node) if node.IsA("vtkMRMLSegmentationNode") else readVolume(node)

    def _scanNodes(self) -> dict[str, slicer.vtkMRMLNode]:
        nodes = {role: self._parameters.reference(role) for role in SCAN_ROLES}
        return {role: node for role, node in nodes.items() if node is not None}


def _options(synthesizer: "Synthesizer", request: Request) -> dict[str, Any]:
    return {
        "mass_effect": request.massEffect,
        "one_slice": request.oneSlice and synthesizer.model.traits.paints_one_slice,
    }
