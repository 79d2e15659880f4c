"""The setting in which the reference runs, so that nothing in it is compiled or reaches the program round the check."""

import contextlib
import importlib
import io
import sys
import warnings
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """The function runs many times, and what it prints is of no use."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    """Parts of the function may have their own `torch.compile`. So has `cond`, which needs it for gradients."""
    cond = importlib.import_module("torch._higher_order_ops.cond")
    operator = cond.cond_op

    def branch(*args: Any) -> object:  # noqa: ANN401
        if sys._getframe(1).f_code.co_name != "_cond_op_wrapper":
            return operator(*args)
        condition, then, otherwise, operands = args
        return (then if condition else otherwise)(*operands)

    with torch.compiler.set_stance("force_eager"), mock.patch.object(cond, "cond_op", branch):
        yield


@contextlib.contextmanager
def outside_checkpoints() -> Iterator[None]:
    """Activation checkpointing counts the tensors that are saved within it, and ours must not be among them."""
    autograd, suspended = torch._C._autograd, []
    while hooks := autograd._top_saved_tensors_default_hooks(True):
        suspended.append(hooks)
        autograd._pop_saved_tensors_default_hooks()
    try:
        yield
    finally:
        for hooks in reversed(suspended):
            autograd._push_saved_tensors_default_hooks(*hooks)
