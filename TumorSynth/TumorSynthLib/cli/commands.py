"""The `tumorsynth` command's options."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..domain.contrasts import CONTRAST_TITLES
from ..domain.labels import DEFAULT_SCHEME, INPUT_SCHEMES, SCHEMES
from ..domain.regions import REGIONS, SPACES
from ..domain.tumor import KINDS
from ..domain.versions import __version__
from . import many_scans, one_scan
from .arguments import Parser, add_model_options, at_least, run_command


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
    demo.set_defaults(run=one_scan.demo)

    add = command("add", "add a tumor to a scan; without --center, --labels or --repeat, a random one")
    _add_scan_options(add)
    add.add_argument("--labels", type=Path, metavar="FILE", help="paint this label map, instead of circles")
    add.add_argument("--one-slice", action="store_true", help="with --model paper: only the slice of the center")
    add.add_argument("--repeat", type=Path, metavar="TUMOR_JSON", help="use the settings of an earlier result")
    add.add_argument("--overwrite", action="store_true", help="replace an earlier result in DIR")
    add.set_defaults(run=one_scan.add)

    grow = command("grow", "write one tumor at rising sizes")
    _add_scan_options(grow)
    grow.add_argument("--steps", type=at_least(2), default=5, help="default: %(default)s")
    grow.set_defaults(run=one_scan.grow)

    batch = command("batch", "write a labeled data set from a folder of scans; the same command resumes")
    _add_folder_options(batch)
    amount = batch.add_mutually_exclusive_group(required=True)
    amount.add_argument("--count", type=at_least(1), help="this many cases with random tumors")
    amount.add_argument("--tumors", type=Path, metavar="CSV", help="the cases that this table lists")
    batch.add_argument("--real", type=Path, metavar="PATIENTS", help="add these labeled patients as they are")
    batch.add_argument("--kind", nargs="+", choices=KINDS, help="one or more (default: mixed as in patients)")
    batch.add_argument("--region", nargs="+", choices=REGIONS, help="one or more (default: as in patients)")
    batch.add_argument("--prominence", nargs="+", type=float, metavar="X", help="a value or a range, within 0 to 3")
    batch.add_argument("--layout", choices=["brats", "nnunet"], help="default: brats, or that of an nnU-Net --real")
    batch.add_argument("--workers", type=at_least(1), help="cases at a time (default: one per core, at most 8)")
    batch.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    _add_shared_options(batch)
    batch.set_defaults(run=many_scans.batch, out_label_scheme=None)

    summary = "tell where a segmenter fails on a data set"
    score = commands.add_parser("score", help=summary, description=summary)
    score.add_argument("cases", type=Path, metavar="SET", help="a folder that batch wrote")
    score.add_argument(
        "predictions", type=Path, metavar="PREDICTIONS", help="a label map for each case, named after it"
    )
    score.add_argument("--out", required=True, type=Path, metavar="REPORT")
    score.add_argument("--label-scheme", choices=INPUT_SCHEMES, help="of the predictions (default: the set's)")
    score.set_defaults(run=many_scans.score)

    summary = "show the scans that are found in a folder, and what is left out and why"
    scans = commands.add_parser("scans", help=summary, description=summary)
    _add_folder_options(scans)
    scans.add_argument("--label-scheme", choices=SCHEMES, help="of the label maps")
    scans.set_defaults(run=many_scans.scans)
    return run_command(parser, argv)


def _add_folder_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scans", type=Path, metavar="SCANS_DIR")
    patterns: dict[str, Any] = {"action": "append", "default": [], "metavar": "PATTERN"}
    parser.add_argument("--tumor-labels", help="files that are a host's own tumor, like '*_roi.nii.gz'", **patterns)
    parser.add_argument("--exclude", help="files or folders to leave out; may be given again", **patterns)


def _add_scan_options(parser: argparse.ArgumentParser) -> None:
    for contrast, title in CONTRAST_TITLES.items():
        parser.add_argument(f"--{contrast}", type=Path, metavar="FILE", help=f"the {title}: a file or a DICOM folder")
    parser.add_argument("--brain-mask", type=Path, metavar="FILE", help="default: the brain is found")
    parser.add_argument("--host-labels", type=Path, metavar="FILE", help="a tumor that the scan already has")
    parser.add_argument("--center", nargs=3, type=float, metavar=("R", "A", "S"), help="in millimeters")
    parser.add_argument("--kind", choices=KINDS, help="default: the seed picks one that fits the radii")
    parser.add_argument("--region", choices=REGIONS, help="of a random tumor")
    parser.add_argument("--prominence", type=float, help="how strongly it stands out, 0 to 3 (default: 1, or random)")
    parser.add_argument("--save-displacement", action="store_true", help="also write displacement.nii.gz")
    _add_shared_options(parser)


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--radii", nargs=3, type=float, metavar=("OUTER", "CORE", "NECROSIS"), help="in millimeters")
    parser.add_argument("--volume", nargs=2, type=float, metavar=("MIN", "MAX"), help="of each random focus, in mL")
    parser.add_argument("--foci", type=at_least(1), metavar="N", help="of a random tumor")
    parser.add_argument("--space", choices=SPACES, default="native", help="brats: stripped, aligned, 240 x 240 x 155")
    parser.add_argument("--truth", action="store_true", help="also write the tumor-free twin, masks and displacement")
    parser.add_argument("--seed", type=at_least(0), default=0, help="default: %(default)s")
    parser.add_argument("--mass-effect", type=float, default=1.0, metavar="X", help="0 (none) to 2 (default 1)")
    parser.add_argument("--fill-missing", action="store_true", help="estimate the contrasts that a scan lacks")
    parser.add_argument("--label-scheme", choices=INPUT_SCHEMES, help="of the label maps that are read")
    parser.add_argument(
        "--out-label-scheme", choices=SCHEMES, default=DEFAULT_SCHEME, help=f"default: {DEFAULT_SCHEME}"
    )
