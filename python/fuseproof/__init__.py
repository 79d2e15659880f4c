"""The Python side of fuseproof: `check`, `verify` and `export` for your own code, and the way to the binary."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from fuseproof.checking.report import Report
from fuseproof.checking.subject import Call, Subject, calls_of, uncompiled
from fuseproof.launcher import binary_path, manual_path
from fuseproof.verifying.proof import Proof

if TYPE_CHECKING:
    import torch

__all__ = [
    "Call",
    "Proof",
    "Report",
    "UnsupportedError",
    "assert_correct",
    "binary_path",
    "check",
    "export",
    "manual_path",
    "verify",
]


class UnsupportedError(Exception):
    """The code does something that a `.fuse` case or a script cannot say, or that cannot be proved here."""


def _is_for_jax(function: object, calls: list[Call]) -> bool:
    """A program that has not imported JAX has no such function, and does not pay for the import."""
    if not (jax := sys.modules.get("jax")):
        return False
    if isinstance(function, jax.stages.Wrapped):
        return True
    arguments = jax.tree.leaves([(list(call.args), dict(call.kwargs)) for call in calls])
    if any(isinstance(x, jax.Array | jax.ShapeDtypeStruct) for x in arguments):
        raise TypeError("verify takes a JAX function as jax.jit returned it, since that says what is donated")
    return False


def check(
    function: Callable[..., object], /, *calls: object, backward: bool = False, isolate: bool = True, **options: object
) -> Report:
    """Compiles the function or module with `torch.compile(function, **options)`, and judges it against eager mode.

    Each call is a tuple of arguments, a dictionary of keyword arguments, or a `Call`. The calls run in order, and each
    sees what the earlier ones wrote. With `backward`, the gradients are compared too. Afterwards all tensors, gradients
    and random generators are as they were. The check runs in a child process where it can, unless `isolate` is false.
    """
    # Imported here, because the command and the pytest plugin must work without PyTorch.
    from fuseproof.checking.stages import check_subject

    if not callable(function):
        raise TypeError(f"check takes a function or a module first, and not a {type(function).__name__}")
    return check_subject(Subject(uncompiled(function), calls_of(calls), bool(backward), options), isolate)


def assert_correct(
    function: Callable[..., object], /, *calls: object, backward: bool = False, isolate: bool = True, **options: object
) -> Report:
    """Runs `check`, and raises an AssertionError that holds the report unless the verdict is `pass`."""
    __tracebackhide__ = True
    report = check(function, *calls, backward=backward, isolate=isolate, **options)
    if not report:
        raise AssertionError(str(report))
    return report


def verify(
    function: Callable[..., object],
    /,
    *calls: object,
    backward: bool = False,
    device: str | torch.device | None = None,
    isolate: bool = True,
    **options: object,
) -> Proof:
    """Compiles the function or module with `torch.compile(function, **options)`, and proves what Inductor decided.

    The calls are given as for `check`, and the verdict holds for all data of their shapes. No kernel is built. With
    `device="cuda"` the schedule for a GPU is proved, also on a machine that has none. A release of PyTorch or a back
    end that cannot be proved raises UnsupportedError.

    Of a function that `jax.jit` returned, XLA's buffer assignment is proved. The options are then XLA's.
    """
    if not callable(function):
        raise TypeError(f"verify takes a function or a module first, and not a {type(function).__name__}")
    if _is_for_jax(function, calls_of(calls, "verify")):
        from fuseproof.xla.verify import verify_jitted

        if backward:
            raise ValueError("backward is for PyTorch; give verify a jitted function that calls jax.grad")
        return verify_jitted(function, calls_of(calls, "verify"), None if device is None else str(device), options)
    from fuseproof.verifying.verify import verify_subject

    return verify_subject(
        Subject(uncompiled(function), calls_of(calls, "verify"), bool(backward), options), device, isolate
    )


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
