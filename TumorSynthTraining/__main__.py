"""python -m TumorSynthTraining prepare | train | export | evaluate"""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from TumorSynthLib.arguments import Parser, add_model_options, at_least, run_command
from TumorSynthLib.catalog import NETWORKS
from TumorSynthLib.errors import TumorSynthError
from TumorSynthLib.labels import SCHEMES


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m TumorSynthTraining", description="Trains and evaluates TumorSynth's networks.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    prepare = commands.add_parser("prepare", help="read labeled scans into a cache, split by patient")
    prepare.add_argument("sources", nargs="+", type=Path, metavar="DATA_DIR")
    prepare.add_argument("--out", required=True, type=Path, metavar="CACHE")
    prepare.add_argument("--val", type=Path, metavar="DIR", help="the validation patients")
    prepare.add_argument("--val-share", type=float, default=0.1, help="without --val (default 0.1)")
    prepare.add_argument("--label-scheme", choices=SCHEMES, help="default: as the file names tell")
    prepare.set_defaults(run=_prepare)

    train = commands.add_parser("train", help="train the networks; the same command resumes")
    train.add_argument("cache", type=Path, metavar="CACHE")
    train.add_argument("--out", required=True, type=Path, metavar="RUN")
    train.add_argument("--method", choices=["volumetric"], default="volumetric")
    train.add_argument("--network", choices=NETWORKS, help="train only this one")
    train.add_argument("--minutes", type=at_least(0.0), default=120, help="for the whole run (default 120)")
    train.add_argument("--steps", type=at_least(1), help="stop each network after this many steps")
    train.add_argument("--width", type=at_least(2), default=16, help="channels of the first layers (default 16)")
    train.add_argument("--batch-size", type=at_least(1), help="for each process (default: sized for a CPU)")
    train.add_argument("--validate-every", type=at_least(1), default=250, metavar="STEPS")
    train.add_argument("--workers", type=at_least(0), help="data processes (default 0 on a CPU, 8 with CUDA)")
    train.add_argument("--seed", type=at_least(0), default=0)
    train.add_argument("--device", help="cpu or cuda (default: CUDA when present)")
    train.set_defaults(run=_train)

    export = commands.add_parser("export", help="write a run's best networks as a model file")
    export.add_argument("run_folder", type=Path, metavar="RUN")
    export.add_argument("--cache", required=True, type=Path, help="the cache that the run trained on")
    export.add_argument("--out", required=True, type=Path, metavar="FILE.tsmodel")
    export.add_argument("--last", nargs="+", default=[], choices=NETWORKS, help="take these from last.ckpt instead")
    export.add_argument("--overwrite", action="store_true")
    export.set_defaults(run=_export)

    evaluate = commands.add_parser("evaluate", help="measure a model").add_subparsers(required=True, metavar="WHAT")
    realism = evaluate.add_parser("realism", help="shape, anatomy, texture and mass effect against real tumors")
    realism.add_argument("patients", nargs="+", type=Path, metavar="DATA_DIR", help="patients that training never saw")
    realism.add_argument("--cache", required=True, type=Path, help="the training cache, for the check against copying")
    realism.add_argument("--atlas", type=Path, metavar="DIR", help="a healthy t1.nii.gz with its tissues.nii.gz")
    realism.add_argument("--tumors", type=at_least(2), default=40, help="how many random tumors (default 40)")
    realism.add_argument("--label-scheme", choices=SCHEMES)
    realism.add_argument("--out", required=True, type=Path, metavar="DIR")
    add_model_options(realism)
    realism.set_defaults(run=_realism)
    return run_command(parser, argv)


def _prepare(args: argparse.Namespace) -> None:
    from .data.prepare import prepare

    failures = prepare(args.sources, args.out, val=args.val, val_share=args.val_share, label_scheme=args.label_scheme)
    if failures:
        print(*failures, sep="\n", file=sys.stderr)
        raise TumorSynthError(f"{len(failures)} cases were left out, for the reasons above; the others are prepared.")


def _train(args: argparse.Namespace) -> None:
    import torch

    from TumorSynthLib.devices import choose_device

    from .loop import Schedule, train
    from .methods import METHODS

    device = choose_device(args.device)
    if "WORLD_SIZE" in os.environ:  # Started by torchrun.
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        torch.distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    workers = args.workers if args.workers is not None else min(8, os.cpu_count() or 1) * (device.type == "cuda")
    shares = {task: share for task, share in METHODS[args.method].items() if args.network in (None, task.name)}
    for task, share in shares.items():
        torch.manual_seed(args.seed)
        minutes = args.minutes * share / sum(shares.values())
        schedule = Schedule(minutes, args.steps, args.validate_every, args.batch_size, workers, args.seed)
        train(task(device, args.width), args.cache, args.out / task.name, schedule)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def _export(args: argparse.Namespace) -> None:
    from .export import export

    export(args.run_folder, args.cache, args.out, last=args.last, overwrite=args.overwrite)


def _realism(args: argparse.Namespace) -> None:
    from TumorSynthLib import Synthesizer

    from .evaluation.realism import evaluate_realism

    synthesizer = Synthesizer(args.model, args.device)
    evaluate_realism(synthesizer, args.patients, args.cache, args.out, args.atlas, args.tumors, args.label_scheme)
    print(f"Wrote {args.out / 'report.md'}")


if __name__ == "__main__":
    sys.exit(main())
