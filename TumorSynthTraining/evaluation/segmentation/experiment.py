"""Plans the runs, does those that are not yet on disk, and writes the report."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from tqdm import tqdm

from TumorSynthLib import TumorSynthError
from TumorSynthLib.files.records import check_resumable, write_record
from TumorSynthLib.models.model_file import Model

from ...augment import complete_scans
from ...data.cache import Case, open_split, some_patients
from ..healthy_hosts import find_hosts, some_hosts
from .arms import ARMS, FEW_PATIENTS, GENERATORS, REAL_SHARE
from .cases import Cases, Job
from .records import ExperimentRecord, Facts, Generator, Mixing, Training
from .report import write_report
from .runs import Run

VALIDATION = "validation"
_LEAST_CASES_PER_HOST = 6


@dataclass(frozen=True, kw_only=True)
class Design:
    """
    tests: folders of patients, scored apart and together. hosts: folders of healthy heads, which get `cases` tumors.
    models: a file or a shipped model's name for each of GENERATORS that an arm needs.
    """

    arms: Sequence[str]
    tests: Sequence[Path]
    hosts: Sequence[Path]
    cases: int
    models: Mapping[str, str]
    training: Training
    mixing: Mixing
    seeds: int
    label_scheme: str | None


class Experiment:
    """cache: the training and validation patients."""

    def __init__(self, cache: Path, out: Path, design: Design, device: str) -> None:
        self.out, self.design, self.device = out, design, device
        self.train, self.val = (
            [case for case in open_split(cache, split) if case.has_all_contrasts] for split in ("train", "val")
        )
        if not self.train or not self.val:
            raise TumorSynthError(f"{cache} needs training and validation cases with all four contrasts.")
        self.tests = {folder.resolve().name: complete_scans(folder) for folder in design.tests}
        self._check_tests(cache, len(design.tests))
        generators = {ARMS[arm].added for arm in design.arms}
        self.models = {name: self._model(name, design.models) for name in GENERATORS if name in generators}
        self._cases = Cases(out / "cases", device)
        self.scored = {VALIDATION: [self._cases.cached(case, scored=True) for case in self.val]}
        for name, scans in self.tests.items():
            self.scored[name] = [self._cases.test(scan, design.label_scheme) for scan in scans]
        self._hosts, self._synthetic = self._plan_synthetic()
        self.runs = {
            arm: [self._plan(arm, seed) for seed in range(design.seeds if ARMS[arm].repeated else 1)]
            for arm in design.arms
        }
        patients = {"train": [case.facts.name for case in self.train], "val": [case.facts.name for case in self.val]}
        if not check_resumable(out / "experiment.json", record := ExperimentRecord(patients=patients), "an experiment"):
            write_record(out / "experiment.json", record)

    def run(self, workers: int) -> None:
        scored = [path for paths in self.scored.values() for path in paths]
        names = {path.name for path in scored}
        pending = [run for runs in self.runs.values() for run in runs if not names <= set(run.counts())]
        pending.sort(key=lambda run: run.seed)  # So that an interrupted experiment has one seed of every arm first.
        starts = dict.fromkeys(run.start for run in pending if run.start and not run.start.is_finished)
        with _working(workers) as work:
            work("cases", self._cases.jobs())
            work("pretraining", [partial(start.finish, [], self.device) for start in starts])
            work("segmenters", [partial(run.finish, scored, self.device) for run in pending])
        counts = {
            arm: [
                {group: [found[path.name] for path in paths] for group, paths in self.scored.items()}
                for found in map(Run.counts, runs)
            ]
            for arm, runs in self.runs.items()
        }
        write_report(self.out, counts, list(self.tests), self._facts())

    def _plan_synthetic(self) -> tuple[int, list[Path]]:
        """How many heads are used, and their cases. Each folder may give as many heads."""
        design = self.design
        if (arm := next((name for name in design.arms if ARMS[name].in_hosts), None)) is None:
            return 0, []
        if not design.hosts:
            raise TumorSynthError(f"The {arm} arm needs healthy heads; give --hosts.")
        most = -(-design.cases // _LEAST_CASES_PER_HOST // len(design.hosts))
        hosts = [host for folder in design.hosts for host in some_hosts(find_hosts(folder), most)][: design.cases]
        return len(hosts), self._cases.in_heads(hosts, self.models["volumetric"], design.cases)

    def _plan(self, name: str, seed: int) -> Run:
        arm, mixing = ARMS[name], self.design.mixing
        own = self._patients(arm.patients, seed)
        real, validation = tuple(map(self._cases.cached, own)), tuple(self.scored[VALIDATION])
        run = Run(self.out, name, seed, self.design.training, real, (), validation)
        if arm.in_hosts:
            run = replace(run, added=tuple(self._synthetic), share=mixing.synthetic_share if own else None)
            return replace(run, start=run.pretraining(mixing.pretraining))
        if arm.added:
            return replace(run, added=tuple(self._cases.from_patients(own, arm.added, self.models.get(arm.added))))
        return run

    def _patients(self, group: str, seed: int) -> list[Case]:
        """Each seed draws others. The first has those of `prepare --train-share`, and the few are among the share."""
        order = some_patients({case.facts.patient for case in self.train}, 1)
        share = len(some_patients(order, REAL_SHARE))
        count = {"none": 0, "few": FEW_PATIENTS, "share": share, "all": len(order)}[group]
        chosen = {order[(seed * share + number) % len(order)] for number in range(count)}
        return [case for case in self.train if case.facts.patient in chosen]

    def _model(self, name: str, given: Mapping[str, str]) -> Model:
        if name not in given:
            raise TumorSynthError(f"An arm needs the {name} generator; give --model {name}=FILE.")
        model, (method, without) = Model(given[name]), GENERATORS[name]
        networks = model.manifest.networks.values()
        parts = {part for network in networks for part in network.without}
        if (model.method, parts) != (method, without):
            wanted = f"a {method} model trained without {' and '.join(sorted(without)) or 'any ablation'}"
            raise TumorSynthError(f"The {name} generator must be {wanted}, which {given[name]} is not.")
        saw_others = model.manifest.training_data.label_maps != len(self._patients("share", 0))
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

    def _facts(self) -> Facts:
        return Facts(
            training=self.design.training,
            mixing=self.design.mixing,
            hosts=self._hosts,
            patients={arm: len(runs[0].real) for arm, runs in self.runs.items()},
            added={arm: len(runs[0].added) for arm, runs in self.runs.items()},
            generators={
                name: Generator(**vars(model.manifest.training_data), sha256=model.checksum)
                for name, model in self.models.items()
            },
        )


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
