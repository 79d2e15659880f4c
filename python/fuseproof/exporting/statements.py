"""The statements of a case, and how they become its text once the whole run is known."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

VALUE = re.compile(r"%\w+")


class Name(str):
    """A value, with its %."""


@dataclass
class Statement:
    results: list[Name]
    # It is a call, the head of an `if`, or a comment.
    text: str
    origin: str
    # A spare statement is dropped unless one of its results is used.
    is_spare: bool
    # A spare write stays only if one of these values, which it may change, is used after it.
    may_change: list[Name] | None = None
    # While this is set, the statement is dropped and that value takes the place of its result.
    bypass: Name | None = None
    blocks: list[Block] = field(default_factory=list)
    # Of an `if`, this is the block that ran.
    taken: int = 0

    def uses(self) -> list[str]:
        inner = [name for block in self.blocks for name in block.uses()]
        return [self.bypass] if self.bypass else VALUE.findall(self.text) + inner


@dataclass
class Block:
    statements: list[Statement] = field(default_factory=list)
    results: list[Name] = field(default_factory=list)

    def walk(self) -> Iterator[Statement]:
        for statement in self.statements:
            yield statement
            for block in statement.blocks:
                yield from block.walk()

    def uses(self) -> list[str]:
        return [*(name for statement in self.statements for name in statement.uses()), *self.results]


@dataclass
class Line:
    text: str
    origin: str = ""


def drop_unused(block: Block, used: set[str]) -> None:
    used.update(block.results)
    kept = []
    for statement in reversed(block.statements):
        effects = statement.results or statement.may_change
        if statement.is_spare and effects and used.isdisjoint(effects):
            continue
        for inner in statement.blocks:
            drop_unused(inner, used)
        used.update(statement.uses())
        kept.append(statement)
    block.statements = kept[::-1]


def open_leaking_branches(block: Block, uses: Counter[str]) -> list[Statement]:
    """Replaces an `if` by the block that ran if later code uses a value from inside it, as a backward pass does.

    Returns the statements that it replaced.
    """
    opened = []
    statements = []
    for statement in block.statements:
        statements.append(statement)
        if not statement.blocks:
            continue
        ran = statement.blocks[statement.taken]
        inside = Counter(ran.uses())
        leaks = any(uses[name] > inside[name] for inner in ran.walk() for name in inner.results)
        for inner_block in statement.blocks:
            opened += open_leaking_branches(inner_block, uses)
        if leaks:
            opened.append(statements.pop())
            statements += ran.statements
            for result, yielded in zip(statement.results, ran.results, strict=True):
                statements.append(Statement([result], "", statement.origin, True, bypass=yielded))
    block.statements = statements
    return opened


def tidy(body: Block) -> list[Statement]:
    """Returns the `if` statements that could not be kept."""
    drop_unused(body, set())
    return open_leaking_branches(body, Counter(body.uses()))


def lines_of(heading: str, body: Block) -> list[Line]:
    bypasses = {each.results[0]: each.bypass for each in body.walk() if each.bypass}

    def resolved(match: re.Match[str]) -> str:
        name = Name(match[0])
        while name in bypasses:
            name = bypasses[name]
        return name

    def inside(block: Block, ending: str, indent: str) -> Iterator[Line]:
        for each in block.statements:
            if each.bypass:
                continue
            start = f"{indent}{', '.join(each.results)}{' = ' * bool(each.results)}{VALUE.sub(resolved, each.text)}"
            yield Line(start + " {" * bool(each.blocks), each.origin)
            for inner, closing in zip(each.blocks, ("} else {", "}"), strict=False):
                yield from inside(inner, "yield", indent + "  ")
                yield Line(indent + closing)
        yield Line(f"{indent}{ending} {VALUE.sub(resolved, ', '.join(block.results))}".rstrip())

    return [Line(f"{heading} {{"), *inside(body, "return", "  "), Line("}")]
