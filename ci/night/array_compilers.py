"""The stages for the newest releases of JAX, ONNX Runtime and OpenVINO, which show when a format has changed."""

import os
from dataclasses import replace
from functools import cache

from night import campaigns
from night.context import ROOT, Night, binary, last_lines
from night.results import Result


@cache
def _install() -> tuple[int, str, str]:
    done = Night(ROOT, ROOT, 0, 0).run(ROOT / "ci/install-compilers", "--newest")
    return done.returncode, done.stdout.strip(), done.stderr


def campaign(target: str, night: Night, seconds: float) -> Result:
    status, python, log = _install()
    if status != 0:
        return Result("inconclusive", "The compilers could not be installed.", log=log)
    # A planted fault is one of our own compiler.
    return campaigns.fuzz(replace(night, fault=None), "release", target, seconds, target, FUSEPROOF_PYTHON=python)


def proofs(night: Night, _seconds: float) -> Result:
    status, python, log = _install()
    if status != 0:
        return Result("inconclusive", "The compilers could not be installed.", log=log)
    path = f"{binary('release').parent}{os.pathsep}{os.environ['PATH']}"
    runs = [
        night.run(python, ROOT / "ci/bench/jax_proofs.py", "--device", device, PATH=path) for device in ("cpu", "cuda")
    ]
    summary = " ".join(f"{last_lines(run.stdout, 1) or 'No program was proved'}." for run in runs)
    log = "".join(run.stdout + last_lines(run.stderr) for run in runs if run.returncode != 0)
    return Result("failed" if any(run.returncode for run in runs) else "passed", summary, log=log)
