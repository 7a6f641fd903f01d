"""Everything that the panel can do, without the panel."""

import logging
import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import slicer

from TumorSynthLib import Tumor, TumorSynthError, Volume

from .circles.circles import Circles, newSeed
from .results.growth import Series
from .results.outputs import Output, addOutput
from .synthesis.synthesis import Request
from .synthesis.tasks import Step, Task, run
from .translation import tr as _
from .workspace import Workspace

if TYPE_CHECKING:
    from TumorSynthLib import Scan
    from TumorSynthLib.batch import Outcome

FilePath = str | os.PathLike[str]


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

    def synthesize(self) -> Output:
        """Makes new volume nodes and a segmentation node. The inputs stay as they are."""
        return run(self.synthesizing())

    def export(self, directory: FilePath, overwrite: bool = False) -> None:
        """Writes the tumor as the command line does: an image per contrast, seg.nii.gz and tumor.json."""
        run(self.exporting(directory, overwrite))

    def addRandom(self, seed: int | None = None) -> list[Circles]:
        """Circles for a random patient's tumors. They replace earlier random ones that were not edited."""
        return run(self.addingRandom(seed))

    def grow(self, steps: int = 5) -> Output:
        """The selected tumor at rising sizes, as sequences. `output.browser` steps through them."""
        return run(self.growing(steps))

    def batch(
        self, out: FilePath, count: int, seed: int = 0, scans: FilePath | None = None, layout: str = "brats"
    ) -> list["Outcome"]:
        """Writes a data set with random tumors, on a folder of scans or else on the chosen scan.

        Returns the cases that this call made or failed on; a failed one has an `error`.
        """
        return run(self.batching(out, count, seed, scans, layout))

    def outline(self) -> bool:
        """Redraws only the outlines, quickly enough to follow a drag. False if a preview must come first."""
        request = self.request()
        outlines = self.synthesis.outlines(request) if request.tumors else None
        if outlines is not None:
            self.display.showOutline(outlines)
        return outlines is not None

    def clearPreview(self) -> None:
        self.display.clearPreview()

    def previewing(self) -> Task[None]:
        request = self.request()
        result = yield from self.synthesis.making(request)
        if self._isCurrent(request):
            self.display.showPreview(result)
            self.display.shown = request
            if not self.settings.modelChecksum:
                self._noteModel()

    def synthesizing(self) -> Task[Output]:
        request = self.request()
        result = yield from self.synthesis.making(request)
        displacement: Volume | None = None
        if self.settings.keepDisplacement:
            displacement = yield Step(_("Computing the displacement"), result.displacement)
        self._requireScan(request)
        self.display.keepAdjustedWindows()
        return self._show(addOutput(self.scene, result, self.parameters.volumes(), displacement), request)

    def exporting(self, directory: FilePath, overwrite: bool = False) -> Task[None]:
        keepDisplacement = self.settings.keepDisplacement
        result = yield from self.synthesis.making(self.request())
        save = partial(result.save, directory, overwrite=overwrite, displacement=keepDisplacement)
        yield Step(_("Writing the files"), save)
        self._noteModel()

    def addingRandom(self, seed: int | None = None) -> Task[list[Circles]]:
        self.sync()
        synthesizer, scan = yield from self.synthesis.preparing()
        draw = partial(synthesizer.random_tumors, scan, newSeed() if seed is None else seed)
        tumors = yield Step(_("Drawing a random tumor"), draw)
        for circles in self.circles:
            if self._randomTumors.get(circles) == circles.tumor:
                self.removeCircles(circles)
        added = [self.addCircles(tumor.center, tumor.radii, tumor.seed, tumor.prominence) for tumor in tumors]
        self._randomTumors = {circles: circles.tumor for circles in added}
        self.circles.select(added[0])
        self.display.centerViews(added[0].tumor.center)
        return added

    def growing(self, steps: int = 5) -> Task[Output]:
        request, selected = self.request(), self.circles.selected
        if selected is None or not request.tumors:
            raise TumorSynthError(_("A growth series needs circles. Place them, and set Drawn tumor to None."))
        tumor = selected.tumor
        synthesizer, scan = yield from self.synthesis.preparing()
        results, series = synthesizer.grow(scan, tumor, steps=steps, mass_effect=request.massEffect), Series()
        try:
            for done in range(max(steps, 1)):
                result = yield Step(_("Growing the tumor"), partial(next, results), done, steps)
                self._requireScan(request)
                self.display.showPreview(result)
                series.append(result, self.display.previewVolumes)
            output = addOutput(self.scene, result, self.parameters.volumes())
            return self._show(series.attach(self.scene, output), request)
        finally:
            self.clearPreview()

    def batching(
        self, out: FilePath, count: int, seed: int = 0, scans: FilePath | None = None, layout: str = "brats"
    ) -> Task[list["Outcome"]]:
        self.sync()
        settings = self.settings
        hosts: FilePath | Scan
        if scans is None:
            synthesizer, hosts = yield from self.synthesis.preparing()
        else:
            synthesizer, hosts = (yield from self.synthesis.loadingModel(self.synthesis.model)), scans

        def plan() -> tuple[Iterator["Outcome"], int]:
            from TumorSynthLib.batch import Batch

            options: dict[str, Any] = {
                "mass_effect": settings.massEffect,
                "fill_missing": settings.fillMissing,
            }
            batch = Batch(hosts, out, count=count, seed=seed, layout=layout, synthesizer=synthesizer, **options)
            return batch.run(), count - len(batch.pending())

        cases, done = yield Step(_("Finding the scans"), plan)
        outcomes: list[Outcome] = []
        step = partial(Step, _("Making the data set"), partial(next, cases, None), total=count, afterCancel=cases.close)
        while outcome := (yield step(done=done + len(outcomes))):
            outcomes.append(outcome)
        return outcomes

    def _isCurrent(self, request: Request) -> bool:
        try:
            return self.request() == request
        except TumorSynthError:
            return False

    def _requireScan(self, request: Request) -> None:
        if self.synthesis.scanStamp() != request.scan:
            raise TumorSynthError(_("The scan changed while the tumor was being made. Try again."))

    def _show(self, output: Output, request: Request) -> Output:
        self.display.showOutput(output)
        self.circles.setVisible(False)
        if (drawing := self.parameters.reference("drawing")) is not None:
            drawing.SetDisplayVisibility(False)
        self.display.shown = request
        self._noteModel()
        return output

    def _noteModel(self) -> None:
        if self.modelDiffers:
            logging.warning(modelDiffersMessage())
        if (synthesizer := self.synthesis.synthesizer) is not None:
            self.setOptions(modelChecksum=synthesizer.model.checksum)
