"""The Python side of fuseproof: the way to its binary, a worker for `--target torch`, and `export`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

from fuseproof.launcher import binary_path, manual_path

__all__ = ["UnsupportedError", "binary_path", "export", "manual_path"]


class UnsupportedError(Exception):
    """The code does something that a `.fuse` case cannot say."""


def export(
    function_or_module: Callable[..., object],
    example_inputs: Sequence[object] | object,
    path: str | os.PathLike[str] | None = None,
    *,
    kwargs: Mapping[str, object] | None = None,
) -> str:
    """Runs the code once on the inputs, and returns what it did as a `.fuse` case, which it also writes to `path`.

    Parameters, buffers and captured tensors become further inputs. All tensors are left as they were. New tensors
    that the code leaves in its result, its module or its arguments, such as a cache, become further outputs.
    """
    # Imported here, because writing a script for a case must work without PyTorch.
    from fuseproof.exporting.trace import trace

    arguments = example_inputs if isinstance(example_inputs, tuple | list) else (example_inputs,)
    text = trace(function_or_module, tuple(arguments), dict(kwargs or {}))
    if path is not None:
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
    return text
