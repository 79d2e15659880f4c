"""Autograd refuses to run in a forked child once the parent has started its threads.

It starts one for each device that it finds at the first backward pass. A build for CUDA finds one even on a machine
without a GPU, if anything has been compiled by then, since fake tensors register a fake device.
"""

import functools
from pathlib import Path

import torch

from fuseproof.checking.isolation import isolated

REFUSAL = "autograd's threading in combination with fork"


class AutogradRefusesError(Exception):
    """The check cannot be made in this child."""


def _backward_starts_threads() -> bool:
    with torch.inference_mode(False), torch.enable_grad():
        torch.ones((), device="cpu", requires_grad=True).neg().backward()
    return any(name.read_bytes().startswith(b"pt_autograd") for name in Path("/proc/self/task").glob("*/comm"))


@functools.cache
def settle_without_threads() -> None:
    """Makes the first backward pass now, if a trial in a child shows that it would start no thread."""

    def would_start_none(status: object) -> bool:
        try:
            return not _backward_starts_threads()
        except RuntimeError:
            return False

    if isolated(would_start_none, lambda phase, compiled_call=None: None) is True:
        _backward_starts_threads()
