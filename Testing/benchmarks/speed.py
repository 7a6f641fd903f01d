"""Times each interface beside the peers, and prints a Markdown table.

python Testing/benchmarks/speed.py [--device cuda] [--no-peers]
"""

import argparse
import copy
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import torch
from monai.data import MetaTensor
from peers import peers

from TumorSynthLib import Scan, Synthesizer, Tumor, Volume
from TumorSynthLib.canvas import Canvas
from TumorSynthLib.demo import demo_scan_path
from TumorSynthLib.files import write_volume
from TumorSynthLib.monai_transform import RandTumord
from TumorSynthLib.resampling import resample_volume
from TumorSynthLib.volume import RAS

CENTER = (-28, 0, 22)
BATCH_CASES = 40
COMMAND = [sys.executable, "-m", "TumorSynthLib"]


def seconds(work, repeats=7, warm=True):
    """The median over seeds 0, 1, 2 ..."""
    if warm:
        work(repeats)
    times = []
    for seed in range(repeats):
        start = time.perf_counter()
        work(seed)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def process(*words):
    subprocess.run([str(word) for word in words], check=True, capture_output=True)


def peak_gb(*words):
    """Of a command, measured by a small parent of its own: a child starts with its parent's peak."""
    code = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    code += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    kilobytes = subprocess.check_output([sys.executable, "-c", code, *map(str, words)])
    return int(kilobytes) / (1e9 if sys.platform == "darwin" else 1e6)


def row(name, value):
    print(f"| {name} | {value} |", flush=True)


def on_grid(volumes, grid):
    """As BraTS stores them: int16, the first axis fastest."""
    return {
        name: Volume(np.asfortranarray(resample_volume(volume, grid).round().numpy(), np.int16), grid.affine)
        for name, volume in volumes.items()
    }


def tumor(radius, seed):
    return Tumor(CENTER, (radius, 0.68 * radius, 0.44 * radius), seed)


def time_engine(synthesizer, volumes):
    row("Preparing a scan, once", f"{seconds(lambda _: Scan(volumes).anatomy.warm_up(), 3):.2f} s")
    scan = Scan(volumes)
    ours = seconds(lambda seed: synthesizer.add(scan, tumor(30, seed)))
    row(f"30 mm tumor, four contrasts, mass effect, {synthesizer.dtype}", f"{ours:.2f} s")
    plain = Synthesizer(device=str(synthesizer.device))
    plain.dtype = torch.float32
    row("The same in float32", f"{seconds(lambda seed: plain.add(scan, tumor(30, seed))):.2f} s")
    for radius in (10, 40):
        row(
            f"{radius} mm tumor",
            f"{seconds(lambda seed, r=radius: synthesizer.add(scan, tumor(r, seed))):.2f} s",
        )
    row(
        "Outline after a drag, 30 mm",
        f"{1000 * seconds(lambda seed: synthesizer.outline(scan, tumor(30, seed))):.0f} ms",
    )
    alone = Scan({"t1": volumes["t1"]})
    row("Estimating three contrasts", f"{seconds(lambda _: synthesizer.fill_missing(alone), 3):.2f} s")

    bare = seconds(lambda seed: synthesizer.add(scan, synthesizer.random_tumors(scan, seed)), 25)
    image = MetaTensor(np.stack([v.array for v in volumes.values()]).astype(np.float32), volumes["t1"].affine)
    transform = RandTumord("image", contrasts=list(volumes), device=str(synthesizer.device))
    torch.manual_seed(0)
    row(
        "Random tumor: bare, and as a MONAI transform",
        f"{bare:.2f} s, {seconds(lambda _: transform({'image': image}), 25):.2f} s",
    )
    return ours


def time_large_scan(synthesizer, volumes):
    large = on_grid({"t1": volumes["t1"]}, RAS.lattice((-128, -146, -110), 512, 0.5))
    row(
        "T1 of 512³ at 0.5 mm: preparing",
        f"{seconds(lambda _: Scan(large).anatomy.warm_up(), 1, warm=False):.2f} s",
    )
    scan = Scan(large)
    row("… copying the volume", f"{seconds(lambda _: Canvas(scan), 3):.2f} s")
    for radius in (10, 30):
        took = seconds(lambda seed, r=radius: synthesizer.add(scan, tumor(r, seed)), 3)
        row(f"… a {radius} mm tumor, with that copy", f"{took:.2f} s")


def time_commands(device, volumes, folder):
    (folder / "scans/host").mkdir(parents=True)
    files = []
    for name, volume in volumes.items():
        write_volume(volume, path := folder / f"scans/host/{name}.nii.gz")
        files += [f"--{name}", path]
    outputs = (folder / f"out{number}" for number in count())
    add = [*COMMAND, "add", *files, "--center", *CENTER, "--radii", 30, 20, 13, "--device", device, "--out"]
    batch = [*COMMAND, "batch", folder / "scans", "--count", BATCH_CASES, "--device", device, "--out"]
    row("`import torch`", f"{seconds(lambda _: process(sys.executable, '-c', 'import torch'), 3):.2f} s")
    row("`tumorsynth --help`", f"{seconds(lambda _: process(*COMMAND, '--help'), 3):.2f} s")
    took = seconds(lambda _: process(*add, next(outputs)), 3)
    row("`tumorsynth add`, whole process", f"{took:.2f} s, {peak_gb(*add, next(outputs)):.2f} GB")
    start = time.perf_counter()
    memory = peak_gb(*batch, next(outputs))
    rate = 60 * BATCH_CASES / (time.perf_counter() - start)
    row(f"`tumorsynth batch`, {BATCH_CASES} cases", f"{rate:.0f} cases a minute, {memory:.2f} GB")


@torch.no_grad()
def time_peers(synthesizer, ours):
    for name, (network, image, passes) in peers().items():
        layout = torch.channels_last if image.ndim == 4 else torch.channels_last_3d
        for how, options in {
            "float32, as its authors run it": {"dtype": torch.float32},
            "in our precision and memory layout": {"dtype": synthesizer.dtype, "memory_format": layout},
        }.items():
            moved, given = (
                copy.deepcopy(network).to(synthesizer.device, **options),
                image.to(synthesizer.device, **options),
            )
            took = passes * seconds(lambda _, moved=moved, given=given: moved(given), 1)
            row(f"{name}, {how}", f"{took:.1f} s: {took / ours:.0f} times ours")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    synthesizer = Synthesizer(device=args.device)
    on_gpu = synthesizer.device.type == "cuda"
    hardware = (
        torch.cuda.get_device_name() if on_gpu else f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}"
    )
    print(
        f"{hardware}, {torch.get_num_threads()} threads, torch {torch.__version__}\n\n| Work | Result |\n| --- | --- |"
    )
    sample = synthesizer.fill_missing(Scan.load(t1=demo_scan_path()))
    volumes = on_grid(sample.volumes, RAS.lattice((120, 102, -72), (240, 240, 160), (-1, -1, 1)))
    ours = time_engine(synthesizer, volumes)
    if on_gpu:
        row("Peak GPU memory", f"{torch.cuda.max_memory_allocated() / 1e9:.2f} GB")
    time_large_scan(synthesizer, volumes)
    with tempfile.TemporaryDirectory() as folder:
        time_commands(synthesizer.device, volumes, Path(folder))
    if not args.no_peers:
        time_peers(synthesizer, ours)


if __name__ == "__main__":
    main()
