import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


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
