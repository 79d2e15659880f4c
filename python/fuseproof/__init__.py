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

    Parameters, buffers and captured tensors become further inputs. Data that is too large to list goes in a file beside
    `path`, with the same stem and the suffix `.safetensors`. All tensors and their gradients are left as they were.
    New tensors that the code leaves in its result, its module, its arguments, a `.grad` or an optimizer become further
    outputs. What a case cannot say raises UnsupportedError, and then no file has changed.
    """
    # Imported here, because writing a script for a case must work without PyTorch.
    from fuseproof.exporting.files import export_to

    arguments = example_inputs if isinstance(example_inputs, tuple | list) else (example_inputs,)
    return export_to(path, function_or_module, tuple(arguments), dict(kwargs or {}))
