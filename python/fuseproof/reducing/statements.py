"""What the reducer needs to know of Python statements, which it keeps as text."""

import ast
import builtins
import functools
import keyword
from collections.abc import Iterable, Mapping

# The script has these names for itself.
RESERVED = {"torch", "fn", "calls", "run", "function", "result", "results", "earlier", "DATA", *keyword.kwlist}
NOT_OPERATORS = {*vars(builtins), "device"}


@functools.lru_cache(maxsize=1 << 16)
def _names(text: str, is_read: bool) -> tuple[str, ...]:
    found = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) == is_read:
            found.append(node.id)
        elif is_read and isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found.append(node.target.id)
        elif not is_read and isinstance(node, ast.FunctionDef):
            found.append(node.name)
    return tuple(found)


def reads(statements: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for text in statements for name in _names(text, True)))


def writes(statements: Iterable[str]) -> list[str]:
    """A name is listed as often as it is assigned."""
    return [name for text in statements for name in _names(text, False)]


def _callee(call: ast.Call) -> str:
    return ast.unparse(call.func).removesuffix(".default").removesuffix(".Tensor").rpartition(".")[2]


@functools.lru_cache(maxsize=1 << 16)
def only_assigns(text: str) -> bool:
    """This is a guess from names. A wrong one costs a candidate, since each is checked."""
    statement = ast.parse(text).body[0]
    if not isinstance(statement, ast.Assign) or not all(isinstance(x, ast.Name | ast.Tuple) for x in statement.targets):
        return False
    for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
        name = _callee(call)
        asks_to_write = any(
            each.arg in ("out", "inplace") and ast.unparse(each.value) != "False" for each in call.keywords
        )
        if asks_to_write or name.endswith("_") or name.startswith(("_set", "_enter", "_exit", "set")):
            return False
    return True


def copy_in(text: str) -> tuple[str, str] | None:
    """Returns `a` and `b` of the statement `a = b`."""
    target, _, source = text.partition(" = ")
    return (
        (target, source) if target.isidentifier() and source.isidentifier() and not keyword.iskeyword(source) else None
    )


def count_operators(statements: Iterable[str]) -> int:
    kinds = (ast.BinOp, ast.Compare, ast.Subscript, ast.AugAssign)
    return sum(
        isinstance(node, kinds)
        or (isinstance(node, ast.UnaryOp) and not isinstance(node.operand, ast.Constant))
        or (isinstance(node, ast.Call) and ast.unparse(node.func) not in NOT_OPERATORS)
        for text in statements
        for node in ast.walk(ast.parse(text))
    )


def renamed(text: str, names: Mapping[str, str]) -> str:
    if names.keys().isdisjoint(_names(text, True) + _names(text, False)):
        return text
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.arg):
            node.arg = names.get(node.arg, node.arg)
    return ast.unparse(tree)


def unique_names(wishes: Mapping[str, str], taken: Iterable[str]) -> dict[str, str]:
    """Gives each name its wish, with a number if that is taken."""
    used = {*taken, *RESERVED}
    names: dict[str, str] = {}
    for name, wish in wishes.items():
        fresh, number = wish, 1
        while fresh in used or not fresh.isidentifier():
            number += 1
            fresh = f"{wish if wish.isidentifier() else 'value'}_{number}"
        used.add(names.setdefault(name, fresh))
    return names


def split_body(function: ast.FunctionDef) -> tuple[tuple[str, ...], str]:
    """Returns the statements, and the expression that a final `return` has."""
    body = function.body[ast.get_docstring(function) is not None :]
    if body and isinstance(last := body[-1], ast.Return):
        return tuple(map(ast.unparse, body[:-1])), ast.unparse(last.value) if last.value else "None"
    return tuple(map(ast.unparse, body)), "None"
