#!/usr/bin/env python3
"""Makes mechanical mutants of compiler/, and measures the share of them that a campaign finds, against CPU time.

The generator is tuned on one half of the mutants, and the figures are those of the other. A mutant that is not found
counts against it if anything else shows that it changes a result: the corpus, the conformance cases, or a campaign on
another seed. The rest are listed too, since most of them change nothing or only the speed, but some may matter.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measure import ROOT, measure
from bench.mutants.build import FOLDER, build
from bench.mutants.sites import Mutant, sample

# The other alarms say that the compiler has crashed, hung or caught its own mistake.
SILENT = {"checker", "simulator", "comparison"}


@dataclass
class Find:
    cases: int
    alarm: str


def run_with(number: int, program: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"FUSEPROOF_MUTANT": str(number)}
    command = ["timeout", "1h" if "fuzz" in arguments else "2m", FOLDER / program, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def hunt_on_sim(numbers: list[int], seed: int, cases: int, jobs: int) -> dict[int, Find]:
    def hunt(share: list[int]) -> list[str]:
        command = [FOLDER / "fuseproof_mutants", *map(str, [seed, 0, cases, *share])]
        return subprocess.check_output(command, text=True).splitlines()

    with ThreadPoolExecutor(jobs) as pool:
        lines = [line for share in pool.map(hunt, [numbers[job::jobs] for job in range(jobs)]) for line in share]
    return {find["mutant"]: Find(find["cases"], find["alarm"]) for find in map(json.loads, lines)}


def hunt_on_cuda_host(number: int, seed: int, cases: int, jobs: int) -> Find | None:
    with tempfile.TemporaryDirectory() as out:
        limits = ["--cases", cases, "--max-findings", 1, "--no-reduce", "--case-time", "20s", "--jobs", jobs]
        done = run_with(
            number, "fuseproof", "fuzz", "--target", "cuda-host", "--seed", seed, "--out", out, *limits, "--json"
        )
    findings = json.loads(done.stdout).get("findings")
    return Find(findings[0]["case"] + 1, findings[0]["alarms"][0]["oracle"]) if findings else None


def hunt(mutants: dict[int, Mutant], seed: int, cases: dict[str, int], jobs: int) -> dict[int, Find]:
    finds = hunt_on_sim([number for number in mutants if mutants[number].target == "sim"], seed, cases["sim"], jobs)
    for number, mutant in mutants.items():
        if (
            mutant.target == "cuda-host"
            and cases["cuda-host"]
            and (find := hunt_on_cuda_host(number, seed, cases["cuda-host"], jobs))
        ):
            finds[number] = find
    return finds


def stored_witness(number: int, target: str) -> str | None:
    names = ("regressions", "reported", "relaxations", "torch") if target == "sim" else ("regressions",)
    folders = [ROOT / "corpus" / name for name in names]
    if run_with(number, "fuseproof", "replay", *folders, "--target", target).returncode not in (0, 3):
        return "the corpus"
    for file in sorted((ROOT / "corpus/conformance").glob("*.jsonl")) if target == "sim" else ():
        if run_with(number, "fuseproof_conformance", "sim", file).returncode != 0:
            return "the conformance cases"
    return None


def print_curve(
    mutants: dict[int, Mutant], finds: dict[int, Find], missed: set[int], cases: dict[str, int], seed: int
) -> None:
    seconds = {}
    for target in ("sim", "cuda-host"):
        count = min(cases[target], 1000 if target == "sim" else 64)
        with tempfile.TemporaryDirectory() as out:
            flags = ["--target", target, "--seed", seed, "--cases", count, "--jobs", 1, "--out", out]
            seconds[target] = measure("fuzz", *flags).cpu_seconds / count if count else 0
    silent = {number: find for number, find in finds.items() if find.alarm in SILENT}
    print(
        "| CPU seconds | cases on `sim` | found, of those that change a result | found, of those that do so silently |"
    )
    print("| --- | --- | --- | --- |")
    for limit in sorted({min(limit, cases["sim"]) for limit in (10, 100, 1000, 5000, cases["sim"])}):
        budget = limit * seconds["sim"]
        cells = []
        for some in (finds, silent):
            found = sum(find.cases * seconds[mutants[number].target] <= budget for number, find in some.items())
            cells.append(f"{found} of {len(some) + len(missed)} ({found / max(len(some) + len(missed), 1):.0%})")
        print(f"| {budget:.3g} | {limit:,} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tuning", "held-out"], default="tuning")
    parser.add_argument("--mutants", type=int, default=480, help="in both halves together")
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument(
        "--cuda-host-cases", type=int, default=500, help="for the mutants of the emitter and the executor"
    )
    parser.add_argument(
        "--further-cases", type=int, default=20_000, help="on another seed, for those that are not found"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    every = sample(ROOT, options.mutants)
    build(every)
    mutants = {number: mutant for number, mutant in enumerate(every) if mutant.half == options.half}
    cases = {"sim": options.cases, "cuda-host": options.cuda_host_cases}
    finds = hunt(mutants, options.seed, cases, options.jobs)

    for target in cases:
        if witness := stored_witness(len(every), target):
            sys.exit(f"Even without a mutant, {target} fails on {witness}.")
    left = {number: mutant for number, mutant in mutants.items() if number not in finds}
    witnesses = {
        number: witness for number, mutant in left.items() if (witness := stored_witness(number, mutant.target))
    }
    unproved = {number: mutant for number, mutant in left.items() if number not in witnesses}
    further = hunt(unproved, options.seed + 1, {"sim": options.further_cases, "cuda-host": 0}, options.jobs)
    witnesses |= {number: f"case {find.cases:,} of another seed" for number, find in further.items()}

    print(f"Of {len(mutants)} mutants, {len(finds)} are found and {len(witnesses)} are missed.")
    print(f"Nothing shows that the other {len(left) - len(witnesses)} change a result.\n")
    print_curve(mutants, finds, set(witnesses), cases, options.seed)
    print()
    for number, mutant in sorted(mutants.items(), key=lambda pair: (pair[1].file, pair[1].line)):
        if number in witnesses:
            print(f"missed, but found by {witnesses[number]}: {number} {mutant}")
        elif number in left:
            print(f"not shown to matter: {number} {mutant}")
        elif finds[number].cases > 1000:
            print(f"found late, by case {finds[number].cases:,}: {number} {mutant}")


if __name__ == "__main__":
    main()
