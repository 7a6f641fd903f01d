"""Plans the runs, does those that are not yet on disk, and writes the report."""

import json
import multiprocessing
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from TumorSynthLib import TumorSynthError
from TumorSynthLib.cohorts.scan_files import ScanFiles
from TumorSynthLib.files.atomic import atomic
from TumorSynthLib.files.records import check_resumable, write_record
from TumorSynthLib.models.model_file import Model

from ...augment import complete_scans
from ...data.cache import Case, open_split, some_patients
from ...data.prepare_case import labels_on
from ...loop import Schedule, train
from ...presets import TaskSetup
from .added import Order, can_host, make_cases, needs_host
from .arms import ADDED_RATIO, ARMS, FEW_PATIENTS, GENERATORS, REAL_SHARE
from .records import ExperimentRecord, Facts, Generator, Training
from .report import write_report
from .segmenter import AugmentingSegmenterTask, SegmenterTask
from .stacks import write_stack

VALIDATION = "validation"

Job = Callable[[], None]


class Experiment:
    """
    cache: the training and validation patients. tests: folders of others, scored apart and together.
    models: a file or a shipped model's name for each of GENERATORS that an arm needs.
    """

    def __init__(
        self,
        cache: Path,
        tests: Sequence[Path],
        out: Path,
        arms: Sequence[str],
        models: Mapping[str, str],
        training: Training,
        seeds: int,
        label_scheme: str | None,
    ) -> None:
        self.out, self.training, self.label_scheme = out, training, label_scheme
        self.train, self.val = (
            [case for case in open_split(cache, split) if case.has_all_contrasts] for split in ("train", "val")
        )
        if not self.train or not self.val:
            raise TumorSynthError(f"{cache} needs training and validation cases with all four contrasts.")
        self.tests = {folder.resolve().name: complete_scans(folder) for folder in tests}
        self._check_tests(cache, len(tests))
        order = some_patients({case.facts.patient for case in self.train}, 1)
        names = {"all": order, "share": some_patients(order, REAL_SHARE), "few": order[:FEW_PATIENTS]}
        self.groups = {key: [case for case in self.train if case.facts.patient in names[key]] for key in names}
        self.models = {name: self._model(name, models) for arm in arms if (name := ARMS[arm].added) in GENERATORS}
        self.runs = [(arm, seed) for arm in arms for seed in range(seeds if ARMS[arm].repeated else 1)]
        self._orders: dict[Case, dict[Path, Order]] = defaultdict(dict)
        self._cases = {run: self._plan(*run) for run in self.runs}
        self._claim_folder()

    def run(self, device: str, workers: int) -> None:
        scored = {VALIDATION: {case.facts.name: self._real(case) for case in self.val}}
        jobs: list[Job] = [
            partial(_store_case, case, self._real(case))
            for case in (*self.train, *self.val)
            if not self._real(case).exists()
        ]
        for number, (name, scans) in enumerate(self.tests.items()):
            scored[name] = {scan.name: self.out / f"cases/test-{number}/{index}" for index, scan in enumerate(scans)}
            jobs += [
                partial(_store_scan, scan, self.label_scheme, folder)
                for scan, folder in zip(scans, scored[name].values(), strict=True)
                if not folder.exists()
            ]
        for case, orders in self._orders.items():
            if missing := [order for order in orders.values() if not order.folder.exists()]:
                jobs.insert(0, partial(make_cases, case, missing, device))
        with _working(workers) as work:
            work("cases", jobs)
            pending = [run for run in self.runs if not (self._folder(*run) / "counts.json").exists()]
            pending.sort(key=lambda run: run[1])  # So that an interrupted experiment has one seed of every arm first.
            work(
                "segmenters",
                [
                    partial(_segment, self._folder(*run), *run, self._cases[run], scored, self.training, device)
                    for run in pending
                ],
            )
        counts = defaultdict(list)
        for arm, seed in self.runs:
            counts[arm].append(json.loads((self._folder(arm, seed) / "counts.json").read_bytes()))
        write_report(self.out, counts, list(self.tests), self._facts())

    def _plan(self, name: str, seed: int) -> list[Path]:
        """The cases that one run trains on."""
        arm = ARMS[name]
        own = self.groups[arm.patients]
        cases = [self._real(case) for case in own] if arm.real else []
        if arm.added is None:
            return cases
        sources = [case for case in own if can_host(case) or not needs_host(arm.added)]
        if not sources:
            raise TumorSynthError(f"No patient of the {name} arm has a one-sided tumor, so it has no healthy host.")
        model = self.models[arm.added].path.resolve() if arm.added in self.models else None
        for number in range(round((ADDED_RATIO + (not arm.real)) * len(self.groups["share"]))):
            folder = self.out / f"cases/{arm.added}{self._tag(arm.added)}-{arm.patients}-{seed}/{number}"
            order = Order(folder, arm.added, model, own[number % len(own)], seed, number)
            self._orders[sources[(number + seed + 1) % len(sources)]][folder] = order
            cases.append(folder)
        return cases

    def _model(self, name: str, given: Mapping[str, str]) -> Model:
        if name not in given:
            raise TumorSynthError(f"An arm needs the {name} generator; give --model {name}=FILE.")
        model, (method, without) = Model(given[name]), GENERATORS[name]
        networks = model.manifest.networks.values()
        parts = {part for network in networks for part in network.without}
        if (model.method, parts) != (method, without):
            wanted = f"a {method} model trained without {' and '.join(sorted(without)) or 'any ablation'}"
            raise TumorSynthError(f"The {name} generator must be {wanted}, which {given[name]} is not.")
        saw_others = model.manifest.training_data.label_maps != len(self.groups["share"])
        if name == "own" and (saw_others or any(network.started_from for network in networks)):
            raise TumorSynthError(
                f"The own generator must be trained from scratch on a cache from prepare --train-share {REAL_SHARE}."
            )
        return model

    def _check_tests(self, cache: Path, folders: int) -> None:
        if len({*self.tests, VALIDATION, "together"}) != folders + 2:
            raise TumorSynthError(
                f"The test folders need names that differ from each other, {VALIDATION} and together."
            )
        known = {case.facts.patient for split in ("train", "val") for case in open_split(cache, split)}
        if seen := known & {scan.patient for scans in self.tests.values() for scan in scans}:
            raise TumorSynthError(f"The patient {min(seen)} is in the cache; test on others.")

    def _claim_folder(self) -> None:
        record = ExperimentRecord(
            **vars(self.training),
            label_scheme=self.label_scheme,
            patients={"train": [case.facts.name for case in self.train], "val": [case.facts.name for case in self.val]},
            tests=[(name, [scan.name for scan in scans]) for name, scans in self.tests.items()],
        )
        if not check_resumable(self.out / "experiment.json", record, "an experiment"):
            write_record(self.out / "experiment.json", record)

    def _facts(self) -> Facts:
        return Facts(
            **vars(self.training),
            patients={name: len(cases) for name, cases in self.groups.items()},
            hosts={name: sum(map(can_host, self.groups[name])) for name in ("share", "few")},
            cases={arm: len(cases) for (arm, _), cases in self._cases.items()},
            generators={
                name: Generator(**vars(model.manifest.training_data), sha256=model.checksum)
                for name, model in self.models.items()
            },
        )

    def _real(self, case: Case) -> Path:
        return self.out / "cases/real" / case.folder.parent.name / case.folder.name

    def _folder(self, arm: str, seed: int) -> Path:
        return self.out / "runs" / f"{arm}{self._tag(ARMS[arm].added)}-{seed}"

    def _tag(self, generator: str | None) -> str:
        """Another model gets other folders, so an improved one can be tried beside the runs that stay."""
        return f"-{self.models[generator].checksum[:8]}" if generator in self.models else ""


@contextmanager
def _working(workers: int) -> Iterator[Callable[[str, list[Job]], None]]:
    """One process cannot keep a GPU busy with so small a network, so several share it."""
    threads = max((os.cpu_count() or 1) // workers, 1)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), torch.set_num_threads, (threads,))

    def work(title: str, jobs: list[Job]) -> None:
        futures = (future.result() for future in as_completed(map(pool.submit, jobs)))
        for _ in tqdm(futures if workers > 1 else (job() for job in jobs), title, len(jobs), disable=None):
            pass

    try:
        yield work
    finally:
        pool.shutdown(cancel_futures=True)


def _store_case(case: Case, folder: Path) -> None:
    grid = case.grid("images")
    write_stack(folder, case.crop("images", grid).float(), case.crop("brain", grid), case.crop("labels", grid))


def _store_scan(files: ScanFiles, label_scheme: str | None, folder: Path) -> None:
    try:
        scan = files.load(label_scheme)
    except TumorSynthError as error:
        raise TumorSynthError(f"{files.name}: {error}") from error
    assert scan.labels is not None
    write_stack(folder, scan.anatomy.images, scan.anatomy.brain, labels_on(scan.labels, scan.anatomy.grid))


def _segment(
    folder: Path,
    arm: str,
    seed: int,
    cases: list[Path],
    scored: dict[str, dict[str, Path]],
    training: Training,
    device: str,
) -> None:
    """Trains one segmenter, and counts its hits in every scored patient with its final weights."""
    torch.manual_seed(seed)
    task = (AugmentingSegmenterTask if ARMS[arm].conventional else SegmenterTask)(
        torch.device(device), TaskSetup(width=training.width)
    )
    schedule = Schedule(np.inf, training.steps, batch_size=training.batch_size, seed=seed, quiet=True)
    train(task, [*map(Case, cases)], [*map(Case, scored[VALIDATION].values())], folder, schedule)
    counts = {group: {name: task.counts(Case(path)) for name, path in paths.items()} for group, paths in scored.items()}
    with atomic(folder / "counts.json") as staged:
        staged.write_text(json.dumps(counts), encoding="utf-8")
