"""Runs the built fuseproof, and says what that took."""

import contextlib
import ctypes
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
FUSEPROOF = os.environ.get("FUSEPROOF", str(ROOT / "build/release/bin/fuseproof"))

PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Measured:
    result: Any
    seconds: float
    cpu_seconds: float
    mib: float


def measure(*arguments: object) -> Measured:
    """The result is what the command prints with --json. CPU time and memory include its workers."""
    # A job may end without waiting for its worker. That orphan must come to us, or its time would be lost.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    start = time.monotonic()
    command = [FUSEPROOF, *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        result = json.load(process.stdout)
        usages = [os.wait4(process.pid, 0)[2]]
    seconds = time.monotonic() - start
    with contextlib.suppress(ChildProcessError):
        while True:
            usages.append(os.wait4(-1, 0)[2])
    cpu_seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return Measured(result, seconds, cpu_seconds, max(usage.ru_maxrss for usage in usages) / 1024)
