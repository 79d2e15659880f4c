import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
pinned = pytest.mark.skipif(not torch.__version__.startswith("2.14.1"), reason="the corpus is marked for 2.14.1")
hides_a_short_race = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() == "AVX512", reason="with AVX-512 the race shows at three elements already"
)
slow = pytest.mark.skipif("ALL_CASES" not in os.environ, reason="only the test PyTorch.all runs it")


def run_script(text, tmp_path):
    (tmp_path / "repro.py").write_text(text)
    # -I leaves our package out of reach.
    return subprocess.run([sys.executable, "-I", tmp_path / "repro.py"], capture_output=True, text=True)


@pytest.fixture
def fuseproof(tmp_path):
    """Runs the binary with --json in an empty folder, and returns its exit status and its answer."""

    def run(*words):
        environment = os.environ | {"FUSEPROOF_PYTHON": sys.executable}
        done = subprocess.run(
            ["fuseproof", *map(str, words), "--json"], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.returncode, json.loads(done.stdout) if done.stdout.startswith("{") else done.stdout + done.stderr

    return run


@pytest.fixture
def corpus():
    return ROOT / "corpus"
