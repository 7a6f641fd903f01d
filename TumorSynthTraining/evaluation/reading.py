"""A blinded reading: shuffled sheets of real and synthetic tumors, their key, and the score of readers' answers."""

import csv
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from TumorSynthLib import TumorSynthError, Volume
from TumorSynthLib.compute.randomness import stream
from TumorSynthLib.compute.resampling import indices_in
from TumorSynthLib.domain.contrasts import CONTRAST_TITLES, CONTRASTS
from TumorSynthLib.domain.errors import first_line
from TumorSynthLib.scans.anatomy import Anatomy
from TumorSynthLib.synthesis.preview import sheet

from ..data.mirror import Mirror
from ..data.prepare_case import labels_on
from .figures import Count, ReadingFigures
from .measures.whole_pictures import gray, plane_grids, upright

REAL, SYNTHETIC = "real", "synthetic"
SHEETS_NAME, KEY_NAME = "sheets", "key.csv"
_MOST_ACROSS = 0.15
_HIDDEN_BESIDE_MIDLINE_VOXELS = 3
_CASES_PER_SHEET, _ZOOM = 2, 3


@dataclass(frozen=True, eq=False)
class Exhibit:
    """tiles: (plane, contrast, row, column) bytes. patient: whose tumor it is, or whose hemisphere it lies in."""

    tiles: np.ndarray
    answer: str
    patient: str
    kind: str


def tiles_of(volumes: Mapping[str, Volume], labels: Volume, anatomy: Anatomy) -> np.ndarray | None:
    """With the far hemisphere and the midline hidden, which would show a mirror. None if that hides much of the tumor.

    The cut runs along the voxel grid, since only a real head is tilted.
    """
    tumor = labels_on(labels, anatomy.grid) > 0
    mirror = Mirror.of(anatomy, tumor.numpy())
    if mirror.share_across(tumor) > _MOST_ACROSS:
        return None
    tiles = []
    for grid in plane_grids(labels):
        rightward = indices_in(anatomy.grid, grid)[0].numpy().round() - mirror.twice_midline / 2
        shown = (rightward if mirror.tumor_is_right else -rightward) > _HIDDEN_BESIDE_MIDLINE_VOXELS
        tiles.append(gray(volumes, grid, anatomy.scales) * upright(shown))
    return (255 * np.stack(tiles)).astype(np.uint8)


def choose(exhibits: Sequence[Exhibit], count: int, seed: int) -> list[Exhibit]:
    """As many real as synthetic, up to `count` of each, shuffled.

    A reader who recognizes a head knows that one of its two tumors is synthetic. So some patients are set aside as
    hosts, and their own tumors are shown only if the others' are too few.
    """
    rng = stream(seed, "reading")
    shuffled = [exhibits[index] for index in rng.permutation(len(exhibits)).tolist()]
    real, synthetic = ([each for each in shuffled if each.answer == answer] for answer in (REAL, SYNTHETIC))
    count = min(count, len(real), len(synthetic))
    hosts = list(dict.fromkeys(each.patient for each in synthetic))
    hosts = hosts[: min(count, max(len({each.patient for each in exhibits}) - count, len(hosts) // 2))]
    repeats = [sum(other.patient == each.patient for other in synthetic[:n]) for n, each in enumerate(synthetic)]
    order = sorted(range(len(synthetic)), key=lambda n: (synthetic[n].patient not in hosts, repeats[n]))[:count]
    used = {synthetic[n].patient for n in order}
    chosen = [synthetic[n] for n in order] + sorted(real, key=lambda each: each.patient in used)[:count]
    return [chosen[index] for index in rng.permutation(len(chosen))]


def write_reading(exhibits: Sequence[Exhibit], out: Path) -> ReadingFigures:
    """Readers get the folder of sheets, which also holds a form for their answers. The key lies beside it."""
    (out / SHEETS_NAME).mkdir()
    pictures = [_picture(exhibit, number) for number, exhibit in enumerate(exhibits, 1)]
    for number, start in enumerate(range(0, len(pictures), _CASES_PER_SHEET), 1):
        page = Image.fromarray(np.vstack(pictures[start : start + _CASES_PER_SHEET]))
        page.save(out / SHEETS_NAME / f"sheet-{number:02}.png", compress_level=1)
    key = [(number, each.answer, each.patient, each.kind) for number, each in enumerate(exhibits, 1)]
    _write(out / KEY_NAME, [("case", "answer", "patient", "kind"), *key])
    _write(out / SHEETS_NAME / "answers.csv", [("case", "answer", "cue"), *((row[0], "", "") for row in key)])
    real, hosts = ({each.patient for each in exhibits if each.answer == answer} for answer in (REAL, SYNTHETIC))
    return ReadingFigures(len(exhibits) // 2, len(hosts), len(real & hosts))


def score(key: Path, readers: Sequence[Path]) -> dict[str, dict[str, Count]]:
    """For each file of answers, and for all together: how many were right, of all, of the real and of the synthetic."""
    truth, right = _answers(key), {}
    for path in readers:
        answers = _answers(path)
        if unmatched := sorted(set(truth) ^ set(answers)):
            raise TumorSynthError(f"{path} must answer the key's cases and no others; see case {unmatched[0]}.")
        right[str(path)] = [(answer, answers[case] == answer) for case, answer in truth.items()]
    right["together"] = [each for verdicts in right.values() for each in verdicts]
    scores = {}
    for reader, verdicts in right.items():
        hits, shown = Counter(answer for answer, hit in verdicts if hit), Counter(answer for answer, _ in verdicts)
        scores[reader] = {"all": Count(hits.total(), shown.total())}
        scores[reader] |= {answer: Count(hits[answer], shown[answer]) for answer in (REAL, SYNTHETIC)}
    return scores


def _picture(exhibit: Exhibit, number: int) -> np.ndarray:
    titles = [f"CASE {number}   {CONTRAST_TITLES[contrast]}" for contrast in CONTRASTS]
    return np.asarray(sheet([list(plane) for plane in exhibit.tiles], titles, _ZOOM).convert("L"))


def _write(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        csv.writer(file).writerows(rows)


def _answers(path: Path) -> dict[int, str]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = [(int(row["case"]), row["answer"].strip().lower()) for row in csv.DictReader(file, restval="")]
    except KeyError as error:
        raise TumorSynthError(f"{path} needs the columns case and answer.") from error
    except (OSError, ValueError, csv.Error) as error:
        raise TumorSynthError(f"Cannot read the answers in {path}: {first_line(error)}") from error
    if not rows or len(dict(rows)) < len(rows):
        raise TumorSynthError(f"{path} must have one row for each case.")
    for case, answer in rows:
        if answer not in (REAL, SYNTHETIC):
            raise TumorSynthError(f"The answer to case {case} in {path} must be {REAL} or {SYNTHETIC}; got {answer!r}.")
    return dict(rows)
