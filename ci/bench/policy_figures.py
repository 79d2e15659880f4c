#!/usr/bin/env python3
"""Compares the placement policies by the bytes of DRAM that they move, on random graphs with joins and forks.

    policy_figures.py [FUSEPROOF [GRAPHS]]

It exits 1 if `auto` ever moves more than `depth-first` or `join-greedy`, or on average 3% more than `exact`.
"""

import json
import random
import statistics
import subprocess
import sys
from pathlib import Path

BUILT = Path(__file__).resolve().parents[2] / "build/release/bin/fuseproof"
POLICIES = ("dram", "depth-first", "join-greedy", "auto", "exact")
ROWS = 64


def draw_graph(seed: int) -> str:
    """Each node is a product with a weight, plus up to two earlier nodes. That is one kernel."""
    draws = random.Random(seed)

    # Only random() is the same in every release of Python.
    def below(count: int) -> int:
        return int(draws.random() * count)

    params, lines = [f"%v0: f32[{ROWS}, 4]"], []
    widths, unread = [4], {0}
    for node in range(1, 9 + below(7)):
        source = below(node) if below(3) else 0
        partner = sorted(unread)[below(len(unread))]
        width = widths[partner] if partner > 0 and below(3) else (4, 8, 12, 16, 24)[below(5)]
        joined = [other for other in range(1, node) if widths[other] == width and other != source]
        joined = sorted(joined, key=lambda other: (other not in unread, draws.random()))[: below(3)]
        params.append(f"%w{node}: f32[{widths[source]}, {width}]")
        names = [f"%v{node}_{i}" for i in range(len(joined))] + [f"%v{node}"]
        lines.append(f"{names[0]} = matmul(%v{source}, %w{node})")
        lines += [f"{names[i + 1]} = add({names[i]}, %v{other})" for i, other in enumerate(joined)]
        widths.append(width)
        unread = (unread - {source, *joined}) | {node}
    lines.append("return " + ", ".join(f"%v{node}" for node in sorted(unread)))
    return f"graph({', '.join(params)}) {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def figures_of(fuseproof: str, graph: str, *flags: object) -> dict[str, int]:
    command = [fuseproof, "compile", "-", "--json", *map(str, flags)]
    figures: dict[str, int] = json.loads(subprocess.check_output(command, input=graph, text=True))
    return figures


def measure(fuseproof: str, seed: int) -> dict[str, int]:
    """The budget is 30% to 80% of what the intermediates need at once. `least` is with no limit on L1."""
    graph = draw_graph(seed)
    budget = figures_of(fuseproof, graph)["live_bytes"] * (30 + seed * 7 % 51) // 100
    moved = {name: figures_of(fuseproof, graph, "--l1", budget, "--policy", name)["dram_bytes"] for name in POLICIES}
    return moved | {"least": figures_of(fuseproof, graph, "--l1", 2**30)["dram_bytes"]}


def main() -> int:
    fuseproof = sys.argv[1] if len(sys.argv) > 1 else str(BUILT)
    graphs = [measure(fuseproof, seed) for seed in range(int(sys.argv[2]) if len(sys.argv) > 2 else 200)]
    spilling = [moved for moved in graphs if moved["exact"] > moved["least"]]
    print(f"{len(spilling)} of {len(graphs)} graphs must spill. On those:\n")
    print("| policy | saves, against `dram` | above `exact`: mean | worst |\n| --- | --- | --- | --- |")
    excess = {name: [moved[name] / moved["exact"] - 1 for moved in spilling] for name in POLICIES}
    for name in POLICIES[1:]:
        saved = statistics.mean(1 - moved[name] / moved["dram"] for moved in spilling)
        print(f"| `{name}` | {saved:.1%} | {statistics.mean(excess[name]):.2%} | {max(excess[name]):.1%} |")
    losses = sum(moved["auto"] > min(moved["depth-first"], moved["join-greedy"]) for moved in graphs)
    print(f"\n`auto` moves more than a simple policy on {losses} graphs.")
    return 1 if losses or statistics.mean(excess["auto"]) > 0.03 or len(spilling) < 0.75 * len(graphs) else 0


if __name__ == "__main__":
    sys.exit(main())
