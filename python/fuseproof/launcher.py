"""Finds the files that were installed with this package, and starts the binary."""

import os
import shutil
import signal
import sys
from pathlib import Path
from typing import NoReturn


def binary_path() -> Path:
    """Returns the `fuseproof` binary that was installed with this package, or raises FileNotFoundError.

    Run directly, it uses $FUSEPROOF_PYTHON or `python3` for `--target torch`. To have it use this interpreter, run
    `[sys.executable, "-m", "fuseproof", ...]` instead.
    """
    return _installed("bin/fuseproof")


def find_binary() -> str | None:
    """A checkout has no installed binary, and may have its own on the PATH."""
    try:
        return str(binary_path())
    except FileNotFoundError:
        return shutil.which("fuseproof")


def manual_path() -> Path:
    """Returns the folder of the manual, which starts at its README.md, or raises FileNotFoundError."""
    return _installed("share/doc/fuseproof")


def _installed(name: str) -> Path:
    # In a wheel the package is the install prefix. `cmake --install` puts the package inside the prefix instead.
    package = Path(__file__).absolute().parent
    prefix = package.parents[3] if package.match("share/fuseproof/python/fuseproof") else package
    if not (prefix / name).exists():
        raise FileNotFoundError(f"there is no {prefix / name}. Install fuseproof with pip, which brings it")
    return prefix / name


def main() -> NoReturn:
    """Replaces this process by the binary, which so gets its streams and signals and gives its exit status."""
    if not os.environ.get("FUSEPROOF_PYTHON"):
        os.environ["FUSEPROOF_PYTHON"] = sys.executable
    # Python ignores these two as it starts, and a signal that is ignored stays so across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        binary = str(binary_path())
        os.execv(binary, [binary, *sys.argv[1:]])
    except OSError as error:
        _give_up(f"cannot start the binary: {error}")


def print_manual_path() -> None:
    try:
        print(manual_path())
    except OSError as error:
        _give_up(f"cannot find the manual: {error}")


def _give_up(message: str) -> NoReturn:
    print(f"fuseproof: {message}", file=sys.stderr)
    # An uncaught exception would exit 1, which means that a wrong result was found.
    sys.exit(3)
