"""The stages that need PyTorch: its campaigns, and the tests of `fuseproof.check` and `verify`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from night import campaigns
from night.context import ROOT, Night
from night.results import Result

TESTS = "test_check or test_reduce or test_watch or test_verify"
CACHE_BYTES = 2**30


def _test_with(night: Night, python: str) -> Result:
    version = night.require(python, "-c", "import torch; print(torch.__version__)").strip()
    said = night.require(
        sys.executable, ROOT / "props/python/run.py", "-k", TESTS, FUSEPROOF_PYTHON=python, ALL_CASES="1"
    )
    return Result("passed", f"With PyTorch {version}: {said.strip().splitlines()[-1]}.")


def _with_pinned(night: Night, stage: Callable[[str], Result]) -> Result:
    installing = night.run(ROOT / "ci/install-torch", FUSEPROOF_PYTHON="")
    if installing.returncode != 0:
        return Result("inconclusive", "PyTorch could not be installed.", log=installing.stderr)
    return stage(installing.stdout.strip())


def pinned(night: Night, seconds: float) -> Result:
    return _with_pinned(night, partial(_test_with, night))


def _prune(cache: Path) -> None:
    """Keeps the newest files. Inductor builds again whatever it misses."""
    total = 0
    for file in sorted(filter(Path.is_file, cache.rglob("*")), key=lambda file: -file.stat().st_mtime):
        total += file.stat().st_size
        if total > CACHE_BYTES:
            file.unlink()


def campaign(target: str, out: str, night: Night, seconds: float) -> Result:
    def run(python: str) -> Result:
        cache = night.corpus / "inductor"
        environment = {"FUSEPROOF_PYTHON": python, "TORCHINDUCTOR_CACHE_DIR": str(cache)}
        try:
            # A planted fault is one of our own compiler.
            return campaigns.fuzz(replace(night, fault=None), "release", target, seconds, out, **environment)
        finally:
            _prune(cache)

    return _with_pinned(night, run)


def newest(night: Night, seconds: float) -> Result:
    folder = ROOT / "build/newest-torch"
    night.build("install", "python3-venv", "python3-dev", "g++")
    night.require(sys.executable, "-m", "venv", folder)
    night.require(folder / "bin/pip", "install", "--quiet", "--upgrade", "torch", "numpy")
    return _test_with(night, str(folder / "bin/python"))
