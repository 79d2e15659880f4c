#!/usr/bin/env python3
"""How `verify` grows with the program and with its tensors, and how a worker's memory grows with its cases.

scale_figures.py [generated] [forms] [sizes] [worker]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from large_programs import FORMS
from measure import FUSEPROOF, ROOT, Measured, measure

LENGTHS = (1_000, 10_000)
SEEDS = range(1, 21)


def verify(program: str) -> Measured:
    with tempfile.NamedTemporaryFile("w", suffix=".fuse") as file:
        file.write(program)
        file.flush()
        return measure("verify", file.name)


def generated() -> None:
    print("| operators | safe | seconds: median | most | MiB: most |\n| --- | --- | --- | --- | --- |")
    for length in LENGTHS:
        runs = [verify(measure("gen", "--seed", seed, "--ops", length).result["program"]) for seed in SEEDS]
        safe = sum(run.result["verdict"] == "safe" for run in runs)
        seconds = [run.seconds for run in runs]
        times = f"{statistics.median(seconds):.2f} | {max(seconds):.2f}"
        print(f"| {length:,} | {safe} of {len(runs)} | {times} | {max(run.mib for run in runs):.0f} |")


def forms() -> None:
    for name, write in FORMS.items():
        short, long = (verify(write(length)) for length in LENGTHS)
        ratio = long.seconds / short.seconds
        print(f"{name}: {long.result['verdict']}, {long.seconds:.2f} s, {ratio:.1f} times, {long.mib:.0f} MiB")


def sizes() -> None:
    """A softmax of a transposed sum, a shifted update and a cat, at odd sizes so that every kernel has a tail."""
    text = (ROOT / "ci/bench/any_size.fuse.in").read_text()
    for side in (33, 1_025, 32_769, 262_145):
        run = verify(text.replace("@N@", str(side)))
        print(f"{side**2:.0e} elements: {run.result['verdict']}, {run.result['seconds']:.3f} s")


def worker() -> None:
    """Each process's resident memory is read once a second. A new worker would hide a leak, so it says how many."""
    command = [FUSEPROOF, "fuzz", "--cases", "200000", "--jobs", "1"]
    samples, workers = [], set()
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as run,
    ):
        while run.poll() is None:
            try:
                child = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()[0]
                samples.append(int(Path(f"/proc/{child}/statm").read_text().split()[1]) / 256)
                workers.add(child)
            except (IndexError, OSError):
                pass
            time.sleep(1)
    quarters = [samples[i * len(samples) // 4 : (i + 1) * len(samples) // 4] for i in range(4)]
    print(f"{len(workers)} worker; median MiB by quarter:", *(f"{statistics.median(part):.0f}" for part in quarters))


if __name__ == "__main__":
    for part in (generated, forms, sizes, worker):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
