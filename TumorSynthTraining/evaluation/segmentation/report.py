"""The experiment's figures, tables and plot."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from TumorSynthLib.files.atomic import atomic
from TumorSynthLib.files.records import write_record

from ..markdown import as_text, table
from .arms import ARMS, baseline_of
from .records import ArmFigures, Facts, Figures, GroupFigures
from .scores import METRICS, REGIONS, mean_dice, over_patients, paired_gain, scores

Counts = dict[str, dict[str, list[list[int]]]]  # By group of patients, then by patient.


def write_report(out: Path, counts: dict[str, list[Counts]], tests: list[str], facts: Facts) -> None:
    """counts: for each arm, those of each seed."""
    groups = {"together": tests} if len(tests) > 1 else {}
    groups |= {name: [name] for name in (*tests, "validation")}
    results = {name: _figures(counts, members) for name, members in groups.items()}
    write_record(out / "figures.json", Figures(**vars(facts), results=results))
    with atomic(out / "gains.png") as staged:
        _plot({name: results[name] for name in list(results)[:3]}).savefig(staged, dpi=110)
    with atomic(out / "report.md") as staged:
        staged.write_text(_markdown(results, facts), encoding="utf-8")


def _figures(counts: dict[str, list[Counts]], groups: list[str]) -> GroupFigures:
    # (seed, patient, region, metric) for each arm.
    scored = {
        arm: scores(np.array([[each for group in groups for each in run[group].values()] for run in runs]))
        for arm, runs in counts.items()
    }
    dice = {arm: values.mean(0)[..., 0] for arm, values in scored.items()}
    arms = {}
    for arm, values in scored.items():
        means = over_patients(values.mean(0)).T.tolist()
        baseline = baseline_of(arm) if baseline_of(arm) in dice else None
        arms[arm] = ArmFigures(
            scores={metric: dict(zip(REGIONS, row, strict=True)) for metric, row in zip(METRICS, means, strict=True)},
            mean_dice=float(mean_dice(dice[arm])),
            by_seed=mean_dice(values[..., 0]).tolist(),
            baseline=baseline,
            gain=paired_gain(dice[arm], dice[baseline]) if baseline else None,
        )
    some = next(iter(dice.values()))
    return GroupFigures(len(some), dict(zip(REGIONS, np.isnan(some).sum(0).tolist(), strict=True)), arms)


def _markdown(results: dict[str, GroupFigures], facts: Facts) -> str:
    patients = facts.patients
    lines = [
        "# Segmentation\n",
        "Each arm trains a U-Net of width {width} for {steps} steps of {batch_size} slices.".format_map(vars(facts)),
        f"Of {patients['all']} training patients the arms have {patients['share']}, of whom {facts.hosts['share']} "
        "give a healthy host. Scores are in percent, and averaged over seeds. A gain is in mean Dice, with its 95% "
        "paired bootstrap interval over patients.\n",
        *(
            f"- The {name} generator learned from {seen.with_images} patients' images."
            for name, seen in facts.generators.items()
        ),
        "\n![Gains](gains.png)\n",
    ]
    for name, result in results.items():
        lacking = ", ".join(f"{region} {count}" for region, count in result.lacking.items())
        lines += [
            f"## {as_text(name)}\n",
            f"{result.patients} patients. Skipped as absent from the reference: {lacking}.\n",
        ]
        lines += [*table(_columns(result.arms, facts.cases)), ""]
    return "\n".join(lines)


def _columns(arms: dict[str, ArmFigures], cases: dict[str, int]) -> dict[str, dict[str, str]]:
    def listed(values: Iterable[float]) -> str:
        return ", ".join(f"{value:.1f}" for value in values)

    columns = {"Cases": {arm: str(cases[arm]) for arm in arms}}
    for metric in METRICS:
        title = f"{metric[0].upper()}{metric[1:]}: {', '.join(REGIONS)}"
        columns[title] = {arm: listed(figures.scores[metric].values()) for arm, figures in arms.items()}
    columns["Mean Dice"] = {arm: listed([figures.mean_dice]) for arm, figures in arms.items()}
    columns["By seed"] = {arm: listed(figures.by_seed) for arm, figures in arms.items()}
    columns["Gain"] = {
        arm: "{:+.1f} ({:+.1f} to {:+.1f})".format(*figures.gain) + f" over {figures.baseline}"
        for arm, figures in arms.items()
        if figures.gain
    }
    if {"real", "all"} <= set(arms) and (gap := arms["all"].mean_dice - (real := arms["real"].mean_dice)) > 0:
        columns["Gap to all closed"] = {
            arm: f"{(figures.mean_dice - real) / gap:.0%}"
            for arm, figures in arms.items()
            if ARMS[arm].patients != "few"
        }
    return columns


def _plot(results: dict[str, GroupFigures]) -> Figure:
    gaining = [arm for arm, figures in next(iter(results.values())).arms.items() if figures.gain]
    figure = Figure((3 + 2.6 * len(results), 1.3 + 0.28 * len(gaining)), layout="constrained")
    for axes, (name, result) in zip(
        figure.subplots(1, len(results), sharey=True, squeeze=False)[0], results.items(), strict=True
    ):
        for row, arm in enumerate(gaining):
            gain, *interval = result.arms[arm].gain or []
            axes.plot(interval, [row, row], color="tab:blue")
            axes.plot(gain, row, "o", color="tab:blue")
        axes.axvline(0, color="gray", linewidth=1)
        axes.set_title(f"{name}: {result.patients} patients", parse_math=False)
        axes.set_yticks(range(len(gaining)), [f"{arm} over {baseline_of(arm)}" for arm in gaining])
        axes.set_ylim(len(gaining) - 0.5, -0.6)
    figure.supxlabel("Gain in mean Dice, points, with its 95% paired interval")
    return figure
