"""python -m TumorSynthTraining prepare | train | export | atlas | augment | evaluate"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from TumorSynthLib.cli.arguments import Parser, add_model_options, at_least, positive, run_command
from TumorSynthLib.domain.errors import TumorSynthError
from TumorSynthLib.domain.labels import SCHEMES
from TumorSynthLib.models.catalog import DEFAULT_MODEL, METHODS, shipped_models

from .evaluation.segmentation.arms import ARMS, GENERATORS
from .presets import ABLATIONS, DEPARTURES, VGG_16

_TRAINABLE = [name for name in METHODS if not name.endswith("-0.3")]
_ALL_NETWORKS = [name for method in _TRAINABLE for name in METHODS[method].networks]


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m TumorSynthTraining", description="Trains and evaluates TumorSynth's networks.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    prepare = commands.add_parser("prepare", help="read labeled scans into a cache, split by patient")
    prepare.add_argument("sources", nargs="+", type=Path, metavar="DATA_DIR")
    prepare.add_argument("--out", required=True, type=Path, metavar="CACHE")
    prepare.add_argument("--val", type=Path, metavar="DIR", help="the validation patients")
    prepare.add_argument("--val-share", type=float, default=0.1, help="without --val (default 0.1)")
    prepare.add_argument("--train-share", type=at_least(0.0), default=1.0, help="keep only this share of the rest")
    prepare.add_argument("--label-scheme", choices=SCHEMES, help="default: as the file names tell")
    prepare.set_defaults(run=_prepare)

    train = commands.add_parser("train", help="train the networks; the same command resumes")
    train.add_argument("cache", type=Path, metavar="CACHE")
    train.add_argument("--out", required=True, type=Path, metavar="RUN")
    train.add_argument("--method", choices=_TRAINABLE, help="default: volumetric")
    train.add_argument("--from", dest="start", metavar="NAME_OR_FILE", help="go on from this model's weights")
    train.add_argument("--network", choices=_ALL_NETWORKS, help="train only this one")
    train.add_argument("--imitate", action="store_true", help="teach a new --network to answer like that of --from")
    train.add_argument("--minutes", type=positive, default=120, help="for the whole run (default 120)")
    train.add_argument("--steps", type=at_least(1), help="stop each network after this many steps")
    train.add_argument("--width", type=at_least(2), help="scales the channels (default: 16; 64, as published, for 2D)")
    train.add_argument("--without", nargs="+", choices=_parts(ABLATIONS), help="the papers' ablations")
    train.add_argument("--with", nargs="+", choices=_parts(DEPARTURES), dest="departures", help="departures from them")
    train.add_argument(
        "--crop", type=int, metavar="PIXELS", help="for 2D: learn from squares of this side (default 256)"
    )
    train.add_argument(
        "--slices", type=at_least(1), help="for 2D: learn from this many (default: 400 for masks, or all)"
    )
    train.add_argument("--content-weights", default=VGG_16, metavar="NAME_OR_FILE", help="default: %(default)s")
    train.add_argument("--batch-size", type=at_least(1), help="for each process (default: sized for a CPU)")
    train.add_argument(
        "--reuse",
        type=at_least(1),
        default=1,
        metavar="N",
        help="join each batch with N - 1 recent ones, for a fast GPU",
    )
    train.add_argument("--validate-every", type=at_least(1), default=250, metavar="STEPS")
    train.add_argument("--workers", type=at_least(0), help="data processes (default 1 on a CPU, 8 with CUDA)")
    train.add_argument("--seed", type=at_least(0), default=0)
    train.add_argument("--device", help="cpu or cuda (default: CUDA when present)")
    train.set_defaults(run=_train)

    export = commands.add_parser("export", help="write a run's best networks as a model file")
    export.add_argument("run_folder", type=Path, metavar="RUN")
    export.add_argument("--cache", required=True, type=Path, help="the cache that the run trained on")
    export.add_argument("--out", required=True, type=Path, metavar="FILE.tsmodel")
    export.add_argument("--last", nargs="+", default=[], choices=_ALL_NETWORKS, help="take these from last.ckpt")
    export.add_argument("--atlas", type=Path, metavar="FILE", help="from the command atlas (default: the shipped one)")
    export.add_argument("--allow-untrained", action="store_true", help="to try the commands; the model is of no use")
    export.add_argument("--overwrite", action="store_true")
    export.set_defaults(run=_export)

    atlas = commands.add_parser("atlas", help="average labeled healthy heads into a map of the brain's regions")
    atlas.add_argument("hosts", type=Path, metavar="HOSTS", help="folders with a t1.nii.gz and a ref_labels.nii.gz")
    atlas.add_argument("table", type=Path, metavar="MUSE.csv", help="MUSE's list of derived regions")
    atlas.add_argument("--out", required=True, type=Path, metavar="FILE")
    atlas.set_defaults(run=_atlas)

    augment = commands.add_parser("augment", help="make new labeled cases from old ones, with CB-GAN or pix2pix")
    augment.add_argument("source", type=Path, metavar="DATA_DIR")
    augment.add_argument("--model", required=True, metavar="NAME_OR_FILE", help="cbgan, or a model of your own")
    augment.add_argument("--count", required=True, type=at_least(1))
    augment.add_argument("--out", required=True, type=Path, metavar="DIR")
    augment.add_argument("--seed", type=at_least(0), default=0)
    augment.add_argument("--label-scheme", choices=SCHEMES, help="default: as the file names tell")
    augment.add_argument("--device", help="cpu or cuda (default: CUDA when present)")
    augment.set_defaults(run=_augment)

    evaluate = commands.add_parser("evaluate", help="measure a model").add_subparsers(required=True, metavar="WHAT")

    def against_patients(name: str, summary: str, model: str) -> argparse.ArgumentParser:
        sub = evaluate.add_parser(name, help=summary)
        sub.add_argument("patients", nargs="+", type=Path, metavar="DATA_DIR", help="patients that training never saw")
        sub.add_argument("--cache", required=True, type=Path, help="the training cache")
        sub.add_argument("--label-scheme", choices=SCHEMES)
        sub.add_argument("--out", required=True, type=Path, metavar="DIR")
        add_model_options(sub)
        sub.set_defaults(model=model)
        return sub

    slices = against_patients("slices", "the paper method's outlines and detail against real slices", "paper")
    slices.set_defaults(run=_slices)

    realism = against_patients("realism", "random tumors from circles against real tumors", DEFAULT_MODEL)
    realism.add_argument(
        "--tumors", type=at_least(2), default=40, help="in the patients' hemispheres (default 40; at least one each)"
    )
    realism.add_argument(
        "--reading-cases", type=at_least(1), default=18, metavar="N", help="real, and as many synthetic (default 18)"
    )
    realism.add_argument("--hosts", nargs="+", type=Path, default=[], metavar="DIR", help="healthy heads; a T1 will do")
    realism.add_argument("--host-tumors", type=at_least(1), default=100, metavar="N", help="in each DIR (default 100)")
    realism.add_argument("--atlas", type=Path, metavar="DIR", help="a healthy t1.nii.gz with its tissues.nii.gz")
    realism.add_argument("--fid", nargs="+", default=[], metavar="MODEL", help="also the FID of these, of any method")
    realism.add_argument("--allow-training-patients", action="store_true", help="for development; the report says so")
    realism.add_argument("--seed", type=at_least(0), default=0, help="chooses the tumors, and shuffles the sheets")
    realism.set_defaults(run=_realism)

    reading = evaluate.add_parser("reading", help="score readers' answers to the sheets that realism wrote")
    reading.add_argument("key", type=Path, metavar="KEY.csv")
    reading.add_argument("answers", nargs="+", type=Path, metavar="ANSWERS.csv", help="one for each reader")
    reading.set_defaults(run=_reading)

    segment = evaluate.add_parser("segmentation", help="train a U-Net with and without added data; resumes")
    segment.add_argument("tests", nargs="*", type=Path, metavar="TEST_DIR", help="without any, only val is scored")
    segment.add_argument("--cache", required=True, type=Path, help="the training and validation patients")
    segment.add_argument("--out", required=True, type=Path, metavar="DIR")
    segment.add_argument("--hosts", nargs="+", type=Path, default=[], metavar="DIR", help="healthy heads; a T1 will do")
    segment.add_argument("--cases", type=at_least(1), default=400, help="synthetic, in those heads (default 400)")
    segment.add_argument(
        "--arms", nargs="+", choices=ARMS, metavar="ARM", help=f"of {', '.join(ARMS)} (default: all that can run)"
    )
    segment.add_argument("--model", action="append", default=[], type=_named_model, metavar="GENERATOR=FILE")
    segment.add_argument("--steps", type=at_least(1), default=1500, help="for every arm (default %(default)s)")
    segment.add_argument(
        "--pretraining",
        type=_share,
        default=0.5,
        metavar="SHARE",
        help="of the steps: the first, on synthetic cases alone (default %(default)s)",
    )
    segment.add_argument(
        "--synthetic-share",
        type=_share,
        default=0.5,
        metavar="SHARE",
        help="of the patches after (default %(default)s)",
    )
    segment.add_argument("--width", type=at_least(2), default=16, help="of the U-Net (default 16)")
    segment.add_argument("--batch-size", type=at_least(2), default=3, help="patches (default 3)")
    segment.add_argument("--seeds", type=at_least(1), default=3, help="for the main arms (default 3)")
    segment.add_argument("--workers", type=at_least(1), default=1, help="runs at a time (default 1)")
    segment.add_argument("--label-scheme", choices=SCHEMES)
    segment.add_argument("--device", help="cpu or cuda (default: CUDA when present)")
    segment.set_defaults(run=_segmentation)
    try:
        return run_command(parser, argv)
    except ModuleNotFoundError as error:
        print(f"error: {error}; install TumorSynth's train extra.", file=sys.stderr)
        return 1


def _parts(switches: dict[str, tuple[str, ...]]) -> list[str]:
    return list(dict.fromkeys(part for parts in switches.values() for part in parts))


def _prepare(args: argparse.Namespace) -> None:
    from .data.prepare import prepare

    options = {name: getattr(args, name) for name in ("val", "val_share", "train_share", "label_scheme")}
    _report(prepare(args.sources, args.out, **options), "prepared")


def _report(failures: list[str], done: str) -> None:
    if failures:
        print(*dict.fromkeys(failures), sep="\n", file=sys.stderr)
        raise TumorSynthError(f"{len(failures)} cases were left out, for the reasons above; the others are {done}.")


def _train(args: argparse.Namespace) -> None:
    from .loop import Schedule
    from .runs import Choices, train_run

    choices = Choices(**{field.name: getattr(args, field.name) for field in fields(Choices)})
    schedule = Schedule(
        args.minutes, args.steps, args.validate_every, args.batch_size, args.workers, args.seed, args.reuse
    )
    train_run(args.cache, args.out, choices, schedule)


def _export(args: argparse.Namespace) -> None:
    from .export import export

    options = {name: getattr(args, name) for name in ("last", "atlas", "allow_untrained", "overwrite")}
    export(args.run_folder, args.cache, args.out, **options)


def _atlas(args: argparse.Namespace) -> None:
    from TumorSynthLib.files.atomic import atomic

    from .atlas import derive_atlas

    if args.out.exists():
        raise TumorSynthError(f"{args.out} exists; choose another name.")
    with atomic(args.out) as staged:
        staged.write_bytes(derive_atlas(args.hosts, args.table).to_bytes())


def _augment(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from .augment import Augmenter, augment

    cases = augment(Augmenter(args.model, args.device), args.source, args.out, args.count, args.seed, args.label_scheme)
    _report([error for error in tqdm(cases, total=args.count, unit="case", disable=None) if error], "written")
    print(f"Wrote {args.count} cases to {args.out}.")


def _realism(args: argparse.Namespace) -> None:
    from TumorSynthLib import Synthesizer

    from .evaluation.realism import Options, evaluate_realism

    options = Options(**{field.name: getattr(args, field.name) for field in fields(Options)})
    evaluate_realism(Synthesizer(args.model, args.device), args.patients, args.cache, args.out, options)
    print(f"Wrote {args.out / 'report.md'}")


def _reading(args: argparse.Namespace) -> None:
    from .evaluation.reading import score

    for reader, right in score(args.key, args.answers).items():
        share = right["all"].count / right["all"].of
        print(f"{reader}: {share:.0%} right ({', '.join(f'{name} {count}' for name, count in right.items())})")


def _slices(args: argparse.Namespace) -> None:
    from TumorSynthLib import Synthesizer

    from .evaluation.slices import evaluate_slices

    evaluate_slices(Synthesizer(args.model, args.device), args.patients, args.cache, args.out, args.label_scheme)
    print(f"Wrote {args.out / 'report.md'}")


def _named_model(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if name not in GENERATORS or not path:
        raise argparse.ArgumentTypeError(f"must be GENERATOR=FILE, with one of {', '.join(GENERATORS)}")
    return name, path


def _share(text: str) -> float:
    if not 0 <= (share := float(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 0, and below 1")
    return share


def _segmentation(args: argparse.Namespace) -> None:
    from TumorSynthLib.compute.devices import choose_device

    from .evaluation.segmentation.experiment import Design, Experiment
    from .evaluation.segmentation.records import Mixing, Training

    models = {name: name for name in shipped_models()} | dict(args.model)
    possible = [
        name for name, arm in ARMS.items() if arm.added in (None, "paste", *models) and (args.hosts or not arm.in_hosts)
    ]
    design = Design(
        arms=list(dict.fromkeys(args.arms or possible)),
        models=models,
        training=Training(args.steps, args.width, args.batch_size),
        mixing=Mixing(args.pretraining, args.synthetic_share),
        **{name: getattr(args, name) for name in ("tests", "hosts", "cases", "seeds", "label_scheme")},
    )
    Experiment(args.cache, args.out, design, str(choose_device(args.device))).run(args.workers)
    print(f"Wrote {args.out / 'report.md'}")


if __name__ == "__main__":
    sys.exit(main())
