"""Tells the user where in their code something happened."""

import inspect
import os
import warnings

import torch

LIBRARIES = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep)
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_users(file: str) -> bool:
    # The folder of installed packages may lie inside that of the standard library.
    is_standard = file.startswith(STANDARD_LIBRARY) and "-packages" not in file.removeprefix(STANDARD_LIBRARY)
    return not is_standard and not file.startswith((*LIBRARIES, "<frozen", "<eval_with_key>"))


def users_line() -> str:
    frame = inspect.currentframe()
    while frame and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "PyTorch"


def warn(what_it_does: str) -> None:
    warnings.warn(f"{users_line()} {what_it_does}", stacklevel=1)
