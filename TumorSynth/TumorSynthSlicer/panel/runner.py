"""Runs tasks without freezing the window."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import qt
import slicer

from ..synthesis.tasks import Step, Task

# PythonQt holds the GIL while Qt is idle, so the worker only runs while the timer waits for it. Between two waits the
# progress bar is drawn, and without a graphics card that takes as long as a short wait.
_WAIT_S = 0.06


@dataclass(frozen=True)
class Job:
    task: Task[Any]
    onDone: Callable[[Any], None]
    onError: Callable[[Exception], None]
    isPreview: bool = False


class Runner:
    """One job at a time, in order: its steps on a worker thread, the rest on the main thread."""

    def __init__(self, onChange: Callable[[], None]) -> None:
        self.jobs: deque[Job] = deque()
        self.step: Step | None = None
        self._onChange = onChange
        self._future: Future[Any] | None = None
        self._worker = ThreadPoolExecutor(1, "TumorSynth")
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._poll)

    def start(self, job: Job) -> None:
        self.jobs.append(job)
        self._timer.start(0)
        self._onChange()

    def cancel(self) -> None:
        """Returns at once. A step that has begun runs to its end, and its value is dropped."""
        if self._future is not None:
            self._future.cancel()
        if self.step is not None:
            self._worker.submit(self.step.afterCancel)
        while self.jobs:
            self.jobs.popleft().task.close()
        self.step = None
        self._onChange()

    def shutdown(self) -> None:
        self.cancel()
        self._timer.stop()
        self._worker.shutdown(wait=False)

    def _poll(self) -> None:
        if self._future is None or wait([self._future], _WAIT_S).done:
            finished, self._future = self._future, None
            if self.jobs:
                with slicer.util.RenderBlocker():  # Else the views are drawn again for each node that changes.
                    self._advance(self.jobs[0], finished if self.step else None)
                self._onChange()
        if self.jobs or self._future is not None:
            self._timer.start(0)

    def _advance(self, job: Job, finished: Future[Any] | None) -> None:
        try:
            try:
                self.step = job.task.send(None if finished is None else finished.result())
                self._future = self._worker.submit(self.step.work)
                return
            except StopIteration as end:
                job.onDone(end.value)
        except Exception as error:
            job.onError(error)
        self.jobs.popleft().task.close()
        self.step = None
