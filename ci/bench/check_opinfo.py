#!/usr/bin/env python3
"""Runs `fuseproof.check` on the samples of the operators in PyTorch's OpInfo database, and prints each alarm.

It needs the packages numpy and expecttest. The samples of an operator go in one function, and so in one compilation.
"""

import argparse
import random
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
import fuseproof  # noqa: E402

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}


def check(info: Any, given: argparse.Namespace) -> fuseproof.Report | fuseproof.Proof | None:  # noqa: ANN401
    dtype = DTYPES[given.dtype]
    backward = given.backward and info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    torch.manual_seed(0)
    samples = list(info.sample_inputs("cpu", dtype, requires_grad=backward))
    samples = random.Random(0).sample(samples, min(given.samples, len(samples)))
    operator = info.op

    def on_each_sample(*calls: Any) -> list[object]:  # noqa: ANN401
        return [operator(*args, **kwargs) for args, kwargs in calls]

    calls = tuple(((sample.input, *sample.args), sample.kwargs) for sample in samples)
    judge = fuseproof.verify if given.prove else fuseproof.check
    return judge(on_each_sample, calls, backward=backward, backend=given.backend) if samples else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operators", nargs="+", metavar="NAME", help="default: all, in a shuffled order")
    parser.add_argument(
        "--part", type=int, nargs=2, default=(0, len(op_db)), metavar=("FROM", "TO"), help="of that order"
    )
    parser.add_argument("--samples", type=int, default=5, help="the most for one operator (default 5)")
    parser.add_argument("--dtype", choices=DTYPES, default="f32")
    parser.add_argument("--backward", action="store_true")
    parser.add_argument("--prove", action="store_true", help="run `fuseproof.verify` instead")
    parser.add_argument("--backend", default="inductor")
    given = parser.parse_args()
    infos = [info for info in op_db if DTYPES[given.dtype] in info.supported_dtypes("cpu")]
    random.Random(0).shuffle(infos)
    verdicts: Counter[str] = Counter()
    for info in infos[slice(*given.part)]:
        is_chosen = not given.operators or info.full_name in given.operators
        if is_chosen and (report := check(info, given)) is not None:
            verdicts[report.verdict] += 1
            told = report if report.verdict in ("fail", "unsafe") else report.verdict
            print(f"{info.full_name}: {told} {report.reason or ''}", flush=True)
    print(f"{verdicts.total()} operators: {dict(verdicts)}")


if __name__ == "__main__":
    main()
