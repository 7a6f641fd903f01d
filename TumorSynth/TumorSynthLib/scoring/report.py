"""Writes the scores as tables, and as one page with plots and the worst cases."""

import base64
import io
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import numpy as np
from jinja2 import Environment
from matplotlib.figure import Figure

from ..cohorts.overview import LESION_COLUMNS, lesion_cells
from ..domain.contrasts import CONTRAST_TITLES
from ..domain.labels import SCORED_REGIONS
from ..domain.volume import Volume
from ..files.tables import table_text
from ..files.volumes import read_volume
from ..scans.intensity import IntensityScale
from ..synthesis.preview import PLANES, gray_tile, plane_grid, sheet, tumor_center, with_labels
from .cases import Pair
from .measures import SMALLEST_ML, CaseScore
from .scores import Group, Scores

_WORST, _SIDE_MM = 6, 128


def write_report(scores: Scores, pairs: Mapping[str, Pair], out: Path) -> None:
    dice_columns, breakdowns = [f"dice_{region}" for region in SCORED_REGIONS], scores.breakdowns()
    tables = {
        "cases": (
            ["case", *dice_columns, "lesions", "detected", "false_positives", "false_positive_ml"],
            [
                [
                    case.case,
                    *map(case.dice.get, SCORED_REGIONS),
                    len(case.lesions),
                    sum(each.detected for each in case.lesions),
                    len(case.false_positives_ml),
                    round(sum(case.false_positives_ml), 3),
                ]
                for case in scores.cases
            ],
        ),
        "lesions": (
            ["case", "r", "a", "s", "volume_ml", "detected", *dice_columns, *LESION_COLUMNS],
            [
                [
                    case.case,
                    *each.center_ras,
                    each.volume_ml,
                    int(each.detected),
                    *map(each.dice.get, SCORED_REGIONS),
                    *(lesion_cells(each.added) if each.added else [None] * len(LESION_COLUMNS)),
                ]
                for case in scores.cases
                for each in case.lesions
            ],
        ),
        "breakdown": (
            ["by", "group", "lesions", "detected", *dice_columns],
            [
                [name, group.name, group.lesions, group.detected, *map(group.dice.get, SCORED_REGIONS)]
                for name, groups in breakdowns.items()
                for group in groups
            ],
        ),
    }
    for name, (header, rows) in tables.items():
        (out / f"{name}.csv").write_bytes(table_text(header, rows))
    worst = sorted((case for case in scores.cases if case.lesions), key=_badness)[:_WORST]
    page = Environment(autoescape=True).from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    text = page.render(
        headline=scores.headline(),
        smallest_ml=SMALLEST_ML,
        regions=SCORED_REGIONS,
        breakdowns=breakdowns,
        plot=_plot(breakdowns),
        worst=[(case, _picture(case, pairs[case.case])) for case in worst],
    )
    (out / "report.html").write_text(text, encoding="utf-8")


def _badness(case: CaseScore) -> float:
    """The worst first: a missed lesion beside a large one that was found counts in full."""
    return min(_mean(dice) for dice in (case.dice, *(lesion.dice for lesion in case.lesions)))


def _mean(dice: Mapping[str, float]) -> float:
    return sum(dice.values()) / len(dice)


def _plot(breakdowns: Mapping[str, list[Group]]) -> str:
    figure = Figure((11, 6.4), layout="constrained")
    for axes, (name, groups) in zip(figure.subplots(2, 2, sharey=True).flat, breakdowns.items(), strict=True):
        series = {f"Dice, {region}": [group.dice.get(region, np.nan) for group in groups] for region in SCORED_REGIONS}
        series = {"Detected": [group.detected / group.lesions for group in groups]} | series
        for number, (label, values) in enumerate(series.items()):
            axes.bar(np.arange(len(groups)) + 0.2 * number - 0.3, values, 0.2, label=label, zorder=2)
        names = [f"{group.name}\n({group.lesions})" for group in groups]
        axes.set_xticks(range(len(groups)), names, fontsize=8, parse_math=False)
        axes.set(title=f"By {name}", ylim=(0, 1.02))
        axes.grid(axis="y", alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(content := io.BytesIO(), format="png", dpi=90)
    return base64.b64encode(content.getvalue()).decode()


def _picture(case: CaseScore, pair: Pair) -> str:
    """The axial slice through the case's worst lesion, in two contrasts, and with both label maps."""
    reference, predicted, _ = pair.read()
    lesion = min(case.lesions, key=lambda each: _mean(each.dice))
    center = np.array(lesion.added.center if lesion.added else lesion.center_ras)
    if len(case.lesions) == 1:
        center = tumor_center(reference)
    grid = plane_grid(reference.grid.isotropic(), center, PLANES["axial"], _SIDE_MM)
    shown = [name for name in ("flair", "t1c", "t2", "t1") if name in pair.files][:2]
    tiles = [
        gray_tile(image := read_volume(pair.files[name]), grid, _scale(name, image).window(name)) for name in shown
    ]
    tiles += [
        with_labels(tiles[0], labels, grid) if labels.array.any() else tiles[0] for labels in (reference, predicted)
    ]
    titles = [*(CONTRAST_TITLES[name] for name in shown), "Reference", "Prediction"]
    sheet([tiles], titles, zoom=2).save(content := io.BytesIO(), format="png")
    return base64.b64encode(content.getvalue()).decode()


def _scale(contrast: str, image: Volume) -> IntensityScale:
    values = image.array[::3, ::3, ::3]
    return IntensityScale.fit(contrast, values[values != values.flat[0]])
