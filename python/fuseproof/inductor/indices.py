"""Evaluates Inductor's index expressions, on numbers or on tensors of them."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch

from fuseproof.inductor.patching import NotUnderstoodError


def _extreme(of_tensors: Callable[..., Any], of_numbers: Callable[..., Any]) -> Callable[..., Any]:
    def pick(*values: Any) -> Any:
        if any(isinstance(value, torch.Tensor) for value in values):
            return functools.reduce(of_tensors, map(torch.as_tensor, values))
        return of_numbers(values)

    return pick


def _rounding(name: str) -> Callable[..., Any]:
    return lambda x: getattr(x, name)().long() if isinstance(x, torch.Tensor) else getattr(math, name)(x)


def _as_float(x: Any) -> Any:
    return x.double() if isinstance(x, torch.Tensor) else float(x)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: functools.reduce(operator.add, terms),
    "Mul": lambda *factors: functools.reduce(operator.mul, factors),
    "ModularIndexing": lambda value, divisor, modulus: value // divisor % modulus,
    "Max": _extreme(torch.maximum, max),
    "Min": _extreme(torch.minimum, min),
    "Abs": abs,
    "Identity": lambda x: x,
    "ToFloat": _as_float,
    "TruncToInt": _rounding("trunc"),
    "Where": lambda condition, a, b: torch.where(torch.as_tensor(condition), a, b),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), operator.floordiv),
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    **dict.fromkeys(("Pow", "PowByNatural", "FloatPow"), operator.pow),
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), lambda a, b: _as_float(a) / b),
    **dict.fromkeys(("floor", "FloorToInt"), _rounding("floor")),
    **dict.fromkeys(("ceiling", "CeilToInt"), _rounding("ceil")),
    **{"StrictLessThan": operator.lt, "LessThan": operator.le, "Equality": operator.eq},
    **{"StrictGreaterThan": operator.gt, "GreaterThan": operator.ge, "Unequality": operator.ne},
}


def evaluate(expression: sympy.Expr, value_of: Callable[[sympy.Symbol], Any]) -> Any:
    if expression.is_Integer:
        return int(expression)
    if expression.is_Symbol:
        return value_of(expression)
    if expression.is_Number:
        return torch.tensor(float(expression), dtype=torch.float64)
    if (function := FUNCTIONS.get(type(expression).__name__)) is None:
        raise NotUnderstoodError(f"an index has the function {type(expression).__name__}")
    return function(*(evaluate(part, value_of) for part in expression.args))


def size_in(variables: dict[str, Any], symbol: sympy.Symbol) -> Any:
    """The wrapper has a variable for each symbolic size."""
    if symbol.name not in variables:
        raise NotUnderstoodError(f"the wrapper does not define the size {symbol.name}")
    return variables[symbol.name]


def extent(expression: sympy.Expr | int, variables: dict[str, Any]) -> int:
    return int(evaluate(sympy.sympify(expression), functools.partial(size_in, variables)))
