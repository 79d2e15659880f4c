"""One store of a loop as a flat list of nodes, which oracle/checker/traces/loop_terms.cpp gives its meaning."""

import functools
import struct
from collections.abc import Callable
from typing import Any

import sympy
import torch

from fuseproof.inductor.bodies import Load, Nest, Term
from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.verifying.domains import Domains
from fuseproof.verifying.language import our_name
from fuseproof.verifying.linear import Quotient, Variable

INDEX_OPERATIONS = {
    "Add": "plus",
    "Mul": "times",
    "FloorDiv": "quotient",
    "CleanDiv": "quotient",
    "PythonMod": "modulo",
}
# It takes a buffer that is loaded. It returns the memory that the name stands for, the first element there, the dtype,
# and whether the memory has been written in place by then.
Resolve = Callable[[str], tuple[str, int, torch.dtype | None, bool]]


class Nodes:
    def __init__(self) -> None:
        self.rows: list[list[Any]] = []

    def add(self, op: str, *operands: int, dtype: torch.dtype | None = None, text: str = "", number: object = 0) -> int:
        if isinstance(number, float):
            number = list(struct.unpack("q", struct.pack("d", number)))
        elif isinstance(number, int) and -(2**63) <= number < 2**63:
            number = int(number)
        else:
            op, number = f"{op} of a symbolic number", 0
        self.rows.append([op, operands, our_name(dtype), text, number])
        return len(self.rows) - 1

    def affine(self, offset: int, strides: dict[int, int]) -> int:
        """`strides` has one for each axis, by its number."""
        total = self.add("number", number=offset)
        for axis, stride in strides.items():
            total = self.add(
                "plus", total, self.add("times", self.add("axis", number=axis), self.add("number", number=stride))
            )
        return total


class Body(Nodes):
    """Its axes are the digits of the nest's loops, over which most indices are affine."""

    def __init__(self, nest: Nest, domains: Domains, resolve: Resolve) -> None:
        super().__init__()
        self._nest = nest
        self._domains = domains
        self._resolve = resolve
        self._known: dict[object, int] = {}
        digits = [domains.digits(*axis) for axis in nest.axes.items()]
        self._digits: list[Variable | Quotient] = [digit for axis in digits for digit in axis]
        self.axes = [digit.extent for axis in digits for digit in axis]
        self.kept_axes = sum(map(len, digits[: nest.kept_axes]))

    def _symbol(self, symbol: sympy.Symbol) -> int:
        if indirect := self._nest.indirects.get(symbol):
            size = self._domains.extent(indirect.size)
            return self.add("lookup", self.value(indirect.value), text="wraps" * indirect.wraps, number=size)
        if symbol not in self._nest.axes:
            return self.add("number", number=self._domains.size(symbol))
        position = self._domains.position(symbol, self._nest.axes[symbol])
        return self.affine(0, dict(sorted((self._digits.index(digit), stride) for digit, stride in position.terms)))

    def _index(self, expression: sympy.Expr) -> int:
        if expression.is_Integer:
            return self.add("number", number=int(expression))
        if expression.is_Symbol:
            return self._symbol(expression)
        name, parts = type(expression).__name__, [self.index(part) for part in expression.args]
        if name == "Identity":
            return parts[0]
        if name == "ModularIndexing":
            return self.add("modulo", self.add("quotient", *parts[:2]), parts[2])
        if name not in INDEX_OPERATIONS:
            return self.add(name)
        return functools.reduce(functools.partial(self.add, INDEX_OPERATIONS[name]), parts)

    def index(self, expression: sympy.Expr) -> int:
        if expression not in self._known:
            try:
                self._known[expression] = self._index(sympy.sympify(expression))
            except NotUnderstoodError:
                self._known[expression] = self.add("a size that is no integer")
        return self._known[expression]

    def _reduction(self, term: Term, field: int) -> int:
        dtype, _, kind, operand = term.args
        operands = operand if isinstance(operand, list | tuple) else [operand]
        return self.add("reduction", *map(self.value, operands), dtype=dtype, text=kind, number=field)

    def _value(self, term: Term) -> int:
        if isinstance(term, Load):
            memory, first, dtype, is_written = self._resolve(term.buffer)
            return self.add("load", self.index(term.index + first), dtype=dtype, text=memory, number=is_written)
        match term.op, *term.args:
            case "constant", number, dtype:
                return self.add("constant", dtype=dtype, number=number)
            case "index_expr" | "value_expr", expression, dtype:
                return self.add("index_expr", self.index(expression), dtype=dtype)
            case "to_dtype", operand, dtype, *_:
                return self.add("to_dtype", self.value(operand), dtype=dtype)
            case "to_dtype_bitcast", operand, dtype, source:
                return self.add(term.op, self.value(operand), dtype=dtype, text=our_name(source))
            case "masked", mask, operand, other:
                return self.add("masked", self.value(mask), self.value(operand), number=other)
            case "reduction", *_:
                return self._reduction(term, 0)
            case "getitem", Term(op="reduction") as reduction, field if reduction.args[2] == "welford_reduce":
                return self._reduction(reduction, field)
        if term.kwargs or not all(isinstance(operand, Term) for operand in term.args):
            return self.add(f"{term.op} with attributes")
        return self.add(term.op, *map(self.value, term.args))

    def value(self, term: object) -> int:
        if not isinstance(term, Term):
            return self.add("a value that is no term")
        if term not in self._known:
            self._known[term] = self._value(term)
        return self._known[term]
