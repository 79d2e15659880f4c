"""The tests of `fuseproof.check` and `verify`, on the PyTorch that the corpus is for and on the newest that pip has."""

import sys

from night.context import ROOT, Night
from night.results import Result

TESTS = "test_check or test_reduce or test_watch or test_verify"


def _test_with(night: Night, python: str) -> Result:
    version = night.require(python, "-c", "import torch; print(torch.__version__)").strip()
    said = night.require(
        sys.executable, ROOT / "props/python/run.py", "-k", TESTS, FUSEPROOF_PYTHON=python, ALL_CASES="1"
    )
    return Result("passed", f"With PyTorch {version}: {said.strip().splitlines()[-1]}.")


def pinned(night: Night, seconds: float) -> Result:
    installing = night.run(ROOT / "ci/install-torch", FUSEPROOF_PYTHON="")
    if installing.returncode != 0:
        return Result("inconclusive", "PyTorch could not be installed.", log=installing.stderr)
    return _test_with(night, installing.stdout.strip())


def newest(night: Night, seconds: float) -> Result:
    folder = ROOT / "build/newest-torch"
    night.build("install", "python3-venv", "python3-dev", "g++")
    night.require(sys.executable, "-m", "venv", folder)
    night.require(folder / "bin/pip", "install", "--quiet", "--upgrade", "torch", "numpy")
    return _test_with(night, str(folder / "bin/python"))
