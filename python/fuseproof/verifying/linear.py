"""Inductor's index expressions in the form of a plan: affine in the loop variables and in quotients of such forms."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import sympy

from fuseproof.inductor import indices
from fuseproof.inductor.patching import NotUnderstoodError

MOST_CASES = 32


@dataclass(frozen=True)
class Variable:
    """It runs from 0 to its extent - 1."""

    name: str
    extent: int

    @property
    def bounds(self) -> tuple[int, int]:
        return 0, self.extent - 1


@dataclass(frozen=True)
class Quotient:
    dividend: "Linear"
    divisor: int

    @property
    def bounds(self) -> tuple[int, int]:
        lowest, highest = self.dividend.bounds
        return lowest // self.divisor, highest // self.divisor


Unknown = Variable | Quotient


@dataclass(frozen=True)
class Linear:
    offset: int = 0
    terms: frozenset[tuple[Unknown, int]] = frozenset()

    @staticmethod
    def of(unknown: Unknown) -> "Linear":
        lowest, highest = unknown.bounds
        return Linear(lowest) if lowest == highest else Linear(0, frozenset({(unknown, 1)}))

    @property
    def bounds(self) -> tuple[int, int]:
        ends = [sorted(stride * end for end in unknown.bounds) for unknown, stride in self.terms]
        return self.offset + sum(low for low, _ in ends), self.offset + sum(high for _, high in ends)

    def __add__(self, other: "Linear | int") -> "Linear":
        if isinstance(other, int):
            return Linear(self.offset + other, self.terms)
        strides = dict(self.terms)
        for unknown, stride in other.terms:
            strides[unknown] = strides.get(unknown, 0) + stride
        return Linear(self.offset + other.offset, frozenset(term for term in strides.items() if term[1]))

    def __mul__(self, factor: int) -> "Linear":
        return Linear(self.offset * factor, frozenset((x, stride * factor) for x, stride in self.terms if factor))

    def __sub__(self, other: "Linear | int") -> "Linear":
        return self + other * -1

    def __floordiv__(self, divisor: int) -> "Linear":
        """The terms that divide evenly stay outside the quotient, which is not needed if the rest never carry."""
        if divisor <= 0:
            raise NotUnderstoodError("an index divides by a number that is not positive")
        whole = Linear(self.offset // divisor, frozenset((x, n // divisor) for x, n in self.terms if n % divisor == 0))
        return whole + Linear.of(Quotient(self - whole * divisor, divisor))

    def __mod__(self, divisor: int) -> "Linear":
        return self - self // divisor * divisor


# All of these are at least 0.
Guards = frozenset[Linear]
# An index that has a minimum, a maximum or an absolute value is affine in each of several cases, which do not overlap.
Cases = list[tuple[Guards, Linear]]


def guards_of(forms: Iterable[Linear]) -> Guards | None:
    """Returns None if the bounds alone show that they cannot hold."""
    kept = [(form, form.bounds) for form in forms]
    if any(highest < 0 for _, (_, highest) in kept):
        return None
    return frozenset(form for form, (lowest, _) in kept if lowest < 0)


def _number(form: Linear) -> int:
    if form.terms:
        raise NotUnderstoodError("an index multiplies or divides by a variable")
    return form.offset


def _product(a: Linear, b: Linear) -> Linear:
    return a * _number(b) if a.terms else b * a.offset


def _larger(a: Linear, b: Linear) -> list[tuple[list[Linear], Linear]]:
    return [([a - b], a), ([b - a - 1], b)]


def _at_least(difference: Linear) -> list[tuple[list[Linear], Linear]]:
    """A condition is 1 where it holds, and 0 elsewhere."""
    return [([difference], Linear(1)), ([difference * -1 - 1], Linear(0))]


Rule = Callable[..., list[tuple[list[Linear], Linear]]]
RULES: dict[str, Rule] = {
    "Add": lambda a, b: [([], a + b)],
    "Mul": lambda a, b: [([], _product(a, b))],
    "Max": _larger,
    "Min": lambda a, b: [([b - a], a), ([a - b - 1], b)],
    "Abs": lambda a: _larger(a, a * -1),
    "GreaterThan": lambda a, b: _at_least(a - b),
    "LessThan": lambda a, b: _at_least(b - a),
    "StrictGreaterThan": lambda a, b: _at_least(a - b - 1),
    "StrictLessThan": lambda a, b: _at_least(b - a - 1),
    "Where": lambda condition, a, b: [([], a if _number(condition) else b)],
    "Identity": lambda a: [([], a)],
    "ModularIndexing": lambda a, divisor, modulus: [([], a // _number(divisor) % _number(modulus))],
    **dict.fromkeys(("FloorDiv", "CleanDiv"), lambda a, b: [([], a // _number(b))]),
    **dict.fromkeys(("Mod", "PythonMod"), lambda a, b: [([], a % _number(b))]),
}


def combined(rule: Rule, *operands: Cases) -> Cases:
    cases = []
    for choice in itertools.product(*operands):
        for more, form in rule(*(form for _, form in choice)):
            if (guards := guards_of(more)) is None:
                continue
            guards = guards.union(*(theirs for theirs, _ in choice))
            if not any(guard * -1 - 1 in guards for guard in guards):
                cases.append((guards, form))
    if len(cases) > MOST_CASES:
        raise NotUnderstoodError("an index has too many cases")
    return cases


def cases_of(expression: sympy.Expr, meaning_of: Callable[[sympy.Symbol], Cases]) -> Cases:
    if expression.is_Integer:
        return [(frozenset(), Linear(int(expression)))]
    if expression.is_Symbol:
        return meaning_of(expression)
    name = type(expression).__name__
    if name not in RULES or any(part.is_Number and not part.is_Integer for part in expression.args):
        return [(frozenset(), Linear(int(indices.evaluate(expression, lambda x: _only_number(meaning_of(x), name)))))]
    first, *others = (cases_of(part, meaning_of) for part in expression.args)
    if name not in ("Add", "Mul", "Max", "Min"):
        return combined(RULES[name], first, *others)
    for other in others:
        first = combined(RULES[name], first, other)
    return first


def _only_number(cases: Cases, function: str) -> int:
    if len(cases) != 1 or cases[0][1].terms:
        raise NotUnderstoodError(f"an index has the function {function} of a variable")
    return cases[0][1].offset
