"""Finds the lines of the user's source."""

import inspect
import linecache
import os
import sys
import types
from collections.abc import Callable

from fuseproof.checking.objects import OURS_AND_PYTORCHS
from fuseproof.checking.report import SourceLine

NOT_THE_USERS = (*OURS_AND_PYTORCHS, os.path.join(os.path.dirname(os.__file__), "contextlib.py"), "<eval_with_key>")
MOST_LINES_OF_DECORATORS = 10
# The user's frames end where ours begin.
CALLER = os.path.join(os.path.dirname(__file__), "runner.py")


def line_at(file: str, number: int) -> SourceLine:
    return SourceLine(file, number, linecache.getline(file, number).strip())


def users_line() -> SourceLine | None:
    """Returns the innermost line that is running outside PyTorch. A model made of PyTorch's modules has none."""
    frame: types.FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename != CALLER:
        if not frame.f_code.co_filename.startswith(NOT_THE_USERS):
            return line_at(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return None


def definition_of(function: Callable[..., object]) -> list[SourceLine]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    is_users = code and not code.co_filename.startswith(NOT_THE_USERS)
    if not code or not is_users:
        return []
    lines = [line_at(code.co_filename, code.co_firstlineno + skipped) for skipped in range(MOST_LINES_OF_DECORATORS)]
    return [next((line for line in lines if line.text.startswith(f"def {code.co_name}(")), lines[0])]


def where_raised(error: BaseException) -> list[SourceLine]:
    lines = []
    entry = error.__traceback__
    while entry:
        # The code that Inductor generates is a module of PyTorch's, in a file of the cache.
        is_generated = str(entry.tb_frame.f_globals.get("__name__")).startswith("torch.")
        if not (is_generated or entry.tb_frame.f_code.co_filename.startswith(NOT_THE_USERS)):
            lines.append(line_at(entry.tb_frame.f_code.co_filename, entry.tb_lineno))
        entry = entry.tb_next
    return lines[-1:]
