"""The `tumorsynth` command. Heavy imports wait until the arguments have been checked."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..domain.contrasts import CONTRAST_TITLES, CONTRASTS
from ..domain.errors import TumorSynthError
from ..domain.labels import DEFAULT_SCHEME, SCHEMES
from ..domain.tumor import MAX_MASS_EFFECT, MAX_PROMINENCE, Tumor, checked_factor
from ..domain.versions import __version__
from ..files.atomic import atomic, check_unused
from ..files.records import read_record
from ..files.result_folder import check_output
from ..files.tumor_record import TumorRecord
from ..models.catalog import DEFAULT_MODEL, shipped_model_with
from .arguments import Parser, add_model_options, at_least, run_command

if TYPE_CHECKING:
    from .. import Scan, Synthesizer


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="tumorsynth", description="Adds synthetic gliomas to healthy brain MRI. Research use only.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("--out", required=True, type=Path, metavar="DIR")
        add_model_options(sub)
        return sub

    demo = command("demo", "add a tumor to a sample scan")
    demo.add_argument("--overwrite", action="store_true", help="replace an earlier result in DIR")
    demo.set_defaults(run=_demo)

    add = command("add", "add a tumor to a scan; without --center, --labels or --repeat, a random one")
    _add_scan_options(add)
    add.add_argument("--labels", type=Path, metavar="FILE", help="paint this label map, instead of circles")
    add.add_argument("--one-slice", action="store_true", help="with --model paper: only the slice of the center")
    add.add_argument("--repeat", type=Path, metavar="TUMOR_JSON", help="use the settings of an earlier result")
    add.add_argument("--overwrite", action="store_true", help="replace an earlier result in DIR")
    add.set_defaults(run=_add)

    grow = command("grow", "write one tumor at rising sizes")
    _add_scan_options(grow)
    grow.add_argument("--steps", type=at_least(2), default=5, help="default: %(default)s")
    grow.set_defaults(run=_grow)

    batch = command("batch", "write a labeled data set from a folder of scans; the same command resumes")
    batch.add_argument("scans", type=Path, metavar="SCANS_DIR")
    amount = batch.add_mutually_exclusive_group(required=True)
    amount.add_argument("--count", type=at_least(1), help="this many cases with random tumors")
    amount.add_argument("--tumors", type=Path, metavar="CSV", help="the cases that this table lists")
    batch.add_argument("--layout", choices=["brats", "nnunet"], default="brats")
    batch.add_argument("--workers", type=at_least(1), help="cases at a time (default: one per core, at most 8)")
    batch.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    _add_shared_options(batch)
    batch.set_defaults(run=_batch)
    return run_command(parser, argv)


def _add_scan_options(parser: argparse.ArgumentParser) -> None:
    for contrast, title in CONTRAST_TITLES.items():
        parser.add_argument(f"--{contrast}", type=Path, metavar="FILE", help=f"the {title}: a file or a DICOM folder")
    parser.add_argument("--brain-mask", type=Path, metavar="FILE", help="default: the brain is found")
    parser.add_argument("--host-labels", type=Path, metavar="FILE", help="a tumor that the scan already has")
    parser.add_argument("--center", nargs=3, type=float, metavar=("R", "A", "S"), help="in millimeters")
    parser.add_argument("--radii", nargs=3, type=float, metavar=("OUTER", "CORE", "NECROSIS"), help="in millimeters")
    parser.add_argument("--prominence", type=float, help="how strongly it stands out, 0 to 3 (default: 1, or random)")
    parser.add_argument("--save-displacement", action="store_true", help="also write displacement.nii.gz")
    _add_shared_options(parser)


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=at_least(0), default=0, help="default: %(default)s")
    parser.add_argument("--mass-effect", type=float, default=1.0, metavar="X", help="0 (none) to 2 (default 1)")
    parser.add_argument("--fill-missing", action="store_true", help="estimate the contrasts that a scan lacks")
    parser.add_argument("--label-scheme", choices=SCHEMES, help="of the label maps that are read")
    parser.add_argument("--out-label-scheme", choices=SCHEMES, default=DEFAULT_SCHEME, help="default: %(default)s")


def _demo(args: argparse.Namespace) -> None:
    from ..demo import DEMO_TUMOR, demo_scan_path

    check_output(args.out, overwrite=args.overwrite)
    from .. import Scan, Synthesizer

    synthesizer = Synthesizer(args.model, args.device)
    scan = synthesizer.fill_missing(Scan.load(t1=demo_scan_path()))
    synthesizer.add(scan, DEMO_TUMOR).save(args.out, overwrite=args.overwrite)
    print(f"Wrote {args.out}. Open {args.out / 'preview.png'} to see the tumor.")


def _add(args: argparse.Namespace) -> None:
    tumors = _circles(args)
    if tumors and (args.labels or args.repeat):
        raise TumorSynthError("--center and --radii cannot be combined with --labels or --repeat.")
    if args.labels and args.one_slice:
        raise TumorSynthError("--one-slice cannot be combined with --labels; give a label map of one slice.")
    earlier = args.repeat and _repeated(args)
    if earlier:
        tumors = list(earlier.tumors or ())
    inputs = [path for name in (*CONTRASTS, "brain_mask", "host_labels", "labels") if (path := getattr(args, name))]
    check_output(args.out, overwrite=args.overwrite, inputs=inputs)
    synthesizer, scan = _open(args, earlier)
    if args.labels:
        style = {"seed": args.seed, "prominence": _prominence(args), "label_scheme": args.label_scheme}
        result = synthesizer.paint(scan, args.labels, mass_effect=args.mass_effect, **style)
    else:
        tumors = tumors or _random(args, synthesizer, scan)
        result = synthesizer.add(scan, tumors, mass_effect=args.mass_effect, one_slice=args.one_slice)
    result.save(
        args.out,
        overwrite=args.overwrite,
        label_scheme=args.out_label_scheme,
        displacement=args.save_displacement,
    )
    print(f"Wrote {args.out}: {result.record.volumes_ml.whole:.1f} mL of tumor.")


def _repeated(args: argparse.Namespace) -> TumorRecord:
    """Reads the record that --repeat names, and puts its settings in place of those given."""
    record = read_record(args.repeat, TumorRecord)
    if record.growth:
        raise TumorSynthError(f"{args.repeat} is a step of a growth series; repeat it with `tumorsynth grow`.")
    if record.augmented:
        raise TumorSynthError(f"{args.repeat} is of an augmented case; repeat it with the training package's augment.")
    if bool(record.tumors) == bool(args.labels):
        raise TumorSynthError("With --repeat, give --labels if the earlier result was painted from them, else not.")
    if record.label_map:
        args.seed, args.prominence = record.label_map.seed, record.label_map.prominence
    args.mass_effect, args.one_slice = record.mass_effect, bool(record.one_slice)
    args.fill_missing, args.out_label_scheme = bool(record.estimated_contrasts), record.label_scheme
    if args.model == DEFAULT_MODEL:
        args.model = shipped_model_with(record.model.sha256) or DEFAULT_MODEL
    return record


def _grow(args: argparse.Namespace) -> None:
    tumors = _circles(args)
    check_unused(args.out)
    synthesizer, scan = _open(args)
    tumor = (tumors or _random(args, synthesizer, scan))[0]
    with atomic(args.out.resolve()) as staged:
        for step, result in enumerate(synthesizer.grow(scan, tumor, steps=args.steps, mass_effect=args.mass_effect)):
            folder = staged / f"step-{step + 1:02d}"
            result.save(folder, label_scheme=args.out_label_scheme, displacement=args.save_displacement)
    print(f"Wrote {args.steps} steps to {args.out}.")


def _batch(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from .. import Synthesizer
    from ..batch import Batch
    from ..cohorts.batch_record import BatchSettings

    options = ["count", "tumors", *(field.name for field in fields(BatchSettings))]
    synthesizer = Synthesizer(args.model, args.device)
    batch = Batch(args.scans, args.out, synthesizer=synthesizer, **{name: getattr(args, name) for name in options})
    failed, reported = 0, set()
    with tqdm(total=batch.count, initial=batch.count - len(batch.pending()), unit="case", disable=None) as bar:
        for outcome in batch.run(workers=args.workers, scheduler=args.scheduler):
            bar.update()
            if outcome.error is not None:
                failed += 1
                if (line := f"{outcome.host}: {outcome.error}") not in reported:
                    reported.add(line)
                    bar.write(line, file=sys.stderr)
    if failed:
        raise TumorSynthError(f"{failed} of {batch.count} cases failed, for the reasons above; the rest are written.")
    print(f"Wrote {batch.count} cases to {args.out}.")


def _circles(args: argparse.Namespace) -> list[Tumor]:
    """The tumor that the options describe, if any. Whatever can be checked without the scan is checked here."""
    if not any(getattr(args, contrast) for contrast in CONTRASTS):
        raise TumorSynthError("Give at least one of --flair, --t1, --t1c and --t2.")
    if (args.center is None) != (args.radii is None):
        raise TumorSynthError("Give --center and --radii together, or neither for a random tumor.")
    checked_factor("mass effect", args.mass_effect, MAX_MASS_EFFECT)
    prominence = _prominence(args)
    return [Tumor(args.center, args.radii, args.seed, prominence)] if args.center else []


def _prominence(args: argparse.Namespace) -> float:
    return checked_factor("prominence", 1.0 if args.prominence is None else args.prominence, MAX_PROMINENCE)


def _random(args: argparse.Namespace, synthesizer: "Synthesizer", scan: "Scan") -> list[Tumor]:
    tumors = synthesizer.random_tumors(scan, args.seed)
    return tumors if args.prominence is None else [replace(tumor, prominence=args.prominence) for tumor in tumors]


def _open(args: argparse.Namespace, earlier: TumorRecord | None = None) -> tuple["Synthesizer", "Scan"]:
    from .. import Scan, Synthesizer

    synthesizer = Synthesizer(args.model, args.device)
    if earlier and earlier.model.sha256 != synthesizer.model.checksum:
        raise TumorSynthError(
            f"{args.repeat} was made with another model ({earlier.model.name!r}, in TumorSynth "
            f"{earlier.tumorsynth_version}); give that model's file with --model."
        )
    files = {name: getattr(args, name) for name in (*CONTRASTS, "brain_mask")}
    scan = Scan.load(**files, labels=args.host_labels, label_scheme=args.label_scheme, device=synthesizer.device)
    return synthesizer, synthesizer.fill_missing(scan) if args.fill_missing else scan
