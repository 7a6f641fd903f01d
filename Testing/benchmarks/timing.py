"""Clocks, and the rows that they are printed in."""

import statistics
import subprocess
import sys
import time

import torch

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


def timed_command(*words):
    """Its seconds and its peak GB, measured by a small parent of its own: a child starts with its parent's peak."""
    code = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    code += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    start = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", code, *COMMAND, *map(str, words)])
    return time.perf_counter() - start, int(kilobytes) / (1e9 if sys.platform == "darwin" else 1e6)


def row(name, value):
    print(f"| {name} | {value} |", flush=True)


def duration(took):
    return f"{took:.2f} s" if took >= 0.2 else f"{1000 * took:.0f} ms"
