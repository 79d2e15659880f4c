"""Collects the statements of one function of a case."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fuseproof import UnsupportedError
from fuseproof.exporting.statements import Block, Name, Statement
from fuseproof.program import TORCH_DTYPES

OUR_DTYPES = {getattr(torch, theirs): ours for ours, theirs in TORCH_DTYPES.items()}


def dtype_name(dtype: torch.dtype) -> str:
    if dtype not in OUR_DTYPES:
        raise UnsupportedError(f"the dtype {dtype} is not supported")
    return OUR_DTYPES[dtype]


def argument_text(arg: object) -> str:
    match arg:
        case Name():
            return arg
        case None | bool():
            return str(arg).lower()
        case int():
            return repr(int(arg))
        case float():
            return repr(float(arg))
        case str():
            return f'"{arg}"'
        case torch.dtype():
            return dtype_name(arg)
        case list() | tuple():
            return "[" + ", ".join(map(argument_text, arg)) + "]"
    raise UnsupportedError(f"the argument {arg!r} is not supported")


class Writer:
    """For the graph, the body of a custom operator, or the `inputs` block."""

    def __init__(self) -> None:
        self.block = Block()
        # What the next statements are blamed on, if the case turns out to be invalid.
        self.origin = ""
        self._is_spare = False
        self._taken: set[str] = set()
        self._last_numbers: Counter[str] = Counter()

    def new_name(self, wish: str) -> Name:
        stem = name = re.sub(r"\W+", "_", wish, flags=re.ASCII).strip("_") or "x"
        while name in self._taken:
            self._last_numbers[stem] += 1
            name = f"{stem}_{self._last_numbers[stem]}"
        self._taken.add(name)
        return Name(f"%{name}")

    def append(self, results: list[Name], text: str) -> Statement:
        self.block.statements.append(Statement(results, text, self.origin, self._is_spare))
        return self.block.statements[-1]

    def add_all(self, count: int, op: str, *args: object, wish: str = "", **keywords: object) -> list[Name]:
        words = [*map(argument_text, args), *(f"{key}={argument_text(arg)}" for key, arg in keywords.items())]
        return self.append([self.new_name(wish or op) for _ in range(count)], f"{op}({', '.join(words)})").results

    def add(self, op: str, *args: object, wish: str = "", **keywords: object) -> Name:
        return self.add_all(1, op, *args, wish=wish, **keywords)[0]

    @contextmanager
    def spare(self) -> Iterator[None]:
        """The user did not write the statements that are added meanwhile, so they stay only if they are used."""
        before, self._is_spare = self._is_spare, True
        try:
            yield
        finally:
            self._is_spare = before

    @contextmanager
    def self_contained(self) -> Iterator[None]:
        """The same, for statements that write only to what they have made, so that their writes are spare too."""
        first = len(self.block.statements)
        with self.spare():
            yield
        made: list[Name] = []
        for statement in self.block.statements[first:]:
            made += statement.results
            statement.may_change = None if statement.results else list(made)

    @contextmanager
    def inner_block(self) -> Iterator[Block]:
        outer, self.block = self.block, Block()
        try:
            yield self.block
        finally:
            self.block = outer
