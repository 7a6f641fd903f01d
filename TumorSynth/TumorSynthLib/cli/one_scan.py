"""The commands that put a tumor into one scan. Heavy imports wait until the arguments have been checked."""

import argparse
from typing import TYPE_CHECKING

from ..domain.cohort import Cohort, cohort_options
from ..domain.contrasts import CONTRASTS
from ..domain.errors import TumorSynthError
from ..domain.labels import OUTLINE
from ..domain.tumor import MAX_MASS_EFFECT, MAX_PROMINENCE, Tumor, checked_factor
from ..files.atomic import atomic, check_unused
from ..files.records import read_record
from ..files.result_folder import check_output, output_names, step_name
from ..files.tumor_record import TumorRecord
from ..models.catalog import DEFAULT_MODEL, shipped_model_with

if TYPE_CHECKING:
    from .. import Scan, Synthesizer

_OF_RANDOM_TUMORS = ("region", "volume", "foci")


def demo(args: argparse.Namespace) -> None:
    from ..demo import DEMO_TUMOR, demo_scan_path

    check_output(args.out, output_names(CONTRASTS, displacement=False), overwrite=args.overwrite)
    from .. import Scan, Synthesizer

    synthesizer = Synthesizer(args.model, args.device)
    scan = synthesizer.fill_missing(Scan.load(t1=demo_scan_path()))
    synthesizer.add(scan, DEMO_TUMOR).save(args.out, overwrite=args.overwrite)
    print(f"Wrote {args.out}. Open {args.out / 'preview.png'} to see the tumor.")


def add(args: argparse.Namespace) -> None:
    tumors = _circles(args)
    if (args.labels or args.repeat) and (option := _first_given(args, "center", "radii", *_OF_RANDOM_TUMORS)):
        raise TumorSynthError(f"--{option} cannot be combined with --labels or --repeat.")
    if args.labels and args.one_slice:
        raise TumorSynthError("--one-slice cannot be combined with --labels; give a label map of one slice.")
    earlier = args.repeat and _repeated(args)
    inputs = [path for name in (*CONTRASTS, "brain_mask", "host_labels", "labels") if (path := getattr(args, name))]
    contrasts = [name for name in CONTRASTS if args.fill_missing or getattr(args, name)]
    names = output_names(contrasts, args.save_displacement, args.truth, moved=args.space != "native")
    check_output(args.out, names, overwrite=args.overwrite, inputs=inputs)
    synthesizer, scan = _open(args, earlier)
    if args.labels:
        scheme = earlier.label_map.scheme if earlier and earlier.label_map else None
        style = {"seed": args.seed, "prominence": _prominence(args), "label_scheme": scheme or args.label_scheme}
        result = synthesizer.paint(scan, args.labels, mass_effect=args.mass_effect, kind=args.kind, **style)
    else:
        tumors = list(earlier.tumors or ()) if earlier else _placed(tumors, args, synthesizer, scan)
        result = synthesizer.add(scan, tumors, mass_effect=args.mass_effect, one_slice=args.one_slice)
    result.save(
        args.out,
        overwrite=args.overwrite,
        label_scheme=args.out_label_scheme,
        displacement=args.save_displacement,
        truth=args.truth,
    )
    print(f"Wrote {args.out}: {result.record.volumes_ml.whole:.1f} mL of tumor.")


def _repeated(args: argparse.Namespace) -> TumorRecord:
    """Reads the record that --repeat names, and puts its settings in place of those given."""
    record = read_record(args.repeat, TumorRecord)
    if record.growth:
        raise TumorSynthError(f"{args.repeat} is a step of a growth series; repeat it with `tumorsynth grow`.")
    if record.model is None:
        raise TumorSynthError(f"{args.repeat} is of a real patient, who got no tumor.")
    if record.augmented:
        raise TumorSynthError(f"{args.repeat} is of an augmented case; repeat it with the training package's augment.")
    if bool(record.tumors) == bool(args.labels):
        raise TumorSynthError("With --repeat, give --labels if the earlier result was painted from them, else not.")
    if record.host_label_scheme and not args.host_labels:
        raise TumorSynthError(f"{args.repeat} is of a scan with a tumor of its own; give its --host-labels again.")
    if record.label_map:
        args.seed, args.prominence, args.kind = (
            record.label_map.seed,
            record.label_map.prominence,
            record.label_map.kind,
        )
    args.mass_effect, args.one_slice = record.mass_effect, bool(record.one_slice)
    args.fill_missing, args.out_label_scheme = bool(record.estimated_contrasts), record.label_scheme
    args.space = "native" if record.to_host is None else "brats"
    if args.model == DEFAULT_MODEL:
        args.model = shipped_model_with(record.model.sha256) or DEFAULT_MODEL
    return record


def grow(args: argparse.Namespace) -> None:
    tumors = _circles(args)
    if (args.foci or 1) > 1:
        raise TumorSynthError("A growth series has one focus.")
    check_unused(args.out)
    synthesizer, scan = _open(args)
    tumor = _placed(tumors, args, synthesizer, scan)[0]
    with atomic(args.out.resolve()) as staged:
        for step, result in enumerate(synthesizer.grow(scan, tumor, steps=args.steps, mass_effect=args.mass_effect)):
            folder = staged / step_name(step + 1)
            result.save(
                folder, label_scheme=args.out_label_scheme, displacement=args.save_displacement, truth=args.truth
            )
    print(f"Wrote {args.steps} steps to {args.out}.")


def _circles(args: argparse.Namespace) -> list[Tumor]:
    """The tumor that the options describe, if any. Whatever can be checked without the scan is checked here."""
    if not any(getattr(args, contrast) for contrast in CONTRASTS):
        raise TumorSynthError("Give at least one of --flair, --t1, --t1c and --t2.")
    if args.center and not args.radii:
        raise TumorSynthError("--center needs --radii together with it; without a center, the place is random.")
    if args.center and (option := _first_given(args, *_OF_RANDOM_TUMORS)):
        raise TumorSynthError(f"--{option} is for a random tumor, so leave it or --center out.")
    checked_factor("mass effect", args.mass_effect, MAX_MASS_EFFECT)
    prominence = _prominence(args)
    Cohort(**cohort_options(args))
    return [Tumor(args.center, args.radii, args.seed, prominence, args.kind)] if args.center else []


def _first_given(args: argparse.Namespace, *options: str) -> str | None:
    return next((option for option in options if getattr(args, option)), None)


def _prominence(args: argparse.Namespace) -> float:
    return checked_factor("prominence", 1.0 if args.prominence is None else args.prominence, MAX_PROMINENCE)


def _placed(tumors: list[Tumor], args: argparse.Namespace, synthesizer: "Synthesizer", scan: "Scan") -> list[Tumor]:
    """The user's circles in the scan's space, or else random ones."""
    return [*map(scan.from_host, tumors)] or synthesizer.random_tumors(scan, args.seed, **cohort_options(args))


def _open(args: argparse.Namespace, earlier: TumorRecord | None = None) -> tuple["Synthesizer", "Scan"]:
    from .. import Scan, Synthesizer

    synthesizer = Synthesizer(args.model, args.device)
    if earlier and earlier.model and earlier.model.sha256 != synthesizer.model.checksum:
        raise TumorSynthError(
            f"{args.repeat} was made with another model ({earlier.model.name!r}, in TumorSynth "
            f"{earlier.tumorsynth_version}); give that model's file with --model."
        )
    files = {name: getattr(args, name) for name in (*CONTRASTS, "brain_mask")}
    # An outline is what gets painted. The host's own labels then go by their file, or the default scheme.
    named = None if args.label_scheme == OUTLINE and getattr(args, "labels", None) else args.label_scheme
    scheme = (earlier and earlier.host_label_scheme) or named
    scan = Scan.load(**files, labels=args.host_labels, label_scheme=scheme, device=synthesizer.device)
    scan = synthesizer.in_space(scan, args.space)
    seed = (earlier.estimate_seed or 0) if earlier else args.seed
    return synthesizer, synthesizer.fill_missing(scan, seed) if args.fill_missing else scan
