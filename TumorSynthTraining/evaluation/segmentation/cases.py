"""Which stored cases an experiment needs, and the jobs that make those that are not yet on disk."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from TumorSynthLib import Result, TumorSynthError, Volume
from TumorSynthLib.cohorts.scan_files import ScanFiles
from TumorSynthLib.models.model_file import Model

from ...data.cache import Case
from .added import Order, can_host, make_in_head, make_in_patient, needs_host
from .arms import ADDED_RATIO
from .records import digest
from .stored import store, store_result

type Job = Callable[[], None]


class Cases:
    """Each folder is named after what its case depends on, so that runs with other settings find it again."""

    def __init__(self, root: Path, device: str) -> None:
        self._root, self._device = root, device
        self._patients: dict[Path, Job] = {}
        self._by_patient: dict[Case, dict[Path, Order]] = defaultdict(dict)
        self._by_head: dict[tuple[Path, str], tuple[ScanFiles, dict[Path, int]]] = {}

    def cached(self, case: Case, scored: bool = False) -> Path:
        folder = self._root / "real" / digest(case.folder.parent.name, case.folder.name)
        self._patients[folder] = partial(_store_cached, case, folder, scored)
        return folder

    def test(self, files: ScanFiles, label_scheme: str | None) -> Path:
        folder = self._root / "test" / digest(files.checksum(), files.channels, files.scheme, label_scheme)
        self._patients[folder] = partial(_store_test, files, label_scheme, folder)
        return folder

    def in_heads(self, hosts: Sequence[ScanFiles], model: Model, count: int) -> list[Path]:
        """Random tumors, the hosts taking turns."""
        folders, path = [], model.path.resolve()
        for turn, index in (divmod(number, len(hosts)) for number in range(count)):
            key = digest(hosts[index].checksum(), hosts[index].channels)
            folders.append(folder := self._root / "synthetic" / digest(model.checksum, key, turn))
            _, seeds = self._by_head.setdefault((path, key), (hosts[index], {}))
            seeds[folder] = int(digest(key, turn), 16)
        return folders

    def from_patients(self, own: Sequence[Case], generator: str, model: Model | None) -> list[Path]:
        """ADDED_RATIO times as many cases as an arm has patients, made from those."""
        sources = [case for case in own if can_host(case) or not needs_host(generator)]
        if not sources:
            raise TumorSynthError(f"No patient of the {generator} arm has a one-sided tumor, so it has no host.")
        folders, path = [], model.path.resolve() if model else None
        for number in range(round(ADDED_RATIO * len(own))):
            source, donor = sources[(number + 1) % len(sources)], own[number % len(own)]
            folders.append(folder := self._root / generator / digest(model and model.checksum, number))
            self._by_patient[source][folder] = Order(folder, generator, path, donor, number)
        return folders

    def jobs(self) -> list[Job]:
        """The longest first. Each prepares one scan, for all the cases that it gives."""
        jobs: list[Job] = []
        for (model, _), (host, seeds) in self._by_head.items():
            if missing := {folder: seed for folder, seed in seeds.items() if not folder.exists()}:
                jobs.append(partial(_in_head, host, model, missing, self._device))
        for case, orders in self._by_patient.items():
            if wanted := [order for folder, order in orders.items() if not folder.exists()]:
                jobs.append(partial(make_in_patient, case, wanted, self._device))
        return jobs + [job for folder, job in self._patients.items() if not folder.exists()]


def _store_cached(case: Case, folder: Path, scored: bool) -> None:
    grid = case.grid("images")
    images, brain, labels = (case.crop(name, grid).numpy() for name in ("images", "brain", "labels"))
    volumes = (Volume(image, grid.affine) for image in images)
    store(folder, volumes, Volume(brain, grid.affine), Volume(labels, grid.affine), scored)


def _store_test(files: ScanFiles, label_scheme: str | None, folder: Path) -> None:
    with _named(files):
        store_result(folder, Result.of_patient(files.load(label_scheme)), scored=True)


def _in_head(files: ScanFiles, model: Path, seeds: dict[Path, int], device: str) -> None:
    with _named(files):
        make_in_head(files, model, seeds, device)


@contextmanager
def _named(files: ScanFiles) -> Iterator[None]:
    try:
        yield
    except TumorSynthError as error:
        raise TumorSynthError(f"{files.name}: {error}") from error
