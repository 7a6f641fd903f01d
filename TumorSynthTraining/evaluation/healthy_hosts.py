"""Random tumors in healthy heads with estimated contrasts, which is what users make."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from TumorSynthLib import Synthesizer, TumorSynthError
from TumorSynthLib.cohorts.discovery import survey
from TumorSynthLib.cohorts.scan_files import ScanFiles
from TumorSynthLib.files.volumes import read_volume
from TumorSynthLib.synthesis.preview import preview

from ..data.cache import Case
from .figures import Count, HostFigures, SignFigures
from .measures.impossible import impossible_crossings, impossible_falx, impossible_tissue
from .measures.signs import Signs, quartiles
from .random_cases import RandomCases

MUSE_NAME = "ref_labels.nii.gz"
_MOST_HOSTS, _MOST_PATIENTS, _PICTURES = 20, 100, 4


def find_hosts(folder: Path) -> list[ScanFiles]:
    hosts = [files for files in survey(folder, exclude=["ref_*"]).hosts() if "labels" not in files.paths]
    if not hosts:
        raise TumorSynthError(f"Every scan in {folder} has a tumor's labels; --hosts takes healthy heads.")
    return hosts


def some_hosts(hosts: Sequence[ScanFiles], most: int) -> Sequence[ScanFiles]:
    """Preparing a head takes longer than a tumor, so of many heads only some are used."""
    return hosts[:: -(-len(hosts) // most)]


def patient_signs(training: Sequence[Case]) -> SignFigures:
    complete = [case for case in training if case.has_all_contrasts][:_MOST_PATIENTS]
    if not complete:
        raise TumorSynthError("--hosts needs training cases with all four contrasts, to compare with.")
    measures, checks = [], []
    for signs in map(Signs.of_case, tqdm(complete, desc="training patients", disable=None)):
        measures.append(signs.measures())
        checks.append(impossible_tissue(signs))
    return SignFigures(quartiles(measures), _counts(checks))


def host_figures(
    synthesizer: Synthesizer, hosts: Sequence[ScanFiles], count: int, seed: int, pictures: Path
) -> HostFigures:
    """pictures: the start of their paths."""
    cases, measures, checks, skipped = RandomCases(synthesizer, seed), [], [], []
    hosts = some_hosts(hosts, _MOST_HOSTS)[:count]
    for index, files in enumerate(tqdm(hosts, desc="hosts", disable=None)):
        try:
            host = synthesizer.fill_missing(files.load(device=synthesizer.device))  # The network runs once.
            muse_path = files.paths[files.contrasts[0]][0].with_name(MUSE_NAME)
            muse = read_volume(muse_path) if muse_path.exists() else None
            for number in range(cases.share_of(count, len(hosts) - index)):
                result = cases.make(host, fill_missing=True)
                signs, displacement = Signs.of_result(result), result.displacement()
                crossings = impossible_crossings(result.labels, displacement, muse) if muse else {}
                measures.append(signs.measures())
                checks.append(impossible_tissue(signs) | impossible_falx(host.anatomy, displacement) | crossings)
                if number == 0 and index < _PICTURES:
                    preview(result.volumes, result.labels, result.scan.anatomy).save(f"{pictures}-{index + 1}.png")
        except TumorSynthError as error:
            skipped.append(f"{files.name}: {error}")
    if not measures:
        raise TumorSynthError(f"No host took a tumor. {skipped[0]}")
    return HostFigures(quartiles(measures), _counts(checks), cases.figures(), skipped)


def _counts(checks: Sequence[dict[str, bool]]) -> dict[str, Count]:
    names = dict.fromkeys(name for each in checks for name in each)
    judged = {name: [each[name] for each in checks if name in each] for name in names}
    return {name: Count(sum(verdicts), len(verdicts)) for name, verdicts in judged.items()}
