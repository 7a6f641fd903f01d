"""Undo and redo."""

from collections import deque
from collections.abc import Callable

_MOST_STEPS = 200


class History[State]:
    """A step is all that changed between two calls of `note`."""

    def __init__(self, read: Callable[[], State], restore: Callable[[State], None]) -> None:
        self._read, self._restore = read, restore
        self.clear()

    def clear(self) -> None:
        self.past: deque[State] = deque(maxlen=_MOST_STEPS)
        self.future: deque[State] = deque()
        self._present = self._read()

    def note(self) -> None:
        if (state := self._read()) != self._present:
            self.past.append(self._present)
            self.future.clear()
            self._present = state

    def undo(self) -> None:
        self._step(self.past, self.future)

    def redo(self) -> None:
        self._step(self.future, self.past)

    def _step(self, source: deque[State], target: deque[State]) -> None:
        self.note()
        if source:
            target.append(self._present)
            self._restore(source.pop())
            self._present = self._read()
