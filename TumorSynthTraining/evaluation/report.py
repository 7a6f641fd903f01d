"""Reduces the gathered measures to figures, and sets them as a Markdown report."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from TumorSynthLib.domain.contrasts import CONTRASTS

from .appearance import PERIODS, classifier_auc
from .markdown import as_text, table
from .shapes import REAL_QUARTILES

_ZONES = ("edema", "enhancing", "necrosis", "outline")


def summary(gathered: dict[str, list[Any]]) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN")  # A region that no patient has stays NaN.
        return _shape_figures(gathered) | _appearance_figures(gathered)


def _shape_figures(gathered: dict[str, list[Any]]) -> dict[str, Any]:
    shape, copying = {}, {}
    for kind in ("synthetic", "baseline", "real"):
        shape[kind] = {
            name: float(np.nanmedian([m[name] for m in gathered[f"{kind} shapes"]])) for name in REAL_QUARTILES
        }
        shape[kind]["connected share, worst"] = min(gathered[f"{kind} connected"])
        if overlaps := gathered[f"{kind} dice"]:
            shape[kind] |= {
                "Dice of two seeds, median": float(np.median(overlaps)),
                "Dice of two seeds, worst": max(overlaps),
            }
        if nearest := gathered[f"{kind} nearest"]:
            names = ("Dice, median", "correlation, median", "Dice, highest", "correlation, highest")
            copying[kind] = dict(
                zip(names, [*np.median(nearest, 0).tolist(), *np.max(nearest, 0).tolist()], strict=True)
            )
    counts = {"patients": len(gathered["real shapes"]), "random tumors": len(gathered["synthetic shapes"])}
    return counts | {"skipped": gathered["skipped"], "shape": shape, "copying": copying}


def _appearance_figures(gathered: dict[str, list[Any]]) -> dict[str, Any]:
    real, synthetic = np.array(gathered["real texture"]), np.array(gathered["synthetic texture"])
    ratio = np.nanmedian(synthetic[:, :, 0] / real[:, :, 0], axis=0)
    floor = np.exp(np.nanmedian(np.abs(np.log(real[:, :, 1] / real[:, :, 2])), axis=(0, 2)))
    texture = {name: dict(zip(_ZONES, ratio[:, n].tolist(), strict=True)) for n, name in enumerate(CONTRASTS)}
    texture["real half to half"] = dict(zip(_ZONES, floor.tolist(), strict=True))
    waves = {
        "synthetic, median": np.median(gathered["synthetic periodicity"], 0),
        "real, median": np.median(gathered["real periodicity"], 0),
        "real, 75th percentile": np.percentile(gathered["real periodicity"], 75, 0),
    }
    features = gathered["real features"]
    backs, fronts = zip(*(np.array_split(rows, 2) for rows in features), strict=True)
    network, lookup = np.mean(gathered["fill"], 0)
    return {
        "texture": texture,
        "periodicity": {
            k: {f"{p} voxels": float(x) for p, x in zip(PERIODS, v, strict=True)} for k, v in waves.items()
        },
        "classifier": {
            "synthetic against real": classifier_auc(features, gathered["synthetic features"]),
            "real against real": classifier_auc(list(backs), list(fronts)),
        },
        "estimated contrasts": {
            name: {
                "network": float(network[n]),
                "lookup": float(lookup[n]),
                "lower by %": float(100 - 100 * network[n] / lookup[n]),
            }
            for n, name in enumerate(CONTRASTS)
            if name != "t1"
        },
    }


def markdown(figures: dict[str, Any], pictures: Sequence[str]) -> str:
    quartiles = {name: f"{low:.2f} to {high:.2f}" for name, (low, high) in REAL_QUARTILES.items()}
    sections = {
        "Shape: medians, where the baseline is smooth noise": figures["shape"] | {"BraTS quartiles": quartiles},
        "Anatomy, on the atlas": figures.get("anatomy"),
        "Mass effect, on the atlas": figures.get("mass effect") and {"synthetic": figures["mass effect"]},
        "Texture: high-pass SD, synthetic over real": figures["texture"],
        "Periodic patterns, in SDs of the texture": figures["periodicity"],
        "Texture classifier": {"AUC": figures["classifier"]},
        "Likeness to the nearest training tumor": figures["copying"],
        "Contrasts estimated from T1: mean absolute error": figures["estimated contrasts"],
    }
    if fid := figures.get("FID"):
        title = f"FID of {fid['slices']} slices from {fid['training slices']} of the training patients'"
        sections[title] = {as_text(name): row for name, row in fid["distances"].items()}
    lines = [
        "# Realism\n",
        f"Model `{figures['model'][:12]}`: {figures['patients']} patients, {figures['random tumors']} random tumors.\n",
    ]
    for title, columns in sections.items():
        lines += [f"## {title}\n", *table(columns), ""] if columns else []
    if figures["skipped"]:
        lines += [
            "## Left out\n",
            *("- " + as_text(line) for line in figures["skipped"]),
            "",
        ]
    return "\n".join([*lines, "## Pictures\n", *(f"![{name}]({name})\n" for name in pictures)])
