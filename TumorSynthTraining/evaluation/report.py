"""Sets the figures of `evaluate realism` as a Markdown report."""

from collections.abc import Iterator, Mapping, Sequence

from .figures import Figures, HostFigures, SignFigures
from .markdown import as_text, table
from .measures.shapes import REAL_QUARTILES
from .measures.signs import Quartiles, lies_within
from .reading import KEY_NAME, SHEETS_NAME

Columns = Mapping[str, Mapping[str, object]]


def markdown(figures: Figures, pictures: Sequence[str]) -> str:
    lines = [
        "# Realism\n",
        f"Model `{figures.model[:12]}`, seed {figures.seed}: {figures.random_tumors} random tumors in the mirrored "
        f"hemispheres of {figures.patients} patients.\n",
    ]
    if figures.training_patients:
        lines.append(
            f"**For development only: {figures.training_patients} of the patients given are in the training data.** "
            "These figures do not say how the model does on others.\n"
        )
    for title, note, columns in _sections(figures):
        lines += [f"## {title}\n", *([note + "\n"] if note else []), *([*table(columns), ""] if columns else [])]
    if skipped := [*figures.skipped, *(line for hosts in figures.hosts.values() for line in hosts.skipped)]:
        lines += ["## Left out\n", *("- " + as_text(line) for line in skipped), ""]
    return "\n".join([*lines, "## Pictures\n", *(f"![{name}]({name})\n" for name in pictures)])


def _sections(figures: Figures) -> Iterator[tuple[str, str, Columns]]:
    yield (
        "Whole pictures",
        "A linear classifier against the real tumors, in patients that it has not seen; 0.5 is chance. Where both "
        "have the same labels, as in the last two rows, it finds far smaller differences.",
        {"AUC": figures.whole_pictures},
    )
    reading = figures.reading
    yield (
        "Blinded reading",
        f"`{SHEETS_NAME}/` shows {reading.cases} real and {reading.cases} synthetic tumors, the latter in "
        f"{reading.hosts} hosts. The own tumors of {reading.paired} of those hosts are among the real ones. Give "
        f"readers that folder alone, and score their answers with `evaluate reading {KEY_NAME} ANSWERS.csv ...`.",
        {},
    )
    yield (
        "Circles",
        "The centroid is the core's, and its limit a quarter of the core's radius or 2 mm. With no core it is the "
        "whole tumor's, and a third of the outer radius.",
        {"mirrored hemispheres": figures.circles} | {as_text(n): each.circles for n, each in figures.hosts.items()},
    )
    if patients := figures.training_signs:
        for name, hosts in figures.hosts.items():
            yield f"Signs in {as_text(name)}", "Medians, with the quartiles in brackets.", _signs(hosts, patients)
        counts = {as_text(name): hosts.impossible for name, hosts in figures.hosts.items()}
        yield (
            "Impossible things",
            "The tentorium and the midbrain are judged only in hosts that have MUSE regions.",
            counts | {"training patients": patients.impossible},
        )
    quartiles = {name: f"{low:.2f} to {high:.2f}" for name, (low, high) in REAL_QUARTILES.items()}
    yield "Shape", "Medians.", {**figures.shape, "BraTS quartiles": quartiles}
    if figures.anatomy and figures.mass_effect:
        yield "Anatomy and mass effect, on the atlas", "", {"synthetic": figures.anatomy | figures.mass_effect}
    yield "Periodic patterns", "In SDs of the texture.", figures.periodicity
    yield "Seam", "The median high-pass SD within 2 mm of the outline, over the host's noise.", figures.seam
    yield "Likeness to the nearest training tumor", "", figures.copying
    yield "Contrasts estimated from T1", "Mean absolute error, in some of the patients.", figures.estimated_contrasts
    if fid := figures.fid:
        title = f"FID of {fid.slices} slices from {fid.training_slices} of the training patients'"
        yield title, "", {as_text(name): row for name, row in fid.distances.items()}


def _signs(hosts: HostFigures, patients: SignFigures) -> Columns:
    def cells(signs: Mapping[str, Quartiles]) -> dict[str, str]:
        return {name: f"{each.median:.3g} ({each.low:.3g} to {each.high:.3g})" for name, each in signs.items()}

    pairs = [(name, ours, patients.signs[name]) for name, ours in hosts.signs.items() if name in patients.signs]
    return {
        "synthetic": cells(hosts.signs),
        "training patients": cells(patients.signs),
        "median within their quartiles": {name: "yes" if lies_within(name, a, b) else "**no**" for name, a, b in pairs},
        "interquartile range over theirs": {
            name: (a.high - a.low) / (b.high - b.low) for name, a, b in pairs if b.high > b.low
        },
    }
