#!/usr/bin/env python3
"""Prints what can be said of each workload's kernels without a GPU. Registers and spills need NVRTC.

kernel_figures.py [FUSEPROOF]
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import Workload, all_workloads

BUILT = Path(__file__).resolve().parents[2] / "build/release/bin/fuseproof"
COLUMNS = (
    "workload | dtype | schedulers | sector use | proof, ms | spills | registers | without reuse | "
    "local bytes | without reuse | shared bytes | without reuse"
)


def row_of(fuseproof: str, workload: Workload, path: Path) -> list[object]:
    path.write_text(workload.program)

    def ask(command: str, *flags: str) -> str:
        return subprocess.run([fuseproof, command, path, *flags], stdout=subprocess.PIPE, text=True, check=True).stdout

    def most(pattern: str, report: str) -> int:
        return max(int(number) for number in re.findall(pattern, report))

    ways = [(), ("--disable", "chip-reuse")]
    figures = [json.loads(ask("compile", "--json", *flags)) for flags in ways]
    reports = [ask("compile", "--emit", "resources", *flags) for flags in ways]
    return [
        workload.name,
        workload.dtype,
        ", ".join(re.findall(r"(\S+) grid\(", ask("compile", "--emit", "kernels"))),
        f"{figures[0]['sector_use']:.1%}",
        f"{json.loads(ask('verify', '--json'))['seconds'] * 1000:.0f}",
        most(r"(\d+) bytes (?:spill|stack)", reports[0]),
        *(most(r"Used (\d+) registers", report) for report in reports),
        *(way[key] for key in ("local_bytes", "shared_bytes") for way in figures),
    ]


def main() -> None:
    print(f"| {COLUMNS} |\n|{' --- |' * len(COLUMNS.split('|'))}")
    with tempfile.TemporaryDirectory() as folder:
        for workload in all_workloads():
            row = row_of(sys.argv[1] if len(sys.argv) > 1 else str(BUILT), workload, Path(folder) / "workload.fuse")
            print("|", *(f"{cell} |" for cell in row), flush=True)


if __name__ == "__main__":
    main()
