#!/usr/bin/env python3
"""Runs the scripts of corpus/torch/repros with this Python's PyTorch, and says for each whether its bug shows.

Each runs in a process and a cache of graphs of its own, forked from one that has imported the compiler. The exit status
is 1 if a script ends in some other way than a failed assertion, a crash or a success.
"""

import argparse
import multiprocessing
import runpy
import sys
import uuid
import warnings
from pathlib import Path

import torch
import torch._inductor.compile_fx
import torch._inductor.cpu_vec_isa

FOLDER = Path(__file__).resolve().parents[2] / "corpus/torch/repros"
WRONG_RESULT = 10


def run(script: Path) -> None:
    warnings.simplefilter("ignore")
    torch.compiler.config.cache_key_tag = uuid.uuid4().hex
    try:
        runpy.run_path(str(script), run_name="__main__")
    except AssertionError:
        sys.exit(WRONG_RESULT)


def outcome_of(script: Path) -> str:
    process = multiprocessing.get_context("fork").Process(target=run, args=(script,))
    process.start()
    process.join()
    if (process.exitcode or 0) < 0:
        return "crash"
    return {0: "right", WRONG_RESULT: "wrong"}.get(process.exitcode or 0, "error")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of folders in corpus/torch/repros (default: all)")
    parser.add_argument("--without-compiler", action="store_true", help="to show that a script can pass")
    options = parser.parse_args()
    names = options.names or sorted(folder.name for folder in FOLDER.iterdir())
    if options.without_compiler:
        torch.compiler.set_stance("force_eager")
    torch._inductor.config.compile_threads = 1
    if not torch._inductor.cpu_vec_isa.pick_vec_isa():
        sys.exit("Inductor falls back to scalar code here, in which some of these bugs do not show.")
    print(f"PyTorch {torch.__version__}", flush=True)
    outcomes = []
    for name in names:
        outcomes.append(outcome_of(FOLDER / name / "repro.py"))
        print(f"{outcomes[-1]} {name}", flush=True)
    return int("error" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
