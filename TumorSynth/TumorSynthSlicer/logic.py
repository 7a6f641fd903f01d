"""Everything that the panel can do, without the panel."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

from TumorSynthLib import Tumor, TumorSynthError, Volume

from .circles.circles import Circles, newSeed
from .results.folders import hostOf, readFolder, settingsOf
from .results.growth import Series
from .results.outputs import RECORD_ATTRIBUTE, Output, Painting, addOutput, removeOutput
from .state.parameters import inputVolumes
from .synthesis.batches import makingBatch
from .synthesis.synthesis import Request
from .synthesis.tasks import Step, Task, run
from .translation import tr as _
from .workspace import Workspace

if TYPE_CHECKING:
    from TumorSynthLib import Result, Scan
    from TumorSynthLib.batch import Outcome

FilePath = str | os.PathLike[str]

_LAST_APPLIED = "lastApplied"


def modelDiffersMessage() -> str:
    return _("These tumors were last made with another model, so they will differ.")


class Logic(Workspace):
    """Each slow call blocks, and has a twin ending in "-ing" that the panel runs in the background.

    logic = slicer.util.getModuleLogic("TumorSynth")
    logic.setScan(t1=volumeNode)
    logic.addCircles(center=(-25, 10, 20), radii=(25, 16, 9), seed=1)
    output = logic.synthesize()    # output.volumes["t1"], output.segmentation
    """

    def __init__(self, scene: slicer.vtkMRMLScene) -> None:
        super().__init__(scene)
        self._randomTumors: dict[Circles, Tumor] = {}

    def preview(self) -> None:
        """Paints the tumor into temporary nodes and shows them."""
        run(self.previewing())

    def synthesize(self, replace: bool = False) -> Output:
        """Makes new volume nodes and a segmentation node. replace: those of the last call are deleted."""
        return run(self.synthesizing(replace))

    def export(self, directory: FilePath, overwrite: bool = False) -> None:
        """Writes the tumor, or the growth series that is shown, as the command line does. It adds a .seg.nrrd."""
        run(self.exporting(directory, overwrite))

    def open(self, directory: FilePath) -> Output:
        """Loads a result with its circles and settings. Its scan is chosen, if that is in the scene."""
        return run(self.opening(directory))

    def addRandom(self, seed: int | None = None, **cohort: Any) -> list[Circles]:
        """Circles for a random patient's tumors. They replace earlier random ones that were not edited."""
        return run(self.addingRandom(seed, **cohort))

    def grow(self, steps: int = 5) -> Output:
        """The selected tumor at rising sizes beside the others, as sequences. `output.browser` steps through them."""
        return run(self.growing(steps))

    def batch(
        self,
        out: FilePath,
        count: int,
        seed: int = 0,
        scans: FilePath | None = None,
        layout: str | None = None,
        **options: Any,
    ) -> list["Outcome"]:
        """Writes a data set with random tumors, on a folder of scans or else on the chosen scan.

        options: more for `Batch`. Returns the cases that this call made or failed on; a failed one has an `error`.
        """
        return run(self.batching(out, scans, count=count, seed=seed, layout=layout, **options))

    def outline(self) -> bool:
        """Redraws only the outlines, quickly enough to follow a drag. False if a preview must come first."""
        request = self.request()
        outlines = self.synthesis.outlines(request) if request.tumors else None
        if outlines is not None:
            self.display.drawOutline(outlines)
        return outlines is not None

    def clearPreview(self) -> None:
        self.display.endPreview()
        if self.display.outputSegmentation is None:
            self.display.showHost(None)

    def setAsideOutdated(self) -> None:
        """Takes the last output out of the views once anything that made it has changed."""
        display = self.display
        if display.outputSegmentation is None:
            return
        if display.loaded:
            display.loaded, display.shown = False, self._validRequest()
        elif self._validRequest() != display.shown:
            display.showOutput(None)
            self.showHandles(True)

    def previewing(self) -> Task[None]:
        request = self.request()
        result = yield from self.synthesis.making(request)
        if self._validRequest() == request:
            self.display.showPreview(result)
            self.display.shown = request
            if not self.settings.modelChecksum:
                self._noteModel()

    def synthesizing(self, replace: bool = False) -> Task[Output]:
        request = self.request()
        result = yield from self.synthesis.making(request)
        displacement: Volume | None = None
        if self.settings.keepDisplacement:
            displacement = yield Step(_("Computing the displacement"), result.displacement)
        self._requireScan(request)
        self.display.fitTo(result)
        if replace:
            self.display.showOutput(None)
            removeOutput(self.scene, self.parameters.references(_LAST_APPLIED))
        output = addOutput(self.scene, Painting.of(result), self.display.originals, displacement)
        self.parameters.setList(_LAST_APPLIED, output.nodes)
        return self._show(output, request)

    def exporting(self, directory: FilePath, overwrite: bool = False) -> Task[None]:
        self.setAsideOutdated()
        request, series = self.request(), self._shownSeries()
        options = {"overwrite": overwrite, "displacement": self.settings.keepDisplacement, "segmentation": True}
        folders = self.exportFolders(directory)
        results: Iterator[Result]
        if series is None:
            results = iter([(yield from self.synthesis.making(request))])
        else:
            results = yield from self._stages(request, *series)
        for done, folder in enumerate(folders):
            save = partial(_saveNext, results, folder, options)
            yield Step(_("Writing the files"), save, done, len(folders) if series else 0)
        self._noteModel()

    def exportFolders(self, directory: FilePath) -> list[Path]:
        """Those that `export` would write to."""
        self.synthesis.require("tumor", "files")
        from TumorSynthLib.files.result_folder import step_name

        if (series := self._shownSeries()) is None:
            return [Path(directory)]
        return [Path(directory, step_name(step + 1)) for step in range(series[1])]

    def opening(self, directory: FilePath) -> Task[Output]:
        self.synthesis.require("tumor", "files")
        record, painting = yield Step(_("Reading the files"), partial(readFolder, Path(directory)))
        if (host := hostOf(painting, inputVolumes(self.scene))) != self.parameters.volumes():
            self.setScan(**host)
        self.setInputs(drawing=None)
        self.display.showHost(None)
        self.circles.clear()
        self.setOptions(**asdict(settingsOf(record, self.settings)))
        for tumor in record.tumors or ():
            self.addCircles(**asdict(tumor))
        output = addOutput(self.scene, painting, self.display.originals)
        self.display.showOutput(output)
        self.display.loaded = True
        self.centerViews()
        return output

    def addingRandom(self, seed: int | None = None, **cohort: Any) -> Task[list[Circles]]:
        self.sync()
        synthesizer, scan = yield from self.synthesis.preparing()
        draw = partial(synthesizer.random_tumors, scan, newSeed() if seed is None else seed, **cohort)
        tumors = yield Step(_("Drawing a random tumor"), draw)
        for circles in self.circles:
            if self._randomTumors.get(circles) == circles.tumor:
                self.removeCircles(circles)
        added = [self.addCircles(**asdict(tumor)) for tumor in tumors]
        self._randomTumors = {circles: circles.tumor for circles in added}
        self.circles.select(added[0])
        self.centerViews()
        return added

    def growing(self, steps: int = 5) -> Task[Output]:
        request, selected = self.request(), self.circles.selected
        if selected is None or not request.tumors:
            raise TumorSynthError(_("A growth series needs circles. Place them, and set Drawn tumor to None."))
        results, series = (yield from self._stages(request, selected.tumor.center, steps)), Series()
        try:
            for done in range(max(steps, 1)):
                result = yield Step(_("Growing the tumor"), partial(next, results), done, steps)
                self._requireScan(request)
                self.display.showPreview(result)
                series.append(Painting.of(result), self.display.previewVolumes)
            output = addOutput(self.scene, Painting.of(result), self.display.originals)
            return self._show(series.attach(self.scene, output), request)
        finally:
            self.clearPreview()

    def batching(self, out: FilePath, scans: FilePath | None, **options: Any) -> Task[list["Outcome"]]:
        self.sync()
        settings, synthesis = self.settings, self.synthesis
        synthesis.require("tumor", "files", *["skull"] * bool(scans or options.get("real")))
        hosts: FilePath | Scan
        if scans is None:
            synthesizer, hosts = yield from synthesis.preparing()
        else:
            synthesizer, hosts = (yield from synthesis.loadingModel(synthesis.model)), scans
        scheme = synthesis.schemeOf("labels")
        chosen = {"mass_effect": settings.massEffect, "fill_missing": settings.fillMissing, "label_scheme": scheme}
        return (yield from makingBatch(hosts, out, synthesizer=synthesizer, **chosen | options))

    def _stages(self, request: Request, center: Sequence[float], steps: int) -> Task[Iterator["Result"]]:
        """Of the tumor at that center."""
        tumor, *others = sorted(request.tumors, key=lambda tumor: tumor.center != tuple(center))
        synthesizer, scan = yield from self.synthesis.preparing()
        return synthesizer.grow(scan, tumor, steps=steps, mass_effect=request.massEffect, beside=others)

    def _shownSeries(self) -> tuple[Sequence[float], int] | None:
        """The center of the tumor that grows in the views, and the number of its steps."""
        node = self.display.outputSegmentation
        record = json.loads((node and node.GetAttribute(RECORD_ATTRIBUTE)) or "{}")
        return (record["tumors"][0]["center"], record["growth"]["steps"]) if record.get("growth") else None

    def _validRequest(self) -> Request | None:
        try:
            return self.request()
        except TumorSynthError:
            return None

    def _requireScan(self, request: Request) -> None:
        if self.synthesis.scanStamp() != request.scan:
            raise TumorSynthError(_("The scan changed while the tumor was being made. Try again."))

    def _show(self, output: Output, request: Request) -> Output:
        self.display.showOutput(output)
        self.showHandles(False)
        self.display.shown = request
        self._noteModel()
        return output

    def _noteModel(self) -> None:
        if self.modelDiffers:
            logging.warning(modelDiffersMessage())
        if (synthesizer := self.synthesis.synthesizer) is not None:
            self.setOptions(modelChecksum=synthesizer.model.checksum)


def _saveNext(results: Iterator["Result"], folder: Path, options: dict[str, Any]) -> None:
    next(results).save(folder, **options)
