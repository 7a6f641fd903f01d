"""From shaped foci to a result: the host is pushed aside, and each focus is painted into it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce

import numpy as np
import torch

from ..compute.ranking import regrid_labels
from ..compute.resampling import resample
from ..compute.tensors import fetched, to_array
from ..domain.errors import TumorSynthError
from ..domain.labels import labels_of, nested_regions
from ..domain.volume import Volume
from ..methods.method import Focus, Method
from ..scans.scan import Scan
from .additions import Additions
from .compositing import Canvas
from .result import Making, Result


def render(
    method: Method, scan: Scan, foci: list[Focus], making: Making, region_at: Callable[[np.ndarray], str]
) -> Result:
    """region_at: see `Additions`."""
    recipe, displacement, placed_foci = making.recipe, making.displacement, []
    assert recipe is not None
    method.check(scan)
    for focus in foci:
        scan.check_covered(focus.labels)
    device, boxes = method.device, [method.box(scan, focus.labels.grid) for focus in foci]
    # Copying whole volumes frees the interpreter, so it goes on beside the work on the boxes.
    with ThreadPoolExecutor(len(scan.volumes)) as pool:
        copies = pool.map(Volume.copy, scan.volumes.values())
        swelling = method.swelling(scan, foci, recipe.mass_effect) if displacement else None
        canvas = Canvas(scan, [*boxes, *(each.grid for each in (swelling, displacement) if each)], device)
        if swelling is not None:
            canvas.add(swelling)
        if displacement is not None:
            canvas.push(displacement)
        labels = scan.labels_on_reference()
        view = labels.canonical()
        nested = [(fetched(nested_regions(focus.labels.array), device), focus.labels.grid) for focus in foci]
        for focus, grid in zip(foci, boxes, strict=True):
            placed = on_reference(scan, focus.labels)
            placed_foci.append(replace(focus, labels=placed))
            box = view.grid.box_covering(placed.grid)
            merged = labels_of(nested_regions(view.array[box].copy()) | nested_regions(placed.array))
            np.copyto(view.array[box], merged, where=placed.array > 0)
            # Where foci overlap, each is painted with the labels of all.
            regions = reduce(torch.maximum, (resample(*each, grid) for each in nested))
            host = canvas.normalized(grid)
            painting = method.painting(scan, host, regions, focus, displacement)
            canvas.paste(painting, host, grid, Volume(placed.array > 0, placed.affine))
        volumes = {contrast: canvas.onto(contrast, copy) for contrast, copy in zip(scan.volumes, copies, strict=True)}
    ran_on = replace(recipe, device=device.type, precision=str(method.dtype).removeprefix("torch."))
    closed = Volume(to_array(swelling.where), swelling.grid.affine) if swelling else None
    additions = Additions(placed_foci, closed, region_at)
    return Result(scan, volumes, labels, replace(making, recipe=ran_on, additions=additions))


def on_reference(scan: Scan, labels: Volume) -> Volume:
    """Labels on a box of the grid that the segmentation is written on."""
    reference = scan.reference.canonical().grid
    grid = reference.part(reference.box_covering(labels.grid))
    placed = regrid_labels(labels, grid, scan.changeable_on(grid))
    if not placed.any():
        raise TumorSynthError("The tumor is smaller than a voxel of this scan; make it larger.")
    return Volume(placed, grid.affine)
