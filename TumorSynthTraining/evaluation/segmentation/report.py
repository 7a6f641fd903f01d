"""The experiment's figures, tables and plots."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from TumorSynthLib.domain.labels import SCORED_REGIONS
from TumorSynthLib.files.atomic import atomic
from TumorSynthLib.files.records import write_record

from ..markdown import as_text, table
from .arms import ARMS, baseline_of
from .records import ArmFigures, Facts, Figures, GroupFigures
from .scores import METRICS, mean_dice, over_patients, paired_gain, scores

Counts = dict[str, list[list[list[int]]]]  # By group of patients: (patient, region, 3).


def write_report(out: Path, counts: dict[str, list[Counts]], tests: list[str], facts: Facts) -> None:
    """counts: for each arm, those of each seed."""
    groups = {"together": tests} if len(tests) > 1 else {}
    groups |= {name: [name] for name in (*tests, "validation")}
    results = {name: _figures(counts, members) for name, members in groups.items()}
    write_record(out / "figures.json", Figures(**vars(facts), results=results))
    with atomic(out / "gains.png") as staged:
        _gains({name: results[name] for name in list(results)[:3]}).savefig(staged, dpi=110)
    with atomic(out / "patients.png") as staged:
        _against_patients(next(iter(results.values())), facts).savefig(staged, dpi=130)
    with atomic(out / "report.md") as staged:
        staged.write_text(_markdown(results, facts), encoding="utf-8")


def _figures(counts: dict[str, list[Counts]], groups: list[str]) -> GroupFigures:
    # (seed, patient, region, metric) for each arm.
    scored = {
        arm: scores(np.array([[each for group in groups for each in run[group]] for run in runs]))
        for arm, runs in counts.items()
    }
    dice = {arm: values[..., 0] for arm, values in scored.items()}
    arms = {}
    for arm, values in scored.items():
        means = over_patients(values.mean(0)).T.tolist()
        baseline = baseline_of(arm) if baseline_of(arm) in dice else None
        arms[arm] = ArmFigures(
            scores={
                metric: dict(zip(SCORED_REGIONS, row, strict=True)) for metric, row in zip(METRICS, means, strict=True)
            },
            mean_dice=float(mean_dice(dice[arm]).mean()),
            by_seed=mean_dice(dice[arm]).tolist(),
            baseline=baseline,
            gain=paired_gain(dice[arm], dice[baseline]) if baseline else None,
        )
    some = next(iter(dice.values()))[0]
    return GroupFigures(len(some), dict(zip(SCORED_REGIONS, np.isnan(some).sum(0).tolist(), strict=True)), arms)


def _markdown(results: dict[str, GroupFigures], facts: Facts) -> str:
    training, mixing = facts.training, facts.mixing
    lines = [
        "# Segmentation\n",
        f"Each arm trains a 3D U-Net of width {training.width} for {training.steps} steps of {training.batch_size} "
        "patches, with conventional augmentation. Scores are in percent, and averaged over seeds. A gain is in mean "
        "Dice, with its 95% paired bootstrap interval over patients and seeds.\n",
        *[
            f"- The synthetic cases lie in {facts.hosts} healthy heads. They fill the first {mixing.pretraining:.0%} "
            f"of the steps, and then {mixing.synthetic_share:.0%} of the patches where an arm has patients."
        ]
        * (facts.hosts > 0),
        *(
            f"- The {name} generator learned from {seen.with_images} patients' images."
            for name, seen in facts.generators.items()
        ),
        "\n![Mean Dice against labeled patients](patients.png)\n\n![Gains](gains.png)\n",
    ]
    for name, result in results.items():
        lacking = ", ".join(f"{region} {count}" for region, count in result.lacking.items())
        lines += [
            f"## {as_text(name)}\n",
            f"{result.patients} patients. Skipped as absent from the reference: {lacking}.\n",
        ]
        lines += [*table(_columns(result.arms, facts)), ""]
    return "\n".join(lines)


def _columns(arms: dict[str, ArmFigures], facts: Facts) -> dict[str, dict[str, str]]:
    def listed(values: Iterable[float]) -> str:
        return ", ".join(f"{value:.1f}" for value in values)

    columns = {"Real and added cases": {arm: f"{facts.patients[arm]} + {facts.added[arm]}" for arm in arms}}
    for metric in METRICS:
        title = f"{metric[0].upper()}{metric[1:]}: {', '.join(SCORED_REGIONS)}"
        columns[title] = {arm: listed(figures.scores[metric].values()) for arm, figures in arms.items()}
    columns["Mean Dice"] = {arm: listed([figures.mean_dice]) for arm, figures in arms.items()}
    columns["By seed"] = {arm: listed(figures.by_seed) for arm, figures in arms.items()}
    columns["Gain"] = {
        arm: "{:+.1f} ({:+.1f} to {:+.1f})".format(*figures.gain) + f" over {figures.baseline}"
        for arm, figures in arms.items()
        if figures.gain
    }
    return columns


def _gains(results: dict[str, GroupFigures]) -> Figure:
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


def _against_patients(result: GroupFigures, facts: Facts) -> Figure:
    figure = Figure((5.6, 3.5), layout="constrained")
    axes = figure.subplots()
    arms = sorted((arm for arm in result.arms if ARMS[arm].repeated), key=lambda arm: facts.patients[arm])
    for in_hosts, label, color in ((True, "With synthetic cases", "tab:red"), (False, "Patients alone", "tab:blue")):
        line = {arm: result.arms[arm] for arm in arms if ARMS[arm].in_hosts == in_hosts}
        counts = [facts.patients[arm] for arm in line]
        axes.plot(counts, [each.mean_dice for each in line.values()], "o-", color=color, label=label)
        for count, each in zip(counts, line.values(), strict=True):
            axes.plot([count] * len(each.by_seed), each.by_seed, "_", color=color, alpha=0.6)
    axes.set_xticks(sorted({facts.patients[arm] for arm in arms}))
    axes.set_xlabel("Labeled patients (dashes: single seeds)")
    axes.set_ylabel(f"Mean Dice in {result.patients} other patients, %")
    axes.grid(axis="y", alpha=0.3)
    axes.legend(loc="lower right")
    return figure
