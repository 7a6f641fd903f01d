"""Times the commands as a user runs them, on heads with only a T1."""

import shutil
import statistics

from timing import row, timed_command

from TumorSynthLib.cohorts.discovery import survey

HEADS = 10


def time_heads(heads, cases, device, folder):
    """heads: a folder of scans, of which the first ten serve."""
    files = []
    for number, host in enumerate(survey(heads, (), ()).hosts()[:HEADS]):
        (own := folder / "heads" / f"head{number}").mkdir(parents=True)
        files.append(shutil.copy(host.paths["t1"][0], own))
    options = "--fill-missing", "--device", device, "--out"
    runs = [timed_command("add", "--t1", file, *options, folder / f"one{n}") for n, file in enumerate(files[:2])]
    took, memory = map(statistics.mean, zip(*runs, strict=True))
    row("`add --fill-missing`, whole process, on the first two heads", f"{took:.1f} s, {memory:.1f} GB")

    cohort = folder / "cohort"
    form = "--space", "brats", "--layout", "nnunet", "--count", cases
    took, memory = timed_command("batch", folder / "heads", *form, *options, cohort)
    name = f"`batch --fill-missing --space brats`, {cases} cases from {len(files)} heads"
    row(name, f"{took / cases:.2f} s a case, {memory:.1f} GB")
    took, memory = timed_command("score", cohort, cohort / "labelsTr", "--out", folder / "scores")
    row("`score` on that set, whole process", f"{took / cases:.2f} s a case, {memory:.1f} GB")
