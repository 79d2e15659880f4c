"""Makes a program of the user's own source, for a failure that no single graph shows.

Such a failure lies in what Dynamo does with Python: its guards, its reuse of code, or its handling of side effects.
"""

import ast
import builtins
import inspect
import types

import torch

from fuseproof import UnsupportedError
from fuseproof.checking.ambient import Ambient
from fuseproof.checking.objects import INSTALLED, OURS_AND_PYTORCHS, global_names
from fuseproof.checking.subject import Subject, uncompiled
from fuseproof.reducing import statements
from fuseproof.reducing.inputs import described
from fuseproof.reducing.program import Program, definition_of


def _syntax_of(function: types.FunctionType) -> ast.FunctionDef:
    try:
        tree = ast.parse("".join(inspect.findsource(function)[0]))
    except (OSError, SyntaxError) as error:
        raise UnsupportedError(f"the source of {function.__name__} cannot be read") from error
    first = function.__code__.co_firstlineno
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda) and node.lineno == first and function.__name__ == "<lambda>":
            found = ast.parse(f"def fn({ast.unparse(node.args)}): return {ast.unparse(node.body)}").body[0]
            assert isinstance(found, ast.FunctionDef)
            return found
        if isinstance(node, ast.FunctionDef) and first in (node.lineno, *(x.lineno for x in node.decorator_list)):
            node.decorator_list, node.returns = [], None
            for argument in (each for each in ast.walk(node.args) if isinstance(each, ast.arg)):
                argument.annotation = None
            return node
    raise UnsupportedError(f"the source of {function.__name__} cannot be found")


def _free_values(function: types.FunctionType) -> dict[str, object]:
    names = (name for name in global_names(function.__code__) if name in function.__globals__)
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    values = {name: function.__globals__[name] for name in names} | {name: cell.cell_contents for name, cell in cells}
    return {name: value for name, value in values.items() if value is not vars(builtins).get(name, values)}


def _define(name: str, thing: object, definitions: dict[str, str]) -> None:
    thing = uncompiled(thing)
    if name in definitions:
        return
    if not isinstance(thing, types.FunctionType) or thing.__code__.co_filename.startswith(
        INSTALLED + OURS_AND_PYTORCHS
    ):
        definitions[name] = definition_of(name, thing)
        return
    helper = _syntax_of(thing)
    helper.name = name
    definitions[name] = ast.unparse(helper)
    for inner, value in _free_values(thing).items():
        _define(inner, value, definitions)


def program_from_source(subject: Subject, failing_call: int, backward: bool) -> Program:
    function = subject.function
    if not isinstance(function, types.FunctionType):
        raise UnsupportedError(f"a script that needs only torch cannot make a {subject.name}")
    body, result = statements.split_body(_syntax_of(function))
    definitions: dict[str, str] = {}
    captured = {}
    for name, value in _free_values(function).items():
        if isinstance(value, torch.Tensor):
            captured[name] = value
        else:
            _define(name, value, definitions)
    calls = []
    for call in subject.calls[:failing_call]:
        bound = inspect.signature(function, follow_wrapped=False).bind(*call.args, **call.kwargs)
        bound.apply_defaults()
        calls.append(bound.arguments | captured)
    values = described([tuple(call.values()) for call in calls])
    program = Program(tuple(calls[0]), body, result, values, definitions, Ambient.now(), subject.options, backward)
    clashing = statements.RESERVED.intersection([*program.parameters, *statements.writes(body)])
    taken = [*program.parameters, *definitions, *statements.writes(body)]
    return program.renamed(statements.unique_names({name: name for name in clashing}, taken))
