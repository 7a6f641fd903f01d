"""CUDA against the CPU. `python Testing/benchmarks/speed.py --device cuda` runs these before it times anything."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from TumorSynthLib import Scan, Synthesizer, Tumor, Volume
from TumorSynthLib.compute.resampling import resample_volume

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

TUMOR = Tumor((-28, 0, 22), (30, 20, 13), seed=1)


def on_cpu(model="volumetric"):
    synthesizer = Synthesizer(model, "cpu")
    synthesizer.dtype = torch.float32
    return synthesizer


@pytest.fixture(scope="module")
def gpu():
    return Synthesizer(device="cuda")


@pytest.fixture(scope="module")
def scan(template_scan):
    return on_cpu().fill_missing(template_scan)


@pytest.fixture(scope="module")
def noisy(scan):
    """With a patient's noise. On a template the grain is nil, and so would be any error in painting it."""
    rng = np.random.default_rng(0)
    gains = {
        name: 1 + 0.04 * rng.standard_normal(volume.array.shape, np.float32) for name, volume in scan.volumes.items()
    }
    return Scan({name: Volume(volume.array * gains[name], volume.affine) for name, volume in scan.volumes.items()})


def difference(result, reference):
    """In the tumor and for the worst contrast, the norm of the difference over that of the reference."""
    inside = reference.labels.array > 0
    pairs = [
        [each.volumes[name].array[inside].astype(float) for each in (result, reference)] for name in result.volumes
    ]
    return max(np.linalg.norm(got - wanted) / np.linalg.norm(wanted) for got, wanted in pairs)


@contextmanager
def little_memory(gigabytes):
    gc.collect()
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + gigabytes * 1e9
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("model", ["volumetric", "paper"])
@pytest.mark.parametrize("radius", [10, 30])
def test_images_are_within_two_percent_of_the_cpus_in_float32(noisy, model, radius):
    cpu = on_cpu(model)
    labels = cpu.add(noisy, Tumor(TUMOR.center, (radius, 0.7 * radius, 0.4 * radius))).labels
    result, reference = (each.paint(noisy, labels, seed=2) for each in (Synthesizer(model, "cuda"), cpu))
    assert (result.record.device, result.record.precision) == ("cuda", "float16")
    print(f"{model}, {radius} mm: {difference(result, reference):.2%} from the CPU")
    assert difference(result, reference) < 0.02


def test_a_seed_gives_the_cpus_labels_and_leaves_the_background_exact(gpu, scan):
    result, reference = gpu.add(scan, TUMOR), on_cpu().add(scan, TUMOR)
    assert (result.labels.array != reference.labels.array).sum() < 0.001 * np.count_nonzero(reference.labels.array)
    outside = ~scan.brain_mask.array
    assert np.array_equal(result.volumes["t1"].array[outside], scan.volumes["t1"].array[outside])
    assert gpu.outline(scan, TUMOR).array.any()


def test_contrasts_on_other_grids_and_several_foci_match_the_cpu(gpu, scan):
    t1, turn = scan.volumes["t1"], np.eye(4)
    turn[1:3, 1:3] = [[np.cos(0.2), -np.sin(0.2)], [np.sin(0.2), np.cos(0.2)]]
    thick = Volume(np.zeros((200, 240, 50)), turn @ t1.grid.lattice(0, 1, (1, 1, 4)).affine)
    mixed = Scan({"t1": t1, "t2": Volume(resample_volume(scan.volumes["t2"], thick.grid).numpy(), thick.affine)})
    tumors = [TUMOR, Tumor((30, -20, 25), (10, 6, 3))]
    result, reference = (each.add(mixed, tumors).on_one_grid() for each in (gpu, on_cpu()))
    assert difference(result, reference) < 0.02


def test_estimated_contrasts_match_the_cpus(gpu, scan, template_scan):
    estimated, wanted = gpu.fill_missing(template_scan).volumes["t2"].array, scan.volumes["t2"].array
    assert np.linalg.norm(estimated - wanted) < 0.02 * np.linalg.norm(wanted)


def test_one_tumor_takes_under_two_gigabytes(gpu, scan):
    torch.cuda.reset_peak_memory_stats()
    gpu.add(scan, TUMOR)
    assert torch.cuda.max_memory_allocated() < 2e9


def test_threads_get_what_one_would(gpu, scan):
    tumors = [Tumor(TUMOR.center, (20, 13, 8), seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda tumor: gpu.add(scan, tumor), tumors))
    for tumor, result in zip(tumors, together, strict=True):
        assert difference(result, gpu.add(scan, tumor)) < 0.002


@pytest.mark.parametrize("gigabytes", [0.001, 0.15])
def test_without_gpu_memory_the_cpu_takes_over_and_says_so(gpu, scan, caplog, gigabytes):
    reference = gpu.add(scan, TUMOR)
    with little_memory(gigabytes):
        result = gpu.add(scan, TUMOR)
    assert result.record.device == "cpu"
    assert "ran out of memory" in caplog.text
    assert difference(result, reference) < 0.02
    assert gpu.add(scan, TUMOR).record.device == "cuda"
