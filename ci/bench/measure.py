"""Runs the built fuseproof, and says what that took."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
FUSEPROOF = os.environ.get("FUSEPROOF", str(ROOT / "build/release/bin/fuseproof"))


@dataclass
class Measured:
    result: Any
    seconds: float
    cpu_seconds: float
    mib: float


def measure(*arguments: object) -> Measured:
    """The result is what the command prints with --json. CPU time and memory include its workers."""
    start = time.monotonic()
    command = [FUSEPROOF, *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return Measured(result, time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
