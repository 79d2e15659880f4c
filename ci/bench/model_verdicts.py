#!/usr/bin/env python3
"""Checks exported models on right targets and on wrong ones, and prints a table of the verdicts.

    model_verdicts.py FUSEPROOF FOLDER [TARGET...]

FOLDER is what export_models.py wrote, and the right targets are `sim` and `torch` unless others are named. The wrong
ones are eager PyTorch with a mistake: it zeroes one column of a middle layer, or returns NaN or zeros. Run this script
with a Python that has PyTorch. It exits 1 after a false alarm, or if a mistake that must be seen is not.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
MISTAKES = ("column", "nan", "zeros")


def run_with_mistake(run: Callable[[Json], Json], request: Json, mistake: str) -> Json:
    (call,) = request["cases"][0]["calls"]
    matrices = [x for x in call["inputs"] if len(x["shape"]) == 2 and "f" in x["dtype"] and min(x["shape"]) > 1]
    weights = matrices[len(matrices) // 2]
    storage = call["storages"][weights["storage"]]
    original = storage["bytes"]
    if mistake == "column":
        # A row of the weights gives one column of the layer's result, or takes one of its operand.
        digits = len(original) // weights["shape"][0]
        storage["bytes"] = "0" * digits + original[digits:]
    answer = run(request)
    (result,) = answer["results"][0]["calls"]
    result["storages"][weights["storage"]] = original
    if mistake != "column":
        logits = result["outputs"][0]["storage"]
        result["storages"][logits] = ("f" if mistake == "nan" else "0") * len(result["storages"][logits])
    return answer


def serve_as_wrong_target() -> None:
    sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
    from fuseproof.worker import Worker

    worker = Worker()
    hello = json.loads(input())
    greeting = worker.hello({**hello, "target": "torch:eager", "options": {}})
    print(json.dumps({**greeting, "baseline": False, "script": ""}), flush=True)
    for line in sys.stdin:
        print(json.dumps(run_with_mistake(worker.run, json.loads(line), hello["options"]["mistake"])), flush=True)


def main() -> int:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    fuseproof, folder, *targets = sys.argv[1:]
    targets = targets or ["sim", "torch"]
    os.environ.setdefault("FUSEPROOF_PYTHON", sys.executable)

    def check(model: Path, *flags: str) -> Json:
        printed = subprocess.run([fuseproof, "check", model, "--json", *flags], stdout=subprocess.PIPE, check=False)
        return dict(json.loads(printed.stdout))

    print("| model |", *(f"{name} |" for name in [*targets, *MISTAKES]))
    print("| --- " * (1 + len(targets) + len(MISTAKES)) + "|")
    is_fine = False
    errors = 0
    with tempfile.TemporaryDirectory() as scratch:
        wrong_target = Path(scratch, "wrong-target")
        wrong_target.write_text(
            f"#!/bin/sh\nexec {shlex.join([sys.executable, os.path.abspath(__file__), '--serve'])}\n"
        )
        wrong_target.chmod(0o755)
        for model in sorted(Path(folder).glob("*-*-*.fuse")):
            cells = []
            for target in targets:
                report = check(model, "--target", target)
                errors += report["verdict"] not in (("pass", "unknown") if "bf16" in model.stem else ("pass",))
                cells.append(f"{report['verdict']}, {report['undecided_fraction']:.1%}, {report['resolution']:.1g}")
            for mistake in MISTAKES:
                report = check(model, "--target", str(wrong_target), "--target-option", f"mistake={mistake}")
                is_seen = [alarm["kind"] for alarm in report["alarms"]] == ["wrong value"]
                errors += not is_seen and (mistake != "column" or "f32" in model.stem)
                cells.append("seen" if is_seen else report["verdict"])
            print(f"| {model.stem} |", *(f"{cell} |" for cell in cells), flush=True)
            is_fine = errors == 0
    return 0 if is_fine else 1


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve_as_wrong_target()
    else:
        sys.exit(main())
