"""The commands that read a folder of scans. Heavy imports wait until the arguments have been checked."""

import argparse
import sys
from dataclasses import fields

from ..domain.cohort import Cohort, cohort_options
from ..domain.contrasts import CONTRAST_TITLES
from ..domain.errors import TumorSynthError

_ROLE_TITLES = CONTRAST_TITLES | {"labels": "tumor labels", "brain_mask": "brain mask"}


def scans(args: argparse.Namespace) -> None:
    from ..cohorts.discovery import survey

    found, lines, stopped = survey(args.scans, args.tumor_labels, args.exclude), [], 0
    for scan in found.scans:
        lines.append(f"{scan.name}  (patient {scan.patient})" + "  no images, so no host" * (not scan.contrasts))
        for role, title in _ROLE_TITLES.items():
            scheme = args.label_scheme or scan.scheme if role == "labels" else None
            for path in scan.paths.get(role, []):
                lines.append(f"  {title + ':':14}{path.relative_to(found.root)}" + (f"  ({scheme})" if scheme else ""))
        try:
            scan.check(args.label_scheme)
        except TumorSynthError as error:
            stopped += 1
            lines.append(f"  {'stopped:':14}{error}")
    lines += ["Left out:"] * bool(found.left_out)
    lines += [f"  {path.relative_to(found.root)}: {reason}" for path, reason in found.left_out.items()]
    patients = len({scan.patient for scan in found.scans})
    lines.append(
        f"Scans: {len(found.scans)}. Patients: {patients}. Stopped: {stopped}. Left out: {len(found.left_out)}."
    )
    print("\n".join(lines).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    found.required()


def batch(args: argparse.Namespace) -> None:
    Cohort(**cohort_options(args))
    from tqdm import tqdm

    from .. import Synthesizer
    from ..batch import Batch
    from ..cohorts.batch_record import BatchSettings

    names = ["count", "tumors", "real", "tumor_labels", "exclude", *(field.name for field in fields(BatchSettings))]
    synthesizer = Synthesizer(args.model, args.device)
    batch = Batch(args.scans, args.out, synthesizer=synthesizer, **{name: getattr(args, name) for name in names})
    if count := len(batch.left_out):
        print(f"Left out {count} {'file' if count == 1 else 'files'}; `tumorsynth scans` says which and why.")
    failed, reported = 0, set()
    with tqdm(total=len(batch), initial=len(batch) - len(batch.pending()), unit="case", disable=None) as bar:
        for outcome in batch.run(workers=args.workers, scheduler=args.scheduler):
            bar.update()
            if outcome.error is not None:
                failed += 1
                if (line := f"{outcome.host}: {outcome.error}") not in reported:
                    reported.add(line)
                    bar.write(line, file=sys.stderr)
    if failed:
        raise TumorSynthError(f"{failed} of {len(batch)} cases failed, for the reasons above; the rest are written.")
    print(f"Wrote {len(batch)} cases to {args.out}.")
    if batch.key is not None:
        print(f"The hosts' names are in {batch.key.path.name}, beside it; keep that to yourself.")


def score(args: argparse.Namespace) -> None:
    from ..score import score

    scores = score(args.cases, args.predictions, args.out, label_scheme=args.label_scheme)
    print(f"{scores.headline()} Wrote {args.out / 'report.html'}.")
