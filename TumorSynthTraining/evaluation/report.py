"""Reduces the gathered measures to figures, and sets them as a Markdown report."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from TumorSynthLib.domain.contrasts import CONTRASTS

from .appearance import PERIODS, classifier_auc
from .figures import Figures, Gathered, Sample, Table
from .markdown import as_text, table
from .shapes import REAL_QUARTILES

_ZONES = ("edema", "enhancing", "necrosis", "outline")


def summary(model: str, gathered: Gathered) -> Figures:
    real, synthetic = gathered.real, gathered.synthetic
    samples = {"synthetic": synthetic, "baseline": gathered.baseline, "real": real}
    backs, fronts = zip(*(np.array_split(rows, 2) for rows in real.features), strict=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN")  # A region that no patient has stays NaN.
        return Figures(
            model=model,
            patients=len(real.shapes),
            random_tumors=len(synthetic.shapes),
            skipped=gathered.skipped,
            shape={kind: _shape(sample) for kind, sample in samples.items()},
            copying={kind: _copying(sample.nearest) for kind, sample in samples.items() if sample.nearest},
            texture=_texture(np.array(real.texture), np.array(synthetic.texture)),
            periodicity=_periodicity(real.periodicity, synthetic.periodicity),
            classifier={
                "synthetic against real": classifier_auc(real.features, synthetic.features),
                "real against real": classifier_auc(list(backs), list(fronts)),
            },
            estimated_contrasts=_estimation(*np.mean(gathered.estimation_errors, 0).tolist()),
        )


def _shape(sample: Sample) -> dict[str, float]:
    column = {name: float(np.nanmedian([each[name] for each in sample.shapes])) for name in REAL_QUARTILES}
    column["connected share, worst"] = min(sample.connected)
    if overlaps := sample.dice_of_two_seeds:
        column |= {"Dice of two seeds, median": float(np.median(overlaps)), "Dice of two seeds, worst": max(overlaps)}
    return column


def _copying(nearest: list[np.ndarray]) -> dict[str, float]:
    names = ("Dice, median", "correlation, median", "Dice, highest", "correlation, highest")
    return dict(zip(names, [*np.median(nearest, 0).tolist(), *np.max(nearest, 0).tolist()], strict=True))


def _texture(real: np.ndarray, synthetic: np.ndarray) -> Table:
    ratio = np.nanmedian(synthetic[:, :, 0] / real[:, :, 0], axis=0)
    floor = np.exp(np.nanmedian(np.abs(np.log(real[:, :, 1] / real[:, :, 2])), axis=(0, 2)))
    columns = dict(zip(CONTRASTS, ratio.T, strict=True)) | {"real half to half": floor}
    return {name: dict(zip(_ZONES, column.tolist(), strict=True)) for name, column in columns.items()}


def _periodicity(real: list[np.ndarray], synthetic: list[np.ndarray]) -> Table:
    waves = {
        "synthetic, median": np.median(synthetic, 0),
        "real, median": np.median(real, 0),
        "real, 75th percentile": np.percentile(real, 75, 0),
    }
    return {k: {f"{p} voxels": float(x) for p, x in zip(PERIODS, v, strict=True)} for k, v in waves.items()}


def _estimation(network: list[float], lookup: list[float]) -> Table:
    return {
        name: {"network": ours, "lookup": theirs, "lower by %": 100 - 100 * ours / theirs}
        for name, ours, theirs in zip(CONTRASTS, network, lookup, strict=True)
        if name != "t1"
    }


def markdown(figures: Figures, pictures: Sequence[str]) -> str:
    quartiles = {name: f"{low:.2f} to {high:.2f}" for name, (low, high) in REAL_QUARTILES.items()}
    sections: dict[str, Mapping[str, Mapping[str, object]] | None] = {
        "Shape: medians, where the baseline is smooth noise": {**figures.shape, "BraTS quartiles": quartiles},
        "Anatomy, on the atlas": figures.anatomy,
        "Mass effect, on the atlas": {"synthetic": figures.mass_effect} if figures.mass_effect else None,
        "Texture: high-pass SD, synthetic over real": figures.texture,
        "Periodic patterns, in SDs of the texture": figures.periodicity,
        "Texture classifier": {"AUC": figures.classifier},
        "Likeness to the nearest training tumor": figures.copying,
        "Contrasts estimated from T1: mean absolute error": figures.estimated_contrasts,
    }
    if fid := figures.fid:
        title = f"FID of {fid.slices} slices from {fid.training_slices} of the training patients'"
        sections[title] = {as_text(name): row for name, row in fid.distances.items()}
    lines = [
        "# Realism\n",
        f"Model `{figures.model[:12]}`: {figures.patients} patients, {figures.random_tumors} random tumors.\n",
    ]
    for title, columns in sections.items():
        lines += [f"## {title}\n", *table(columns), ""] if columns else []
    if figures.skipped:
        lines += [
            "## Left out\n",
            *("- " + as_text(line) for line in figures.skipped),
            "",
        ]
    return "\n".join([*lines, "## Pictures\n", *(f"![{name}]({name})\n" for name in pictures)])
