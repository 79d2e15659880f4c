#!/usr/bin/env python3
"""Times `pack` on MiniMalloc tables: as they are, with their rows shuffled, and with time reversed.

    packing_figures.py CAPACITY FILE.csv...

The tables have the columns id, lower, upper and size. It exits 1 if one does not fit.
"""

import json
import random
import subprocess
import sys
from pathlib import Path

BUILT = Path(__file__).resolve().parents[2] / "build/release/bin/fuseproof"


def variants_of(rows: list[str]) -> list[list[str]]:
    cells = [row.split(",") for row in rows]
    backwards = [f"{name},{-int(upper)},{-int(lower)},{size}" for name, lower, upper, size in cells]
    return [rows, random.Random(1).sample(rows, len(rows)), backwards]


def main() -> int:
    print("| problem | buffers | seconds | shuffled | reversed |\n| --- | --- | --- | --- | --- |")
    misses = 0
    for path in map(Path, sys.argv[2:]):
        header, *rows = path.read_text().split()
        cells = [path.stem, str(len(rows))]
        for variant in variants_of(rows):
            command = [str(BUILT), "pack", "-", "--capacity", sys.argv[1], "--json"]
            done = subprocess.run(command, input="\n".join([header, *variant]), text=True, stdout=subprocess.PIPE)
            result = json.loads(done.stdout)
            misses += not result["fits"]
            cells.append(f"{result['seconds']:.2f}" if result["fits"] else f"{result['excess']} bytes over")
        print(f"| {' | '.join(cells)} |", flush=True)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
