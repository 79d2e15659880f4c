"""A kernel's loop bodies, as terms over the kernel's own loop variables.

    kernel ── phases, one after another ── statements, one for each operation of Inductor ── loads and stores

An iteration of a phase makes all of its loads before any of its stores, as Inductor's generated code does. A load of
a buffer that the loop has just stored is not made at all: the stored value is *forwarded*, by name and whatever the
index.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
from torch._inductor.ops_handler import DefaultHandler

from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.inductor.readers import Reader, reader_of_current_load

# These touch memory in ways of their own.
NOT_UNDERSTOOD = ("bucketize", "partial_accumulate", "inline_asm_elementwise", "dot", "rand_eager")


@dataclass(eq=False)
class Term:
    op: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    # It is evaluated only where all of these hold.
    masks: tuple["Term", ...] = ()

    def __getitem__(self, position: int) -> "Term":
        return Term("getitem", (self, position), masks=self.masks)


@dataclass(eq=False)
class Store:
    buffer: str
    index: sympy.Expr
    value: Term
    mode: str | None
    masks: tuple[Term, ...]


@dataclass(eq=False, kw_only=True)
class Load(Term):
    buffer: str
    index: sympy.Expr
    reader: Reader | None
    forwarded_from: Store | None


@dataclass(eq=False)
class Indirect:
    """An index that is data."""

    value: Term
    size: sympy.Expr
    wraps: bool
    masks: tuple[Term, ...]


@dataclass(eq=False)
class Statement:
    operation: str
    is_scatter: bool = False
    loads: list[Load] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)
    assertions: list[Term] = field(default_factory=list)


@dataclass(eq=False)
class Phase:
    axes: dict[sympy.Symbol, sympy.Expr]
    # The phase shares the loops over this many leading axes with the one before it.
    fused_axes: int
    statements: list[Statement] = field(default_factory=list)


@dataclass(eq=False)
class Nest:
    """Values are forwarded only within one nest. Its reductions run along the axes from `kept_axes` on."""

    axes: dict[sympy.Symbol, sympy.Expr]
    kept_axes: int
    phases: list[Phase] = field(default_factory=list)
    indirects: dict[sympy.Symbol, Indirect] = field(default_factory=dict)
    # A buffer that lives only within an iteration of an outer loop lies in a local array, which others may share.
    local_arrays: dict[str, str] = field(default_factory=dict)
    # Nothing is written to memory for these.
    removed: set[str] = field(default_factory=set)


@dataclass
class Kernel:
    nests: list[Nest]
    # For each buffer that it touches, the variable of the wrapper that it takes the address from.
    pointers: dict[str, str]
    problem: str | None = None
    # The nests run at the same time, as the parts of a foreach kernel do on a GPU.
    is_concurrent: bool = False


class BodyReader(DefaultHandler):
    """The handler to which a loop body is replayed."""

    def __init__(self, nest: Nest) -> None:
        self._nest = nest
        self._masks: tuple[Term, ...] = ()
        self._latest: dict[str, Store] = {}
        self._forwarded: Collection[str] = ()
        self._mutated: Collection[str] = ()
        self.statement = Statement("")
        self.after_the_loop = Statement("")

    def start(self, statement: Statement, forwarded: Collection[str], mutated: Collection[str]) -> None:
        """`forwarded` names the buffers whose loads Inductor forwards, and `mutated` those that it writes in place."""
        self.statement, self.after_the_loop = statement, Statement(statement.operation)
        self._forwarded, self._mutated = forwarded, mutated

    def _default(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Term:
        if name in NOT_UNDERSTOOD:
            raise NotUnderstoodError(f"a loop uses {name}")
        term = Term(name, args, kwargs, self._masks)
        if name in ("check_bounds", "device_assert_async"):
            self.statement.assertions.append(term)
        return term

    def load(self, name: str, index: sympy.Expr) -> Term:
        index = sympy.sympify(index)
        key = self._nest.local_arrays.get(name, name)
        is_forwarded = key in self._forwarded and not index.free_symbols & self._nest.indirects.keys()
        if is_forwarded and key not in self._latest:
            raise NotUnderstoodError(f"a load of {name} is forwarded from a store that was not seen")
        source = self._latest[key] if is_forwarded else None
        reader = reader_of_current_load()
        load = Load("load", masks=self._masks, buffer=name, index=index, reader=reader, forwarded_from=source)
        self.statement.loads.append(load)
        return load

    def load_seed(self, name: str, index: int) -> Term:
        return self.load(name, sympy.Integer(index))

    def _store(self, statement: Statement, store: Store) -> None:
        statement.stores.append(store)
        if store.mode != "atomic_add":
            key = self._nest.local_arrays.get(store.buffer, store.buffer)
            self._latest.update(dict.fromkeys((key, *self._mutated), store))

    def store(self, name: str, index: sympy.Expr, value: Term, mode: str | None = None) -> None:
        if mode not in (None, "atomic_add"):
            raise NotUnderstoodError(f"a loop stores with {mode}")
        self._store(self.statement, Store(name, sympy.sympify(index), value, mode, self._masks))

    def store_reduction(self, name: str, index: sympy.Expr, value: Term) -> None:
        self._store(self.after_the_loop, Store(name, sympy.sympify(index), value, None, self._masks))

    def masked(self, mask: Term, body: Callable[[], Term], other: object) -> Term:
        outer, self._masks = self._masks, (*self._masks, mask)
        value = body()
        self._masks = outer
        return Term("masked", (mask, value, other), masks=outer)

    def indirect_indexing(self, value: Term, size: object, check: bool = True, wrap_neg: bool = True) -> sympy.Symbol:
        symbol = sympy.Symbol(f"lookup{len(self._nest.indirects)}", integer=True, nonnegative=True)
        self._nest.indirects[symbol] = Indirect(value, sympy.sympify(size), wrap_neg, self._masks)
        return symbol

    def scan(self, dtypes: tuple[torch.dtype, ...], combine: object, values: tuple[Term, ...]) -> Term:
        return Term("scan", tuple(values), masks=self._masks)
