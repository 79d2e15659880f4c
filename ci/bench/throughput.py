#!/usr/bin/env python3
"""Whole cases for each CPU second, beside NNSmith, and how two jobs compare with one.

Both make programs of 10 operators, with a median largest tensor of about 2,000 elements. They take turns, and the
medians of three rounds are reported. It installs PyTorch, and NNSmith from PyPI.
"""

import json
import os
import statistics
import subprocess
import sys

from measure import ROOT, measure

OPERATORS = 10
SIZE = ("--ops", OPERATORS, "--elements", 1800)
SECONDS = 15
NNSMITH = ROOT / "build/nnsmith"


def run_nnsmith(seconds: int, *mode: str) -> dict[str, float]:
    python = subprocess.check_output([ROOT / "ci/install-torch"], text=True).strip()
    if not NNSMITH.exists():
        subprocess.check_call([python, "-m", "pip", "install", "--quiet", "--target", NNSMITH, "nnsmith==0.1.0"])
    script = str(ROOT / "ci/bench/nnsmith_rate.py")
    command = [python, "-W", "ignore", script, str(seconds), str(OPERATORS), "65536", *mode]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(NNSMITH)}, text=True)
    result: dict[str, float] = json.loads(printed.splitlines()[-1])
    return result


def run_round(seed: int) -> dict[str, float]:
    peer = run_nnsmith(SECONDS)
    one = measure("fuzz", *SIZE, "--seed", seed, "--time", SECONDS, "--jobs", 1)
    two = measure("fuzz", *SIZE, "--seed", seed, "--cases", one.result["cases"], "--jobs", 2)
    rate = one.result["cases"] / one.cpu_seconds
    return {
        "NNSmith: median largest tensor": peer["largest"],
        "NNSmith: programs a CPU second": peer["rate"],
        "fuseproof: cases a CPU second": rate,
        "fuseproof / NNSmith": rate / peer["rate"],
        "two jobs / one": one.seconds / two.seconds,
    }


def main() -> int:
    sample = [measure("gen", *SIZE, "--seed", seed).result for seed in range(500)]
    for key in ("operators", "largest_tensor"):
        print(f"fuseproof: median {key}: {statistics.median(case[key] for case in sample)}")
    rounds = [run_round(seed) for seed in (1, 2, 3)]
    for key in rounds[0]:
        values = [one[key] for one in rounds]
        print(f"{key}: {statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})")
    return 0


if __name__ == "__main__":
    sys.exit(main())
