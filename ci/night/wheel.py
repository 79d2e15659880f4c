"""The wheel, which takes a compilation of its own and so is too slow to build for every commit."""

import shutil

from night.context import ROOT, Night
from night.results import Result


def run(night: Night, seconds: float) -> Result:
    if not any(shutil.which(name) for name in ("micromamba", "mamba", "conda")):
        return Result("inconclusive", "The wheel was not built, because there is no micromamba, mamba or conda.")
    folder = ROOT / "build/nightly/wheel"
    shutil.rmtree(folder, ignore_errors=True)
    night.build("wheel", str(folder))
    (wheel,) = folder.glob("*.whl")
    night.require(ROOT / "ci/internal/check-wheel", wheel)
    return Result("passed", f"{wheel.name} ({wheel.stat().st_size / 1e6:.1f} MB) works in a new virtual environment.")
