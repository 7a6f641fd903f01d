"""Tells where a segmenter fails on a data set."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from .domain.errors import TumorSynthError
from .domain.labels import OUTLINE
from .files.atomic import atomic, check_unused
from .scoring.cases import cases_with_predictions
from .scoring.measures import score_case
from .scoring.scores import Scores


def score(
    cases: str | os.PathLike[str],
    predictions: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    label_scheme: str | None = None,
) -> Scores:
    """Writes cases.csv, lesions.csv, breakdown.csv and report.html into the new folder `out`.

    cases: a data set that `Batch` wrote. predictions: a folder with a label map for each case, named after it.
    label_scheme: of the predictions, if it is not the set's. With "outline", only the whole tumor is scored.
    """
    check_unused(out := Path(out))
    pairs = cases_with_predictions(Path(cases), Path(predictions), label_scheme)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        try:
            scores = Scores(list(tqdm(pool.map(score_case, pairs), total=len(pairs), unit="case", disable=None)))
        finally:
            pool.shutdown(cancel_futures=True)
    if label_scheme is None and {value for case in scores.cases for value in case.values} == {1}:
        raise TumorSynthError(
            f"The predictions hold only the value 1, which can be one region or the whole tumor; name their label "
            f"scheme, which is {OUTLINE} for the whole tumor."
        )
    from .scoring.report import write_report

    with atomic(out.resolve()) as staged:
        staged.mkdir()
        write_report(scores, {pair.name: pair for pair in pairs}, staged)
    return scores
