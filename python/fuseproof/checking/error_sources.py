"""Three ways to learn how large an operator's rounding errors can be, without knowing what it computes.

Each runs the operator on copies of its operands, and gives an error that is then added to the real results. So none
changes what the operator means, and a wrong decomposition cannot excuse a wrong result.
"""

import math
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from unittest import mock

import torch
from torch._decomp import decomposition_table
from torch.utils import _pytree as pytree

from fuseproof.checking.noise import ErrorSource, Shaker, ShakingEach, unit_error, with_tensors
from fuseproof.checking.operators import MOVES, SELECTIONS, Operation
from fuseproof.checking.tensors import is_float, is_narrow, tensors_in

AddError = Callable[[list[torch.Tensor]], None]
WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}
# Every compiler gives these their correctly rounded result in f32 and f64.
CORRECTLY_ROUNDED = ("add", "sub", "mul")


def _computes(operation: Operation) -> bool:
    is_accumulating = operation.named.get("accumulate") or operation.named.get("reduce")
    return bool(is_accumulating) or not operation.operator.matches(MOVES, SELECTIONS)


def _floats_in_pairs(
    results: list[torch.Tensor], others: list[torch.Tensor]
) -> list[tuple[torch.Tensor, torch.Tensor]]:
    pairs = zip(results, others, strict=True) if len(results) == len(others) else ()
    return [(ours, other) for ours, other in pairs if is_float(ours) and is_float(other) and ours.shape == other.shape]


def _add_finite(tensor: torch.Tensor, error: torch.Tensor) -> None:
    tensor.add_(error.nan_to_num(0, 0, 0))


def _error_of_long_sum(terms: torch.Tensor, count: int) -> float:
    """Rounding errors grow with the root of the count if they are random, and faster if the terms are much alike."""
    if count < 32 or terms.is_complex():
        return 0
    sizes = terms.flatten()[: min(count, 1 << 16)].abs().to(torch.promote_types(terms.dtype, torch.float32))
    # Of PyTorch's sums, only a scatter adds one term after another in the dtype itself.
    serial = sizes.new_zeros(1).index_add_(0, torch.zeros_like(sizes, dtype=torch.int64), sizes)
    drift = abs(float(serial) / (float(sizes.sum(dtype=torch.float64)) or math.inf) - 1) if float(serial) else 0
    return max(unit_error(sizes.dtype) * math.sqrt(count) / 8, drift if math.isfinite(drift) else 0)


def from_shaken_operands(operation: Operation, shaker: Shaker) -> AddError | None:
    """A stable algorithm gives the exact result for slightly different operands. This shows cancellation and poles."""
    floats = [tensor for tensor in operation.operands if is_float(tensor) and tensor.numel()]
    is_simple = operation.operator.name in CORRECTLY_ROUNDED and operation.named.get("alpha", 1) == 1
    if not floats or not _computes(operation) or (is_simple and not any(map(is_narrow, floats))):
        return None

    def shaken(tensor: torch.Tensor) -> torch.Tensor:
        copy = tensor.clone()
        if is_float(copy) and copy.numel():
            shaker.shake(copy, unit_error(copy.dtype), may_cancel=False)
        return copy

    changed = with_tensors(operation, shaken)
    others = changed.results(changed.run())

    def add_error(results: list[torch.Tensor]) -> None:
        terms = max(floats, key=torch.numel)
        for ours, other in _floats_in_pairs(results, others):
            error = other - ours
            # The operator may add many terms, and a compiler may do that in any order.
            count = 0 if operation.operator.is_pointwise else terms.numel() // max(ours.numel(), 1)
            if relative := _error_of_long_sum(terms, count):
                error = error * max(1, math.sqrt(count) / 8 * (not is_narrow(ours)))
                error = error + ours * shaker.normal_like(ours) * relative
            _add_finite(ours, error)

    return add_error


def from_wider_floats(operation: Operation, shaker: Shaker) -> AddError | None:
    """This measures eager mode's own error, since a compiler may be more accurate."""
    if not _computes(operation) and operation.operator.name != "_to_copy":
        return None
    widened = with_tensors(operation, lambda tensor: tensor.to(WIDER.get(tensor.dtype, tensor.dtype), copy=True))
    args, kwargs = pytree.tree_map_only(torch.dtype, lambda d: WIDER.get(d, d), (widened.args, widened.kwargs))
    widened = Operation(operation.func, args, kwargs)
    others = widened.results(widened.run())

    def add_error(results: list[torch.Tensor]) -> None:
        for ours, wide in _floats_in_pairs(results, others):
            if ours.dtype == torch.float16:
                # A compiler that keeps this value in f32 sees neither its overflow nor its underflow.
                limits = torch.finfo(ours.dtype)
                in_range = wide.sign() * wide.abs().clamp(limits.tiny * limits.eps, limits.max)
                ours.copy_(torch.where(wide.isfinite(), in_range, ours))
            else:
                _add_finite(ours, wide - ours)

    return add_error


def from_decomposition(operation: Operation, shaker: Shaker) -> AddError | None:
    """A compiler may expand the operator, and round in each step: `gelu` then has the error of `1 + erf(x)`."""
    decomposition = decomposition_table.get(operation.func)
    if not decomposition or not _computes(operation) or operation.operator.name in CORRECTLY_ROUNDED:
        return None

    def expanded() -> list[torch.Tensor]:
        copy = with_tensors(operation, torch.clone)
        returned = decomposition(*copy.args, **copy.kwargs)
        return copy.written + [x for x in tensors_in(returned) if not any(x is each for each in copy.written)]

    plain = expanded()
    with ShakingEach(shaker):
        noisy = expanded()

    def add_error(results: list[torch.Tensor]) -> None:
        errors = [after - before if is_float(before) else before for before, after in zip(plain, noisy, strict=True)]
        for ours, error in _floats_in_pairs(results, errors):
            _add_finite(ours, error)

    return add_error


def optimizers_as_compiled() -> AbstractContextManager[object]:
    """In eager mode Adam computes `1 - beta ** step` in Python's doubles, and when it is compiled in the f32 of `step`.

    That subtraction loses three digits. Told that it is being compiled, an optimizer makes the same errors eagerly.
    """
    is_compiling, folder = torch.compiler.is_compiling, os.path.dirname(torch.optim.__file__)
    return mock.patch.object(
        torch.compiler, "is_compiling", lambda: sys._getframe(1).f_code.co_filename.startswith(folder) or is_compiling()
    )


ERROR_SOURCES: tuple[ErrorSource, ...] = (from_shaken_operands, from_wider_floats, from_decomposition)
