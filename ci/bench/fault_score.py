#!/usr/bin/env python3
"""Plants each fault in turn, and measures how soon a campaign finds it and how well the findings are reduced.

It exits 1 if a fault is missed, or if a reduced case fails without its fault: that would be a false alarm.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

# A crash, a hang or invalid IR shows that a fault is clumsy, not that the harness is sharp.
ORACLES_THAT_COUNT = {"checker", "simulator", "comparison"}
HEADER = ["fault", "cases", "seconds", "found by", "operators", "groups"]


@dataclass
class Settings:
    fuseproof: Path
    seeds: list[int]
    cases: int = 5000
    findings: int = 10


@dataclass
class Trial:
    """One fault on one seed. `cases` is None if it was not found."""

    fault: str
    seed: int
    cases: int | None = None
    seconds: float = 0
    oracles: list[str] = field(default_factory=list)
    operators: list[int] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)
    false_alarms: int = 0
    unknown: int = 0

    def is_good(self) -> bool:
        return self.cases is not None and self.false_alarms == 0


def ask(settings: Settings, *arguments: object) -> Any:  # noqa: ANN401  It is JSON.
    done = subprocess.run([settings.fuseproof, *map(str, arguments), "--json"], capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(f"fuseproof {arguments[0]} exited {done.returncode}: {done.stderr}")
    return json.loads(done.stdout)


def oracles_of(finding: dict[str, Any]) -> set[str]:
    return {alarm["oracle"] for alarm in finding["alarms"]} & ORACLES_THAT_COUNT


def try_fault(settings: Settings, fault: str, seed: int, scratch: Path) -> Trial:
    trial = Trial(fault, seed)
    campaign = ["fuzz", "--fault", fault, "--seed", seed, "--cases", settings.cases]

    # The same folder resumes, so each round goes on to the next finding.
    for wanted in range(1, settings.cases + 1):
        search = ask(settings, *campaign, "--no-reduce", "--max-findings", wanted, "--out", scratch / "first")
        if len(search["findings"]) < wanted:
            return trial
        if oracles_of(search["findings"][-1]):
            break
    trial.cases, trial.seconds = search["cases"], search["seconds"]

    reduced = scratch / "reduced"
    findings = ask(settings, *campaign, "--max-findings", settings.findings, "--out", reduced)["findings"]
    trial.oracles = sorted(set().union(*map(oracles_of, findings)))
    trial.operators = [finding["operators"] for finding in findings]
    trial.causes = sorted({finding["cause"] for finding in findings})
    replayed = ask(settings, "replay", reduced)
    # A case that only the checker objects to may shrink until it has nothing to compare.
    trial.unknown = replayed["unknown"]
    trial.false_alarms = len(findings) - replayed["passed"] - trial.unknown
    return trial


def planned(settings: Settings) -> list[tuple[str, int]]:
    """All faults on one seed before any on the next, so that a run that is cut short is still broad."""
    faults = ask(settings, "faults")
    return [(fault, seed) for seed in settings.seeds for fault in faults]


def run_trials(settings: Settings, deadline: float = float("inf")) -> Iterator[Trial]:
    for fault, seed in planned(settings):
        if time.monotonic() > deadline:
            return
        with tempfile.TemporaryDirectory() as scratch:
            yield try_fault(settings, fault, seed, Path(scratch))


def median(numbers: list[int] | list[float]) -> str:
    return f"{round(statistics.median(numbers), 2):g}" if numbers else "-"


def rows_of(trials: list[Trial]) -> list[list[str]]:
    """A row for each fault: the cases on each seed, and medians of the rest."""
    rows = []
    for fault in dict.fromkeys(trial.fault for trial in trials):
        own = [trial for trial in trials if trial.fault == fault]
        found = [trial for trial in own if trial.cases]
        rows.append(
            [
                fault,
                ", ".join(str(trial.cases or "missed") for trial in own),
                median([trial.seconds for trial in found]),
                ", ".join(sorted({oracle for trial in found for oracle in trial.oracles})),
                median([size for trial in found for size in trial.operators]),
                median([len(trial.causes) for trial in found]),
            ]
        )
    return rows


def summary_of(trials: list[Trial]) -> str:
    faults = {trial.fault for trial in trials}
    missed = {trial.fault for trial in trials if trial.cases is None}
    cases = [trial.cases for trial in trials if trial.cases]
    sizes = [size for trial in trials for size in trial.operators]
    return (
        f"{len(faults - missed)} of {len(faults)} faults found on every seed, after a median of {median(cases)} cases "
        f"and at most {max(cases, default=0)}. Median operators in a reduced case: {median(sizes)}. "
        f"Median groups of a fault: {median([len(trial.causes) for trial in trials if trial.cases])}. "
        f"{sum(trial.false_alarms for trial in trials)} of {len(sizes)} reduced cases fail without their fault, "
        f"and {sum(trial.unknown for trial in trials)} are unknown."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fuseproof", type=Path, default=Path(__file__).parents[2] / "build/release/bin/fuseproof")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--cases", type=int, default=Settings.cases, help="a fault not found by then is missed")
    parser.add_argument("--findings", type=int, default=Settings.findings, help="how many are reduced and grouped")
    parser.add_argument("--json", action="store_true", help="print every trial as JSON")
    arguments = parser.parse_args()
    if not arguments.fuseproof.is_file():
        parser.error(f"there is no {arguments.fuseproof}; ci/build makes it")

    trials = []
    for trial in run_trials(Settings(arguments.fuseproof, arguments.seeds, arguments.cases, arguments.findings)):
        print(f"{trial.fault}, seed {trial.seed}: {trial.cases or 'missed'}", file=sys.stderr)
        trials.append(trial)
    if arguments.json:
        print(json.dumps([asdict(trial) for trial in trials], indent=1))
    else:
        for row in [HEADER, ["---"] * len(HEADER), *rows_of(trials)]:
            print("|", " | ".join(row), "|")
        print(f"\n{summary_of(trials)}")
    return 0 if all(trial.is_good() for trial in trials) else 1


if __name__ == "__main__":
    sys.exit(main())
