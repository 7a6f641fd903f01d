"""Scans that serve many cases: kept prepared while they are in use."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future

from ..domain.errors import TumorSynthError
from ..scans.scan import Scan
from ..synthesis.synthesizer import Synthesizer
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

    def host(
        self,
        key: Hashable,
        host: ScanFiles | Scan,
        synthesizer: Synthesizer,
        label_scheme: str | None,
        estimate_seed: int | None,
    ) -> Scan:
        """A host, ready for one case. With a seed it has all contrasts; the network runs for its first case only."""

        def filled(scan: Scan) -> Scan:
            return scan if estimate_seed is None else synthesizer.fill_missing(scan, estimate_seed)

        def prepare() -> Scan:
            return filled(host if isinstance(host, Scan) else host.load(label_scheme, synthesizer.device))

        return filled(self.get(key, prepare))

    def get(self, key: Hashable, prepare: Callable[[], Scan]) -> Scan:
        mine: Future[Scan] = Future()
        with self._lock:
            entry = self._scans.setdefault(key, mine)
            self._scans.move_to_end(key)
            if len(self._scans) > self._size:
                self._scans.popitem(last=False)
        if entry is mine:
            try:
                mine.set_result(prepare())
            except TumorSynthError as error:  # Kept, so that a bad host is not read again for each of its cases.
                mine.set_exception(error)
            except BaseException as error:  # An interrupt or a lack of memory says nothing about the host.
                with self._lock:
                    self._scans.pop(key, None)
                mine.set_exception(error)
        return entry.result()
