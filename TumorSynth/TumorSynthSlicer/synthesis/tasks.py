"""Long jobs, written once for the console, where they block, and for the panel, where they must not.

A task is a generator. Its own code runs on the main thread and may touch the scene. It yields each
slow piece as a `Step`, which may run on another thread, and is sent that step's value. Closing the
generator cancels it.

    def smoothing(node):
        volume = readVolume(node)
        smoothed = yield Step("Smoothing", lambda: smooth(volume))
        writeVolume(node, smoothed)
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Step:
    """Work that touches neither the scene nor Qt.

    done, total: the progress, where it can be counted.
    afterCancel: runs on the same thread as `work`, after it, if the task is canceled here.
    """

    title: str
    work: Callable[[], Any]
    done: int = 0
    total: int = 0
    afterCancel: Callable[[], Any] = lambda: None


type Task[T] = Generator[Step, Any, T]


def run[T](task: Task[T]) -> T:
    """Runs a task to its end on this thread."""
    value = None
    try:
        while True:
            try:
                step = task.send(value)
            except StopIteration as end:
                return end.value
            value = step.work()
    finally:
        task.close()
