"""`evaluate realism`: gathers every measure, one patient at a time, and writes the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from TumorSynthLib import Scan, Synthesizer, Tumor, TumorSynthError, Volume
from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.compute.resampling import resample, resample_volume
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.domain.volume import bounding_box
from TumorSynthLib.files.atomic import atomic, check_unused
from TumorSynthLib.files.records import write_record
from TumorSynthLib.synthesis.preview import PLANES, gray_tile, plane_grid, sheet, tumor_center, with_labels

from ..data.cache import open_split
from . import appearance
from .anatomy import Atlas, Maker, anatomy_measures, mass_effect_measures
from .contrast_error import estimation_errors, fit_lookup
from .copying import Likeness, nearest_training_tumor
from .figures import Gathered
from .patients import Patient, check_unseen, normalized
from .report import markdown, summary
from .shapes import connected_share, dice, shape_measures, smooth_noise_labels

_PICTURES, _PICTURE_VOXELS = 6, 88


def evaluate_realism(
    synthesizer: Synthesizer,
    sources: Sequence[Path],
    cache: Path,
    out: Path,
    atlas_folder: Path | None,
    tumor_count: int,
    label_scheme: str | None,
    fid_models: Sequence[str] = (),
) -> None:
    check_unused(out)
    training = open_split(cache, "train")
    scans = [scan for source in sources for scan in find_scans(source) if scan.is_complete]
    check_unseen(scans, training)
    atlas = Atlas.load(atlas_folder) if atlas_folder else None
    comparison = None
    if fid_models:
        from .fid import Comparison  # It needs the fid extra.

        comparison = Comparison(fid_models, synthesizer.device)
    gathered = Gathered()
    lookup = fit_lookup(training)
    with atomic(out.resolve()) as staged:
        staged.mkdir()
        for index, files in enumerate(tqdm(scans, desc="patients", disable=None)):
            try:
                scan = files.load(label_scheme)
                gathered.estimation_errors.append(estimation_errors(synthesizer, scan, lookup))
                patient = Patient.one_sided(scan)
            except TumorSynthError as error:
                gathered.skipped.append(f"{files.name}: {error}")
                continue
            if patient is None:
                gathered.skipped.append(f"{files.name}: the tumor is two-sided.")
                continue
            _paint_real_labels(synthesizer, patient, index, gathered, staged)
            if comparison is not None:
                comparison.add(scan, patient, index)
            # What is left of the random tumors is spread over the patients still to come.
            for _ in range(-(-(tumor_count - len(gathered.synthetic.shapes)) // (len(scans) - index))):
                _add_random_tumor(synthesizer, patient.host, gathered, staged)
        if len(gathered.real.features) < 2:
            raise TumorSynthError("This needs two patients with four contrasts, labels and a one-sided tumor.")
        for sample in (gathered.real, gathered.synthetic):
            sample.nearest = list(nearest_training_tumor(sample.likeness, training))
        figures = summary(synthesizer.model.checksum, gathered)
        if comparison is not None:
            figures = replace(figures, fid=comparison.figures(training))
        if atlas is not None:
            anatomy = anatomy_measures(atlas, shape_makers(synthesizer))
            figures = replace(figures, anatomy=anatomy, mass_effect=mass_effect_measures(synthesizer, atlas.scan))
        write_record(staged / "figures.json", figures)
        pictures = sorted(path.name for path in staged.glob("*.png"))
        (staged / "report.md").write_text(markdown(figures, pictures), encoding="utf-8")


def shape_makers(synthesizer: Synthesizer) -> dict[str, Maker]:
    def synthetic(scan: Scan, tumor: Tumor) -> tuple[Volume, Volume]:
        result = synthesizer.add(scan, tumor)
        return result.labels, result.displacement()

    return {"synthetic": synthetic, "baseline": lambda scan, tumor: (smooth_noise_labels(scan, tumor), None)}


def _paint_real_labels(synthesizer: Synthesizer, patient: Patient, seed: int, gathered: Gathered, out: Path) -> None:
    host, whole_grid = patient.host, patient.labels.grid
    painted = synthesizer.paint(host, patient.labels, seed=seed, mass_effect=0).volumes
    grid = whole_grid.around(bounding_box(patient.labels.array), margin=8)
    labels = resample_volume(patient.labels, grid).numpy()
    brains = (
        resample(host.anatomy.brain, host.anatomy.grid, grid),
        resample_volume(patient.real["t1"], grid) != 0,
    )
    inner = ndimage.minimum_filter((brains[0] & brains[1]).numpy(), 7)
    zones, tumor = appearance.zones_of(labels, inner), (labels > 0) & inner
    centers = appearance.patch_centers(tumor, np.random.default_rng(seed))
    for sample, volumes in ((gathered.real, patient.real), (gathered.synthetic, painted)):
        images = normalized(volumes, host, grid)
        sample.texture.append(appearance.texture_sd(images, zones))
        if len(centers):
            sample.periodicity.append(appearance.periodicity(images, tumor))
            sample.features.append(appearance.patch_features(images, centers))
    gathered.real.shapes.append(shape_measures(patient.labels))
    gathered.real.connected.append(connected_share(patient.labels))
    gathered.real.likeness.append(Likeness.of(patient.real, patient.labels, host))
    if (number := len(gathered.real.shapes)) <= _PICTURES:
        _picture(
            {"real": patient.real, "synthetic": painted},
            patient.labels,
            host,
            out / f"real-labels-{number}.png",
        )


def _add_random_tumor(synthesizer: Synthesizer, host: Scan, gathered: Gathered, out: Path) -> None:
    number = len(gathered.synthetic.shapes) + 1
    tumor = synthesizer.random_tumors(host, number)[0]
    tumors = (tumor, replace(tumor, seed=tumor.seed + 1))
    result, other = (synthesizer.add(host, each) for each in tumors)
    baseline = [smooth_noise_labels(host, each) for each in tumors]
    for sample, (first, second) in ((gathered.synthetic, [result.labels, other.labels]), (gathered.baseline, baseline)):
        sample.shapes.append(shape_measures(first))
        sample.connected.append(connected_share(first))
        sample.dice_of_two_seeds.append(dice(first.array > 0, second.array > 0))
    gathered.synthetic.likeness.append(Likeness.of(result.volumes, result.labels, host))
    if number <= _PICTURES:
        _picture(
            {"host": host.volumes, "synthetic": result.volumes},
            result.labels,
            host,
            out / f"random-{number}.png",
        )


def _picture(sets: dict[str, dict[str, Volume]], labels: Volume, host: Scan, path: Path) -> None:
    """A row per plane, enlarged; each contrast of the two sets side by side."""
    columns, rows = [(contrast, name) for contrast in CONTRASTS for name in sets], []
    for axis in PLANES.values():
        grid = plane_grid(host.anatomy.grid, tumor_center(labels), axis, _PICTURE_VOXELS)
        tiles = [
            gray_tile(sets[name][contrast], grid, contrast, host.anatomy.scales[contrast]) for contrast, name in columns
        ]
        rows.append([*tiles, with_labels(tiles[3], labels, grid)])
    sheet(rows, [f"{contrast} {name}" for contrast, name in columns] + ["labels"], zoom=2).save(path)
