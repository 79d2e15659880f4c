#!/usr/bin/env python3
"""Runs `fuseproof.check` on models that PyTorch compiles rightly, and exits 1 on an alarm or an `unknown` in f32."""

import argparse
import itertools
import sys
from pathlib import Path

import torch

sys.path[:0] = [str(Path(__file__).resolve().parents[2] / folder) for folder in ("python", "ci")]
import fuseproof  # noqa: E402
from bench.torch_models import PRETRAINED, SMALL, workload  # noqa: E402

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
PASSES = ("forward", "backward")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=[*SMALL, *PRETRAINED], default=[*SMALL, *PRETRAINED])
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--passes", nargs="+", choices=PASSES, default=PASSES)
    parser.add_argument("--tokens", type=int, default=128, help="for a pretrained model (default 128)")
    parser.add_argument("--backend", default="inductor")
    given = parser.parse_args()
    status = 0
    for name, dtype, which in itertools.product(given.models, given.dtypes, given.passes):
        work = workload(name, DTYPES[dtype], given.tokens)
        # An optimiser's step needs gradients either way.
        with torch.set_grad_enabled(which == "backward" or name == "adamw"):
            report = fuseproof.check(work.function, *work.calls, backward=which == "backward", backend=given.backend)
        undecided = f"{report.undecided / max(report.elements, 1):.2%} of {report.elements:,} undecided"
        resolution = f", resolution {report.resolution:.1e}" if report.resolution else ""
        print(
            f"{name} {dtype} {which}: {report.verdict}, {undecided}{resolution}, {report.noisy_runs} runs", flush=True
        )
        if report.verdict == "fail" or (report.verdict == "unknown" and dtype == "f32"):
            print(report, flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
