"""Times each interface beside the peers, and prints a Markdown table.

python Testing/benchmarks/speed.py [--device cuda] [--heads FOLDER] [--only PART ...]

On CUDA it runs the CUDA tests first.
"""

import argparse
import copy
import multiprocessing
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from heads import time_heads
from monai.data import MetaTensor
from peers import peers
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from timing import COMMAND, duration, process, row, seconds, timed_command

from TumorSynthLib import Scan, Synthesizer, Tumor, Volume
from TumorSynthLib.batch import Batch
from TumorSynthLib.cohorts.workers import in_parallel
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthLib.demo import demo_scan_path
from TumorSynthLib.domain.volume import RAS
from TumorSynthLib.files.nifti import write_volume
from TumorSynthLib.models.catalog import METHODS
from TumorSynthLib.monai_transform import RandTumord

CENTER = (-28, 0, 22)
BATCH_CASES = 40
TUMORS_PER_WORKER = {"cpu": 6, "cuda": 20}
PARTS = ("tests", "engine", "throughput", "large", "commands", "heads", "training", "peers")


def on_grid(volumes, grid):
    """As BraTS stores them: int16, the first axis fastest."""
    return {
        name: Volume(np.asfortranarray(resample_volume(volume, grid).round().numpy(), np.int16), grid.affine)
        for name, volume in volumes.items()
    }


def tumor(radius, seed):
    return Tumor(CENTER, (radius, 0.68 * radius, 0.44 * radius), seed)


def time_engine(synthesizer, volumes, scan):
    row("Preparing a scan, once", duration(seconds(lambda _: synthesizer.warm_up(Scan(volumes)), 3)))
    if synthesizer.dtype != torch.float32:
        plain = Synthesizer(device=str(synthesizer.device))
        plain.dtype = torch.float32
        row("30 mm tumor in float32", duration(seconds(lambda seed: plain.add(scan, tumor(30, seed)))))
    for radius in (10, 40):
        row(f"{radius} mm tumor", duration(seconds(lambda seed, r=radius: synthesizer.add(scan, tumor(r, seed)))))
    row("Outline after a drag, 30 mm", duration(seconds(lambda seed: synthesizer.outline(scan, tumor(30, seed)))))
    alone = [Scan({"t1": volumes["t1"]}) for _ in range(3)]
    times = [seconds(lambda n, again=again: synthesizer.fill_missing(alone[n], again), 3, False) for again in (0, 1)]
    row("Estimating three contrasts: first, and with another seed", ", ".join(map(duration, times)))
    paper = Synthesizer("paper", str(synthesizer.device))
    times = [seconds(lambda _, one=one: paper.add(scan, tumor(30, 0), one_slice=one), 1) for one in (True, False)]
    row("The shipped `paper` model, 30 mm: one slice, all slices", ", ".join(map(duration, times)))

    bare = seconds(lambda seed: synthesizer.add(scan, synthesizer.random_tumors(scan, seed)), 15)
    image = MetaTensor(np.stack([v.array for v in volumes.values()]).astype(np.float32), volumes["t1"].affine)
    transform = RandTumord("image", contrasts=list(volumes), device=str(synthesizer.device))
    torch.manual_seed(0)
    times = bare, seconds(lambda _: transform({"image": image}), 15)
    row("Random tumor: bare, and as a MONAI transform", ", ".join(map(duration, times)))


def make_many(device, volumes, barrier, ends):
    torch.set_num_threads(1)
    synthesizer, scan = Synthesizer(device=device), Scan(volumes)
    for seed in range(-2, TUMORS_PER_WORKER[synthesizer.device.type]):
        if seed == 0:
            barrier.wait()
        synthesizer.add(scan, tumor(30, abs(seed)))
    ends.put(time.time())


def time_throughput(synthesizer, volumes, scan):
    device, workers = str(synthesizer.device), os.cpu_count()
    threads, each = min(workers, 8), TUMORS_PER_WORKER[synthesizer.device.type]

    def make(_, seed):
        synthesizer.add(scan, tumor(30, seed))

    took = seconds(lambda _: list(in_parallel(make, None, list(range(threads * each)), threads, None)), 1, False)
    row(f"30 mm tumors in memory, {threads} threads", f"{threads * each / took:.1f} a second")
    spawn = multiprocessing.get_context("spawn")
    barrier, ends = spawn.Barrier(workers + 1), spawn.Queue()
    processes = [spawn.Process(target=make_many, args=(device, volumes, barrier, ends)) for _ in range(workers)]
    with ThreadPoolExecutor(workers) as pool:  # Each start waits until the process has read its arguments.
        list(pool.map(lambda process: process.start(), processes))
    barrier.wait(120)
    start = time.time()
    took = max(ends.get(timeout=120) for _ in processes) - start
    row(f"… {workers} processes", f"{workers * each / took:.1f} a second")


def time_large_scan(synthesizer, volumes):
    large = on_grid(volumes, RAS.lattice((-128, -146, -110), 512, 0.5))
    start = time.perf_counter()
    synthesizer.warm_up(scan := Scan(large))
    row("Four contrasts of 512³ at 0.5 mm: preparing", duration(time.perf_counter() - start))
    times = [seconds(lambda seed, r=r: synthesizer.add(scan, tumor(r, seed)), 3) for r in (10, 30)]
    row("… 10 mm and 30 mm tumors", ", ".join(map(duration, times)))


def time_commands(device, volumes, folder):
    (folder / "scans/host").mkdir(parents=True)
    files = []
    for name, volume in volumes.items():
        write_volume(volume, path := folder / f"scans/host/{name}.nii.gz")
        files += [f"--{name}", path]
    row("`import torch`", f"{seconds(lambda _: process(sys.executable, '-c', 'import torch'), 3):.2f} s")
    row("`tumorsynth --help`", f"{seconds(lambda _: process(*COMMAND, '--help'), 3):.2f} s")
    add = "add", *files, "--center", *CENTER, "--radii", 30, 20, 13, "--device", device, "--out"
    took, memory = sorted(timed_command(*add, folder / f"out{number}") for number in range(3))[1]
    row("`tumorsynth add`, whole process", f"{took:.2f} s, {memory:.2f} GB")
    batch = "batch", folder / "scans", "--count", BATCH_CASES, "--device", device, "--out", folder / "batch"
    took, memory = timed_command(*batch)
    row(f"`tumorsynth batch`, {BATCH_CASES} cases", f"{60 * BATCH_CASES / took:.0f} cases a minute, {memory:.2f} GB")


def time_training(device, scan, folder):
    """On made-up patients, with the default width, batch and data processes."""
    list(Batch(scan, folder / "set", count=4).run())
    training = [sys.executable, "-m", "TumorSynthTraining"]
    process(*training, "prepare", folder / "set", "--out", folder / "cache")
    for network in METHODS["volumetric"].networks:
        limits = ["--minutes", 0.4, "--validate-every", 20, "--device", device]
        process(*training, "train", folder / "cache", "--out", folder / "run", "--network", network, *limits)
        events = EventAccumulator(str(folder / "run" / network)).Reload()
        shares = [event.value for event in events.Scalars("train/share of time waiting for data")]
        row(f"Training the {network} network: waiting for data", f"{statistics.median(shares):.0%}")


def in_turn(ours, peer, rounds):
    """The medians of both over 15 of our seeds. They take turns, since a shared computer's speed drifts."""
    peer(0)
    times, peer_times = [], []
    for seeds in np.array_split(range(15), rounds):
        times += [seconds(lambda _, seed=seed: ours(seed), 1, False) for seed in seeds.tolist()]
        peer_times.append(seconds(peer, 1, False))
    return statistics.median(times), statistics.median(peer_times)


@torch.no_grad()
def time_peers(synthesizer, usual):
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
            ours, once = in_turn(usual, lambda _, moved=moved, given=given: moved(given), 15 if image.ndim == 4 else 2)
            took = passes * once
            row(f"{name}, {how}", f"{duration(took)}: {took / ours:.1f} times our {duration(ours)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--heads", type=Path, help="a folder of scans with a T1, for the part `heads`")
    parser.add_argument("--cases", type=int, default=200, help="that are made in those")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    synthesizer = Synthesizer(device=args.device)
    on_gpu = synthesizer.device.type == "cuda"
    if on_gpu and "tests" in args.only:
        tests = Path(__file__).parents[1] / "engine/test_cuda.py"
        subprocess.run([sys.executable, "-m", "pytest", "-q", "-s", "-n0", tests], check=True)
    hardware = (
        torch.cuda.get_device_name() if on_gpu else f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}"
    )
    print(
        f"{hardware}, {torch.get_num_threads()} threads, torch {torch.__version__}\n\n| Work | Result |\n| --- | --- |"
    )
    sample = synthesizer.fill_missing(Scan.load(t1=demo_scan_path()))
    volumes = on_grid(sample.volumes, RAS.lattice((120, 102, -72), (240, 240, 160), (-1, -1, 1)))
    scan = Scan(volumes)

    def usual(seed):
        return synthesizer.add(scan, tumor(30, seed))

    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    row(f"30 mm tumor, four contrasts, mass effect, {synthesizer.dtype}", duration(seconds(usual, 15)))
    if on_gpu:
        row("… peak GPU memory", f"{torch.cuda.max_memory_allocated() / 1e9:.2f} GB")
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "engine": lambda: time_engine(synthesizer, volumes, scan),
            "throughput": lambda: time_throughput(synthesizer, volumes, scan),
            "large": lambda: time_large_scan(synthesizer, volumes),
            "commands": lambda: time_commands(synthesizer.device, volumes, Path(folder)),
            "heads": lambda: args.heads and time_heads(args.heads, args.cases, synthesizer.device, Path(folder)),
            "training": lambda: time_training(synthesizer.device, scan, Path(folder)),
            "peers": lambda: time_peers(synthesizer, usual),
        }
        for name, part in parts.items():
            if name in args.only:
                part()


if __name__ == "__main__":
    main()
