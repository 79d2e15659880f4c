#!/usr/bin/env python3
"""Measures the time and the memory of a check of a pretrained model, as ratios to eager mode in the same run.

The model is compiled beforehand, and the check is given that compiled function, as `fuseproof watch` does. Memory is
the proportional set size of this process and its children, less that of Python with its imports and of the compiler.
"""

import argparse
import contextlib
import ctypes
import gc
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import torch

sys.path[:0] = [str(Path(__file__).resolve().parents[2] / folder) for folder in ("python", "ci")]
from bench.torch_models import PRETRAINED, workload  # noqa: E402
from fuseproof.checking import compiler  # noqa: E402
from fuseproof.checking.stages import judge  # noqa: E402
from fuseproof.checking.subject import Subject, calls_of  # noqa: E402


def mib_in_use() -> float:
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    total = 0
    for process in ("self", *children):
        with contextlib.suppress(OSError, IndexError):
            total += int(Path(f"/proc/{process}/smaps_rollup").read_text().split("\nPss:")[1].split()[0])
    return total / 1024


def mib_at_rest() -> float:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return mib_in_use()


def peak_mib(work: Callable[[], object]) -> float:
    done, samples = threading.Event(), []

    def watch() -> None:
        while not done.wait(0.005):
            samples.append(mib_in_use())

    (watcher := threading.Thread(target=watch)).start()
    work()
    done.set()
    watcher.join()
    return max(samples)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=PRETRAINED)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--backward", action="store_true")
    parser.add_argument("--backend", default="inductor")
    given = parser.parse_args()
    torch.set_grad_enabled(given.backward)
    work = workload(given.model, torch.float32, given.tokens)
    model: torch.nn.Module = work.function
    weights = sum(each.nbytes for each in model.parameters()) / 2**20

    def call(function: Callable[..., object] = model) -> None:
        logits = function(*work.calls[0]).logits  # type: ignore[attr-defined]
        if given.backward:
            logits.backward(torch.ones_like(logits))
            model.zero_grad()

    def check() -> None:
        assert judge(subject, True, lambda phase, compiled_call=None: None).verdict == "pass"

    call()
    eager_mib = weights - mib_at_rest() + peak_mib(call)
    subject = Subject(model, calls_of(work.calls), given.backward, {"backend": given.backend})
    with compiler.compiled_afresh(subject, draws=False) as subject.compiled:
        call(subject.compiled)
        check_mib = weights - mib_at_rest() + peak_mib(check)
        pairs = [(seconds_of(check), statistics.median(seconds_of(call) for _ in range(5))) for _ in range(3)]
    ratios = sorted(checking / eager for checking, eager in pairs)
    print(f"time: {ratios[1]:.1f} eager calls ({ratios[0]:.1f} to {ratios[2]:.1f}), of {pairs[0][1]:.2f} s each")
    print(f"memory: {check_mib / eager_mib:.2f} times eager's peak, which is {eager_mib:.0f} MiB")


if __name__ == "__main__":
    main()
