"""Where each load of a nest matters, and where each store changes anything.

    out[i] = where(i == 0, f(a[1]), out[i])

This needs a[1] only for i = 0, and writes only out[0]. Taken at its word, it races on a[1] if `a` is `out`.
So conditions on the loop variables become guards of the accesses. A condition on data may go either way.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import sympy

from fuseproof.inductor.bodies import Load, Nest, Phase, Store, Term
from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.verifying import linear
from fuseproof.verifying.domains import Domains
from fuseproof.verifying.linear import Cases, Guards, Linear, Variable

# It holds where any one of its members does.
Condition = frozenset[Guards]
ALWAYS: Condition = frozenset({frozenset()})
NEVER: Condition = frozenset()
# Each gives the ways in which a comparison holds, from the difference of its operands.
COMPARISONS: dict[str, Callable[[Linear], list[list[Linear]]]] = {
    "ge": lambda d: [[d]],
    "gt": lambda d: [[d - 1]],
    "le": lambda d: [[d * -1]],
    "lt": lambda d: [[d * -1 - 1]],
    "eq": lambda d: [[d, d * -1]],
    "ne": lambda d: [[d - 1], [d * -1 - 1]],
}
OPPOSITES = {"ge": "lt", "lt": "ge", "gt": "le", "le": "gt", "eq": "ne", "ne": "eq"}
ARITHMETIC: dict[str, linear.Rule] = {
    "add": linear.RULES["Add"],
    "sub": lambda a, b: [([], a - b)],
    "neg": lambda a: [([], a * -1)],
    "mul": linear.RULES["Mul"],
    "floordiv": linear.RULES["FloorDiv"],
    "remainder": linear.RULES["Mod"],
    "maximum": linear.RULES["Max"],
    "minimum": linear.RULES["Min"],
    "abs": linear.RULES["Abs"],
    "identity": linear.RULES["Identity"],
}
# What these give at one point depends on other points, of which a guard at this one says nothing.
ACROSS_POINTS = ("reduction", "scan", "sort")


def both(a: Condition, b: Condition) -> Condition:
    return frozenset(x | y for x in a for y in b)


def either(a: Condition, b: Condition) -> Condition:
    return ALWAYS if frozenset() in a | b else a | b


def operands_of(term: Term) -> Iterator[Term]:
    for arg in term.args:
        yield from (part for part in (arg if isinstance(arg, tuple | list) else (arg,)) if isinstance(part, Term))


def _loads_under(term: Term) -> list[Load]:
    pending, seen = [term], {term}
    for each in pending:
        source = each.forwarded_from if isinstance(each, Load) else None
        new = {source.value} - seen if source else set(operands_of(each)) - seen
        pending += new
        seen |= new
    return [each for each in pending if isinstance(each, Load)]


def _are_alike(a: object, b: object, depth: int = 4) -> bool:
    if isinstance(a, Load) and isinstance(b, Load):
        return bool((a.buffer, a.index) == (b.buffer, b.index))
    if a is b or not (isinstance(a, Term) and isinstance(b, Term)):
        return bool(a == b)
    is_one_call = depth > 0 and a.op == b.op and len(a.args) == len(b.args)
    return is_one_call and all(_are_alike(x, y, depth - 1) for x, y in zip(a.args, b.args, strict=True))


def _may_ignore_its_operands(term: Term) -> bool:
    """For integers, `x - x` and `x * 0` are the same whatever was loaded."""
    if term.op in ("sub", "bitwise_xor", "logical_xor", *COMPARISONS):
        return _are_alike(*term.args)
    return term.op == "mul" and any(operand.op == "constant" and operand.args[0] == 0 for operand in operands_of(term))


class Demand:
    def __init__(self, nest: Nest, domains: Domains) -> None:
        self._nest = nest
        self._domains = domains
        self.of_term: dict[Term, Condition] = defaultdict(frozenset)
        # These may be listed where they do not happen, or do not matter.
        self.inexact: set[Term | Store] = set()
        self._numbers: dict[Term, Cases | None] = {}
        self._conditions: dict[tuple[Term, bool], Condition | None] = {}
        self._phases = {load: phase for phase in nest.phases for each in phase.statements for load in each.loads}
        self._store_phases = {
            store: phase for phase in nest.phases for each in phase.statements for store in each.stores
        }

    def _meaning_of(self, symbol: sympy.Symbol) -> Cases:
        if symbol in self._nest.axes:
            return [(frozenset(), self._domains.position(symbol, self._nest.axes[symbol]))]
        if symbol not in self._nest.indirects:
            return [(frozenset(), Linear(self._domains.size(symbol)))]
        indirect = self._nest.indirects[symbol]
        size, known = self._domains.extent(indirect.size), self._number(indirect.value)
        if known is not None:
            # Where it is out of range, the kernel stops with an error before the access.
            return linear.combined(
                lambda x: [([x, Linear(size - 1) - x], x), *[([x * -1 - 1, x + size], x + size)] * indirect.wraps],
                known,
            )
        return [(frozenset(), Linear.of(Variable(symbol.name, size)))] if size > 0 else []

    def cases(self, index: sympy.Expr) -> Cases:
        return linear.cases_of(index, self._meaning_of)

    def _number(self, term: object) -> Cases | None:
        """Returns what an integer is in terms of the loop variables, if that is known."""
        if not isinstance(term, Term):
            return [(frozenset(), Linear(term))] if type(term) is int else None
        if term not in self._numbers:
            try:
                self._numbers[term] = self._compute_number(term)
            except NotUnderstoodError:
                self._numbers[term] = None
        return self._numbers[term]

    def _compute_number(self, term: Term) -> Cases | None:
        if term.op in ("constant", "index_expr", "value_expr", "to_dtype"):
            value, dtype = term.args[:2]
            is_wide = not dtype.is_floating_point and dtype.itemsize >= 4
            if not is_wide or term.op in ("constant", "to_dtype"):
                return self._number(value) if is_wide else None
            return self.cases(sympy.sympify(value))
        if term.op not in ARITHMETIC:
            return None
        operands = [cases for cases in map(self._number, term.args) if cases is not None]
        return linear.combined(ARITHMETIC[term.op], *operands) if len(operands) == len(term.args) else None

    def _condition(self, term: Term, holds: bool = True) -> Condition | None:
        """Returns where the term is true, or false, if the loop variables alone decide that."""
        if (term, holds) not in self._conditions:
            found = self._compute_condition(term, holds)
            self._conditions[term, holds] = found if found is None or len(found) <= linear.MOST_CASES else None
        return self._conditions[term, holds]

    def _compute_condition(self, term: Term, holds: bool) -> Condition | None:
        if term.op == "constant":
            return ALWAYS if bool(term.args[0]) == holds else NEVER
        if term.op == "logical_not":
            return self._condition(term.args[0], not holds)
        if term.op.removeprefix("logical_").removeprefix("bitwise_").rstrip("_") in ("and", "or"):
            a, b = (self._condition(arg, holds) for arg in term.args)
            return None if a is None or b is None else (both if ("and" in term.op) == holds else either)(a, b)
        if term.op not in COMPARISONS or (left := self._number(term.args[0])) is None:
            return None
        if (right := self._number(term.args[1])) is None:
            return None
        ways = COMPARISONS[term.op if holds else OPPOSITES[term.op]]
        cases = linear.combined(lambda a, b: [(way, Linear()) for way in ways(a - b)], left, right)
        return frozenset(guards for guards, _ in cases)

    def is_inexact(self, access: Load | Store) -> bool:
        """An index that is computed without data, and in a way that we do not follow, cannot be just anything."""
        lookups = [self._nest.indirects[x].value for x in access.index.free_symbols if x in self._nest.indirects]
        is_guessed = any(self._number(value) is None and not _loads_under(value) for value in lookups)
        return is_guessed or access in self.inexact or any(self._condition(mask) is None for mask in access.masks)

    def _branches(self, term: Term) -> list[tuple[Term, Condition]]:
        """Returns the operands, each with where the term needs it."""
        if isinstance(term, Load):
            lookups = [self._nest.indirects[x].value for x in term.index.free_symbols if x in self._nest.indirects]
            return [(each, ALWAYS) for each in ([term.forwarded_from.value] if term.forwarded_from else lookups)]
        if term.op in ("where", "masked"):
            then, otherwise = self._condition(term.args[0]), self._condition(term.args[0], False)
            if then is not None and otherwise is not None:
                return [
                    (x, where) for x, where in zip(term.args[1:], (then, otherwise), strict=True) if isinstance(x, Term)
                ]
        operands = list(operands_of(term))
        for index in (arg for arg in term.args if isinstance(arg, sympy.Expr)):
            operands += [self._nest.indirects[x].value for x in index.free_symbols if x in self._nest.indirects]
        return [(operand, ALWAYS) for operand in operands]

    def need(self, term: Term, where: Condition = ALWAYS) -> None:
        pending = [(term, where)]
        while pending:
            term, where = pending.pop()
            merged = either(self.of_term[term], where)
            if len(merged) > linear.MOST_CASES:
                merged = ALWAYS
                self.inexact.update(self._phases)
            if merged == self.of_term[term]:
                continue
            self.of_term[term] = merged
            if _may_ignore_its_operands(term):
                self.inexact.update(_loads_under(term))
            source = term.forwarded_from if isinstance(term, Load) else None
            is_elsewhere = source is not None and self._store_phases[source] is not self._phases[term]  # type: ignore[index]
            passed = ALWAYS if is_elsewhere or term.op in ACROSS_POINTS else merged
            pending += [(operand, both(passed, branch)) for operand, branch in self._branches(term)]

    def need_all_of(self, phase: Phase) -> None:
        for statement in phase.statements:
            for assertion in statement.assertions:
                self.need(assertion, self.where_made(assertion))
            for store in statement.stores:
                if store.buffer in self._nest.removed:
                    continue
                self.need(store.value, self.where_made(store))
                for symbol in store.index.free_symbols & self._nest.indirects.keys():
                    self.need(self._nest.indirects[symbol].value, self.where_made(store))

    def where_made(self, access: Term | Store) -> Condition:
        where = ALWAYS
        for mask in access.masks:
            known = self._condition(mask)
            where = where if known is None else both(where, known)
        return where

    def where_changing(self, store: Store, keeps: Callable[[Load], bool]) -> Condition:
        """`keeps` says whether a load is of the very element that the store writes."""

        def changing(term: Term, depth: int) -> Condition:
            if isinstance(term, Load) and not term.forwarded_from:
                return NEVER if keeps(term) else ALWAYS
            is_choice = term.op in ("where", "masked") and self._condition(term.args[0]) is not None
            if depth == 0 or not (is_choice or isinstance(term, Load) or term.op == "identity"):
                return ALWAYS
            branches = [(where, changing(operand, depth - 1)) for operand, where in self._branches(term)]
            if term.op == "masked" and not isinstance(term.args[2], Term):
                branches.append((self._condition(term.args[0], False) or NEVER, ALWAYS))
            if all(inner == ALWAYS for _, inner in branches):
                return ALWAYS
            return frozenset(guards for where, inner in branches for guards in both(where, inner))

        found = changing(store.value, 12) if store.mode is None else ALWAYS
        return both(self.where_made(store), found if len(found) <= linear.MOST_CASES else ALWAYS)
