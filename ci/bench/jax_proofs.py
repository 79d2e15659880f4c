#!/usr/bin/env python3
"""Proves the buffer assignments of the programs in jax_programs, and prints a line for each. It needs JAX.

The exit status is 1 if a program is not safe.
"""

import argparse
import os
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "ci"), str(ROOT / "python")]
os.environ |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}

import jax  # noqa: E402  It reads the environment as it loads.

import fuseproof  # noqa: E402
from bench.jax_programs import kernels, sharded, steps  # noqa: E402
from fuseproof.xla.gpus import absent_gpus  # noqa: E402


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of programs (default: all)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="cuda needs JAX's plugin, and no GPU")
    given = parser.parse_args()
    devices = absent_gpus(sharded.DEVICES) if given.device == "cuda" else jax.devices()
    programs = {each.name: each for each in kernels.PROGRAMS + steps.PROGRAMS + sharded.programs(devices)}
    if unknown := set(given.names) - set(programs):
        parser.error(f"there is no program {min(unknown)}")
    verdicts: Counter[str] = Counter()
    for program in map(programs.__getitem__, given.names or programs):
        jitted = jax.jit(program.function, donate_argnums=program.donated, **program.jit_options)
        options = program.gpu_options if given.device == "cuda" else {}
        proof = fuseproof.verify(jitted, tuple(program.arguments), device=given.device, **options)  # type: ignore[arg-type]
        verdicts[proof.verdict] += 1
        seconds = ", ".join(f"{seconds:.2f} s {what}" for what, seconds in proof.seconds.items())
        print(
            f"{proof.verdict} {program.name}: {proof.checked['steps']} steps, {seconds}" if proof else proof, flush=True
        )
    print(f"{verdicts['safe']} of {verdicts.total()} programs are safe, with jax {jax.__version__} for {given.device}")
    return int(verdicts["safe"] < verdicts.total())


if __name__ == "__main__":
    sys.exit(main())
