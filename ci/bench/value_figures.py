#!/usr/bin/env python3
"""value_figures.py [CASES]: what the proof of values costs, on the workloads at full size and in a campaign."""

import statistics
import sys
import tempfile
from pathlib import Path

from measure import measure
from workloads import all_workloads

SEEDS = (1, 2, 3, 4, 5)


def prove_workloads(folder: Path) -> bool:
    path, proofs = folder / "workload.fuse", []
    for workload in all_workloads():
        path.write_text(workload.program)
        proofs.append(measure("verify", path).result)
    proved: int = sum(
        proof["verdict"] == "safe" and proof["checked"]["kernels_with_values"] == proof["checked"]["kernels"]
        for proof in proofs
    )
    times = [proof["seconds"] * 1000 for proof in proofs]
    print(
        f"{proved} of {len(proofs)} workloads are proved with their values, in {min(times):.1f} to {max(times):.1f} ms"
    )
    return proved == len(proofs)


def share_of_throughput(folder: Path, cases: int, seed: int) -> float:
    """The same cases run with and without the proof, one after the other."""
    with_values, without = (
        measure("fuzz", "--seed", seed, "--cases", cases, "--jobs", 1, "--out", folder / f"{seed}-{len(flags)}", *flags)
        for flags in ([], ["--no-values"])
    )
    return float(1 - without.cpu_seconds / with_values.cpu_seconds)


def main() -> int:
    cases = int(sys.argv[1]) if sys.argv[1:] else 2000
    with tempfile.TemporaryDirectory() as folder:
        are_proved = prove_workloads(Path(folder))
        shares = [share_of_throughput(Path(folder), cases, seed) for seed in SEEDS]
    print(f"values cost {statistics.median(shares):.0%} of the throughput ({min(shares):.0%} to {max(shares):.0%})")
    return 0 if are_proved else 1


if __name__ == "__main__":
    sys.exit(main())
