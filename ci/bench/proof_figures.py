#!/usr/bin/env python3
"""proof_figures.py [CASES [FAULT...]]: the verdicts on generated programs, each compiled alone.

A case that the screen suspects also runs on the real kernels. With faults, the cases run once under each, and only
interpreted. FUSEPROOF_PYTHON names the Python that has PyTorch, and SEED the first case.
"""

import json
import os
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measure import ROOT, measure

PROOF = "a proof that is "


def run(cases: int, fault: str, folder: Path) -> None:
    log, worker = folder / f"{fault}.log", folder / "worker"
    python = os.environ.get("FUSEPROOF_PYTHON", str(ROOT / "build/torch/bin/python"))
    worker.write_text(f"#!/bin/sh\nexec {shlex.join([python, str(ROOT / 'ci/bench/proof_worker.py')])}\n")
    worker.chmod(0o755)
    os.environ.update(PROOF_LOG=str(log), INDUCTOR_FAULT=fault)
    flags = ["--batch", 1, "--no-reduce", "--out", folder / f"{fault}.findings", "--seed", os.environ.get("SEED", 1)]
    flags += ["--target-option", "real-every=1000000"]
    result = measure("fuzz", "--target", worker, "--cases", cases, *flags).result

    print(f"{fault or 'no fault'}: {result['cases']} cases, {result['refused']} refused")
    for feature, count in result["cases_by_feature"].items():
        if feature.startswith(PROOF):
            print(f"  {feature.removeprefix(PROOF)}: {count}")
    kinds = Counter[str]()
    for finding in result["findings"]:
        alarms = finding["alarms"]
        is_refuted = any(alarm["oracle"] == "checker" for alarm in alarms)
        is_unseen = "proved, but not seen" in alarms[0]["message"]
        kind = "refuted, and not seen" if is_unseen else "refuted, and seen" if is_refuted else "seen, and not refuted"
        kinds[kind] += 1
        if kind != "refuted, and seen" and not fault:
            print(f"  {kind}: {finding['folder']}: {alarms[0]['message'][:200]}")
    print(f"  findings: {dict(kinds)}")
    records = list(map(json.loads, log.read_text().splitlines()))
    pairs = Counter((record["memory"], "a hazard" if record["hazards"] else "none") for record in records)
    print(f"  the memory verdict, and what brute force finds: {dict(pairs)}")
    for record in records:
        if record["memory"] == ("safe" if record["hazards"] else "unsafe"):
            print(f"  they disagree: {record['hazards']}\n{record['text'][:1200]}")


def main() -> int:
    cases = int(sys.argv[1]) if sys.argv[1:] else 2200
    folder = Path(tempfile.mkdtemp(prefix="fuseproof-proofs-"))
    for fault in sys.argv[2:] or [""]:
        run(cases, fault, folder)
    print(f"The findings are in {folder}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
