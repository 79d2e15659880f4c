"""Has the binary read a case, since only it knows every rule of the language."""

import re
import subprocess
from pathlib import Path

from fuseproof import UnsupportedError
from fuseproof.exporting.statements import Line
from fuseproof.launcher import find_binary

BAD_INPUT = 2


def require_accepted(file: Path, lines: list[Line]) -> None:
    """Without a binary it checks nothing. `lines` are those of the file."""
    if not (binary := find_binary()):
        return
    command = [binary, "compile", str(file), "--emit", "graph"]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace")
    if done.returncode != BAD_INPUT:
        return
    if located := re.match(rf"{re.escape(str(file))}:(\d+):\d+: error: (.*)", done.stderr):
        origin = lines[min(int(located[1]), len(lines)) - 1].origin or "cannot export the code"
        raise UnsupportedError(f"{origin}: the language refuses it: {located[2]}")
    raise UnsupportedError(f"{binary} refuses the case: {done.stderr.strip().removeprefix(f'{file}: error: ')}")
