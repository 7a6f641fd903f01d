"""`evaluate realism`: makes random tumors from circles as a user does, measures each once, and writes the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from TumorSynthLib import Scan, Synthesizer, TumorSynthError, Volume
from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.cohorts.scan_files import ScanFiles
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.files.atomic import atomic, check_unused
from TumorSynthLib.files.records import write_record

from ..data.cache import Case, open_split
from .figures import Figures, Table
from .healthy_hosts import find_hosts, host_figures, patient_signs
from .measures.anatomy import Atlas, anatomy_measures, mass_effect_measures
from .measures.contrast_error import estimation_errors, fit_lookup
from .mirrored_hosts import MirroredHosts, side_by_side
from .patients import Patient, check_unseen
from .random_cases import RandomCases, kinds_of
from .reading import REAL, SYNTHETIC, Exhibit, choose, tiles_of, write_reading
from .report import markdown

_MOST_ESTIMATED, _PICTURES = 10, 6
_TOO_FEW = "This needs two patients with four contrasts, labels and a one-sided tumor."


@dataclass(frozen=True, kw_only=True)
class Options:
    """As on the command line."""

    tumors: int
    reading_cases: int
    hosts: Sequence[Path]
    host_tumors: int
    atlas: Path | None
    fid: Sequence[str]
    label_scheme: str | None
    allow_training_patients: bool
    seed: int


def evaluate_realism(
    synthesizer: Synthesizer, sources: Sequence[Path], cache: Path, out: Path, options: Options
) -> None:
    check_unused(out)
    training = open_split(cache, "train")
    scans = [scan for source in sources for scan in find_scans(source) if scan.is_complete]
    if not options.allow_training_patients:
        check_unseen(scans, training)
    if len(scans) < 2:
        raise TumorSynthError(_TOO_FEW)
    hosts = {str(folder): find_hosts(folder) for folder in options.hosts}
    atlas = Atlas.load(options.atlas) if options.atlas else None
    with atomic(out.resolve()) as staged:
        staged.mkdir()
        figures = _against_patients(synthesizer, scans, training, options, staged)
        if hosts:
            figures = replace(figures, training_signs=patient_signs(training))
        for number, (name, files) in enumerate(hosts.items(), 1):
            pictures = staged / f"hosts-{number}"
            figures.hosts[name] = host_figures(synthesizer, files, options.host_tumors, options.seed, pictures)
        if atlas is not None:
            anatomy = anatomy_measures(synthesizer, atlas)
            figures = replace(figures, anatomy=anatomy, mass_effect=mass_effect_measures(synthesizer, atlas.scan))
        write_record(staged / "figures.json", figures)
        names = sorted(path.name for path in staged.glob("*.png"))
        (staged / "report.md").write_text(markdown(figures, names), encoding="utf-8")


def _against_patients(
    synthesizer: Synthesizer, scans: Sequence[ScanFiles], training: list[Case], options: Options, out: Path
) -> Figures:
    mirrored, cases, comparison = MirroredHosts(), RandomCases(synthesizer, options.seed), None
    if options.fid:
        from .fid import Comparison  # It needs the fid extra.

        comparison = Comparison(options.fid, synthesizer.device)
    lookup, seen = fit_lookup(training), {case.facts.patient for case in training}
    exhibits: list[Exhibit] = []
    errors: list[np.ndarray] = []
    skipped = []
    for index, files in enumerate(tqdm(scans, desc="patients", disable=None)):
        try:
            scan = files.load(options.label_scheme)
            patient = Patient.one_sided(scan)
            assert scan.labels is not None
            exhibits += _exhibits(scan.volumes, scan.labels, scan, REAL, files.patient)
            if len(errors) * len(scans) <= index * _MOST_ESTIMATED:
                errors.append(estimation_errors(synthesizer, scan, lookup))
            if patient is None:
                raise TumorSynthError("the tumor is two-sided, so it has no host.")
            painted = synthesizer.paint(patient.host, patient.labels, seed=options.seed + index, mass_effect=0)
        except TumorSynthError as error:
            skipped.append(f"{files.name}: {error}")
            continue
        mirrored.add_patient(patient, painted, in_training=files.patient in seen)
        for number in range(cases.share_of(options.tumors, len(scans) - index)):
            result = cases.make(patient.host)
            mirrored.add_random(result)
            kind = " ".join(kinds_of(result))
            exhibits += _exhibits(result.volumes, result.labels, patient.host, SYNTHETIC, files.patient, kind)
            if number == 0 and len(mirrored) <= _PICTURES:
                side_by_side(patient, painted, result).save(out / f"patient-{len(mirrored)}.png", compress_level=1)
        if comparison is not None:
            comparison.add(scan, patient, index)
    if len(mirrored) < 2:
        raise TumorSynthError(" ".join([_TOO_FEW, *skipped[:1]]))
    return Figures(
        model=synthesizer.model.checksum,
        seed=options.seed,
        patients=len(mirrored),
        training_patients=len({files.patient for files in scans} & seen),
        random_tumors=len(cases),
        skipped=skipped,
        whole_pictures=mirrored.whole_pictures(),
        reading=write_reading(choose(exhibits, options.reading_cases, options.seed), out),
        circles=cases.figures(),
        shape=mirrored.shape(),
        copying=mirrored.copying(training),
        periodicity=mirrored.periodicity(),
        seam=mirrored.seam(),
        estimated_contrasts=_estimation(*np.mean(errors, 0).tolist()),
        hosts={},
        fid=comparison.figures(training) if comparison else None,
    )


def _exhibits(
    volumes: Mapping[str, Volume], labels: Volume, scan: Scan, answer: str, patient: str, kind: str = ""
) -> list[Exhibit]:
    tiles = tiles_of(volumes, labels, scan.anatomy)
    return [] if tiles is None else [Exhibit(tiles, answer, patient, kind)]


def _estimation(network: list[float], lookup: list[float]) -> Table:
    return {
        name: {"network": ours, "lookup": theirs, "lower by %": 100 - 100 * ours / theirs}
        for name, ours, theirs in zip(CONTRASTS, network, lookup, strict=True)
        if name != "t1"
    }
