"""Scans that serve many cases: kept prepared while they are in use."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal

from ..compute.memory import return_freed_memory
from ..domain.errors import TumorSynthError
from ..scans.scan import Scan
from ..synthesis.result import Result
from ..synthesis.synthesizer import Synthesizer
from .batch_record import BatchSettings
from .scan_files import ScanFiles


class ScanCache:
    """The most recently used scans. Threads that want the same one wait for a single preparation."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = threading.Lock()
        self._scans: OrderedDict[Hashable, Future[Scan]] = OrderedDict()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return ScanCache, (self._size,)  # Another process starts with an empty one.

    def clear(self) -> None:
        with self._lock:
            self._scans.clear()

    def get(self, key: Hashable, prepare: Callable[[], Scan]) -> Scan:
        mine: Future[Scan] = Future()
        with self._lock:
            entry = self._scans.setdefault(key, mine)
            self._scans.move_to_end(key)
            if len(self._scans) > self._size:
                self._scans.popitem(last=False)
        if entry is mine:
            try:
                return_freed_memory()  # That of the scan which made room for this one.
                mine.set_result(prepare())
                return_freed_memory()
            except TumorSynthError as error:  # Kept, so that a bad host is not read again for each of its cases.
                mine.set_exception(error)
            except BaseException as error:  # An interrupt or a lack of memory says nothing about the host.
                with self._lock:
                    self._scans.pop(key, None)
                mine.set_exception(error)
        return entry.result()


@dataclass(frozen=True, kw_only=True)
class CaseForm:
    """What all cases of one set share, from reading a scan to the channels of its result.

    label_scheme: of the labels that are read. channels: if not each scan's own contrasts.
    strips: which cases lose their skull. "mixed" are those whose contrasts disagree about it.
    """

    synthesizer: Synthesizer
    label_scheme: str | None
    space: str
    channels: tuple[str, ...]
    strips: Literal["all", "mixed", "none"]

    @classmethod
    def of(cls, synthesizer: Synthesizer, settings: BatchSettings, real_channels: tuple[str, ...]) -> "CaseForm":
        """Estimated contrasts have no skull, and nor do most labeled patients, so then no case keeps one."""
        return cls(
            synthesizer=synthesizer,
            label_scheme=settings.label_scheme,
            space=settings.space,
            channels=real_channels,
            strips="all" if settings.fill_missing or real_channels else "mixed",
        )

    def scan(self, files: ScanFiles | Scan) -> Scan:
        scan = files if isinstance(files, Scan) else files.load(self.label_scheme, self.synthesizer.device)
        return self.synthesizer.in_space(scan, self.space)

    def host(self, scans: ScanCache, key: Hashable, files: ScanFiles | Scan, estimate_seed: int | None) -> Scan:
        """Ready for one case. With a seed it has all contrasts; the network runs for its first case only."""

        def filled(scan: Scan) -> Scan:
            return scan if estimate_seed is None else self.synthesizer.fill_missing(scan, estimate_seed)

        first: list[Scan] = []

        def prepared() -> Scan:
            first.append(filled(scan := self.scan(files)))
            return scan  # It keeps what the network found, and is lighter without estimates.

        kept = scans.get(key, prepared)
        return first[0] if first else filled(kept)

    def shaped(self, result: Result) -> Result:
        scan = result.scan
        # A scan that was moved has lost its skull already.
        strips = self.strips if scan.to_host is None else "none"
        stripped = strips == "all" or (strips == "mixed" and scan.is_partly_stripped())
        return result.on_one_grid(stripped=stripped, contrasts=self.channels)
