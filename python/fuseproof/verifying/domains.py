"""The variables of a kernel's loops, as those of a plan.

A loop over a flat position, whose digits the indices take with division and remainder, is split into a loop for each
digit. The indices are then affine, and what they cover is plain without a solver.
"""

import itertools
from collections.abc import Iterator

import sympy

from fuseproof.inductor import indices
from fuseproof.inductor.bodies import Kernel, Nest
from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.inductor.wrapper import Variables
from fuseproof.verifying.linear import Linear, Variable


def _divisions_in(expression: sympy.Expr) -> Iterator[tuple[sympy.Symbol, sympy.Expr]]:
    name = type(expression).__name__
    if name in ("FloorDiv", "ModularIndexing") and expression.args[0].is_Symbol:
        yield expression.args[0], expression.args[1]
        if name == "ModularIndexing":
            yield expression.args[0], expression.args[1] * expression.args[2]
    for part in expression.args:
        yield from _divisions_in(part)


def _indices_of(nest: Nest) -> set[sympy.Expr]:
    statements = [statement for phase in nest.phases for statement in phase.statements]
    return {x.index for each in statements for x in each.loads} | {x.index for each in statements for x in each.stores}


class Domains:
    """Nests that share a loop give it one symbol and one extent, and so get the same digits for it."""

    def __init__(self, kernel: Kernel, variables: Variables) -> None:
        self._variables = variables
        self._cuts: dict[tuple[sympy.Symbol, int], set[int]] = {}
        for nest in kernel.nests:
            for symbol, divisor in (each for index in _indices_of(nest) for each in _divisions_in(index)):
                if symbol in nest.axes and nest.axes.keys().isdisjoint(divisor.free_symbols):
                    self._cuts.setdefault((symbol, self.extent(nest.axes[symbol])), set()).add(self.extent(divisor))

    def extent(self, size: sympy.Expr) -> int:
        return indices.extent(size, self._variables)

    def size(self, symbol: sympy.Symbol) -> int:
        size = indices.size_in(self._variables, symbol)
        if not isinstance(size, int):
            raise NotUnderstoodError(f"an index has {symbol}, which is not an integer")
        return size

    def digits(self, symbol: sympy.Symbol, size: sympy.Expr) -> list[Variable]:
        """The most significant comes first. An axis of one point has none."""
        extent, weights = self.extent(size), [1]
        for cut in sorted(self._cuts.get((symbol, extent), ())):
            if weights[-1] < cut < extent and cut % weights[-1] == 0 and extent % cut == 0:
                weights.append(cut)
        steps = itertools.pairwise([*weights, extent])
        return [Variable(f"{symbol}.{low}", high // low) for low, high in steps if high != low][::-1]

    def position(self, symbol: sympy.Symbol, size: sympy.Expr) -> Linear:
        position = Linear()
        for digit in self.digits(symbol, size):
            position = position * digit.extent + Linear.of(digit)
        return position
