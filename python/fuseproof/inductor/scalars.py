"""The scalar operations and reductions of Inductor's loop bodies, on whole tensors at once."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fuseproof.inductor.patching import NotUnderstoodError

# PyTorch has each of these under the same name.
SAME_NAMES = (
    *("abs", "neg", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "reciprocal", "square"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("erf", "erfc", "erfinv", "lgamma", "digamma", "sigmoid", "hypot", "copysign", "nextafter", "ldexp", "frexp"),
    *(
        "floor",
        "ceil",
        "trunc",
        "round",
        "sign",
        "signbit",
        "isinf",
        "isnan",
        "minimum",
        "maximum",
        "fmod",
        "remainder",
    ),
    *("add", "mul", "pow", "eq", "ne", "lt", "le", "gt", "ge", "igamma", "igammac", "i0"),
    *("logical_and", "logical_or", "logical_xor", "logical_not", "bitwise_and", "bitwise_or", "bitwise_xor"),
    *("bitwise_not", "bitwise_left_shift", "bitwise_right_shift"),
)
DIVISIONS = ("floordiv", "truncdiv", "mod", "remainder", "fmod")


def widened(dtype: torch.dtype) -> torch.dtype:
    """A kernel computes on 16-bit floats in 32 bits."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def constant(value: float, dtype: torch.dtype) -> Tensor:
    """It converts as C++ does, and does not refuse a number that the dtype cannot hold."""
    is_whole = isinstance(value, int) and -(2**63) <= value < 2**63
    return torch.tensor(value, dtype=torch.int64 if is_whole else torch.float64).to(widened(dtype))


def _fused_multiply_add(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return (a.double() * b.double() + c.double()).to(c.dtype) if c.is_floating_point() else a * b + c


def _rounding_to_integer(round_: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda x, dtype: round_(x).to(dtype)


OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in SAME_NAMES},
    **{f"{name}_to_int": _rounding_to_integer(getattr(torch, name)) for name in ("trunc", "ceil", "floor", "round")},
    **{name: getattr(operator, name) for name in ("and_", "or_", "xor", "lshift", "rshift", "getitem")},
    "constant": constant,
    "identity": lambda x: x,
    "to_dtype": lambda x, dtype, *_, **__: x.to(dtype),
    "to_dtype_bitcast": lambda x, dtype, src_dtype: x.to(src_dtype).view(dtype),
    "where": lambda condition, a, b: torch.where(condition.bool(), a, b),
    "sub": lambda a, b: a ^ b if a.dtype == b.dtype == torch.bool else a - b,
    "relu": lambda x: x if x.dtype == torch.bool else x.relu(),
    "truediv": torch.true_divide,
    "div_rn": torch.true_divide,
    "mul_rn": torch.mul,
    "fmaximum": torch.fmax,
    "int_truediv": lambda a, b: a.double() / b.double(),
    "floordiv": torch.floor_divide,
    "truncdiv": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    "mod": torch.fmod,
    "fma": _fused_multiply_add,
}


def operation_named(name: str) -> Callable[..., Any]:
    if found := OPERATIONS.get(name) or getattr(torch.special, name, None):
        return found
    raise NotUnderstoodError(f"the interpreter lacks the operation {name}")


def _welford(means: Tensor, squares: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
    weight = weights.sum(-1)
    mean = (means * weights).sum(-1) / weight
    return mean, (squares + weights * (means - mean[..., None]).square()).sum(-1), weight


def _position(find: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(values: Tensor, positions: Tensor | None = None) -> Tensor:
        found = find(values.byte() if values.dtype == torch.bool else values, -1, keepdim=True)
        return (found if positions is None else positions.gather(-1, found)).squeeze(-1)

    return reduce


# Each reduces the last axis.
REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": lambda x: x.sum(-1, dtype=x.dtype),
    "prod": lambda x: x.prod(-1, dtype=x.dtype),
    "max": lambda x: x.amax(-1),
    "min": lambda x: x.amin(-1),
    "any": lambda x: x.bool().any(-1),
    "argmax": _position(torch.argmax),
    "argmin": _position(torch.argmin),
    "welford_reduce": lambda x: _welford(x, torch.zeros_like(x), torch.ones_like(x)),
    "welford_combine": _welford,
}


def reduction_named(name: str) -> Callable[..., Any]:
    if name not in REDUCTIONS:
        raise NotUnderstoodError(f"the interpreter lacks the reduction {name}")
    return REDUCTIONS[name]
