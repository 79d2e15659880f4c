"""A program under reduction: one Python function with its calls.

A candidate is checked by executing the same text that the script will have, so the script does what was checked.
"""

import dataclasses
import sys
import textwrap
import types
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from fuseproof import UnsupportedError
from fuseproof.checking.ambient import Ambient
from fuseproof.checking.subject import Call, Subject
from fuseproof.reducing import statements
from fuseproof.reducing.inputs import DATA, Calls, Setup, literal


def indented(lines: Iterable[str]) -> str:
    """The lines of a string literal are never broken, since `ast.unparse` escapes them."""
    return textwrap.indent("\n".join(lines), "    ")


def function_text(name: str, parameters: Iterable[str], body: Iterable[str], result: str) -> str:
    return f"def {name}({', '.join(parameters)}):\n{indented([*body, f'return {result}'.removesuffix(' None')])}"


def _is_available(module: str) -> bool:
    return module.partition(".")[0] in ("torch", *sys.stdlib_module_names)


def definition_of(name: str, thing: object) -> str:
    """Returns the statement that gives the name to a constant, or to something in PyTorch or Python's library."""
    if not (callable(thing) or isinstance(thing, types.ModuleType)):
        return f"{name} = {literal(thing)}"
    own: str = getattr(thing, "__name__", type(thing).__name__)
    renaming = f" as {name}" if name != own else ""
    if isinstance(thing, types.ModuleType) and _is_available(own):
        return f"import {own}{renaming}"
    for home in ("torch", "torch.nn.functional", "math", "operator", getattr(thing, "__module__", None) or ""):
        if _is_available(home) and getattr(sys.modules.get(home), own, None) is thing:
            return f"from {home} import {own}{renaming}"
    raise UnsupportedError(f"a script that needs only torch cannot import {own}")


@dataclass(frozen=True)
class Program:
    parameters: tuple[str, ...]
    body: tuple[str, ...]
    result: str
    calls: Calls
    # For each global name, the statement that defines it.
    definitions: Mapping[str, str]
    ambient: Ambient
    options: Mapping[str, Any]
    backward: bool

    def replace(self, **changes: Any) -> "Program":  # noqa: ANN401
        return dataclasses.replace(self, **changes)

    def used_definitions(self) -> list[str]:
        local = {*self.parameters, *statements.writes(self.body)}
        names = [name for name in statements.reads([*self.body, self.result]) if name not in local]
        for name in names:
            names += [each for each in statements.reads([self.definitions.get(name, "")]) if each not in names]
        return [text for name, text in self.definitions.items() if name in names and text != "import torch"]

    @property
    def operators(self) -> int:
        helpers = [text for text in self.used_definitions() if text.startswith(("def ", "class "))]
        return statements.count_operators([*self.body, self.result, *helpers])

    def functions_text(self, setup: Setup) -> str:
        helpers = [text for text in self.used_definitions() if text.startswith(("def ", "class "))]
        calls = ", ".join(f"({', '.join(call)}{',' * (len(call) == 1)})" for call in setup.calls)
        return "\n\n\n".join(
            [
                *helpers,
                function_text("fn", self.parameters, self.body, self.result),
                function_text("calls", [], ["torch.manual_seed(0)", *setup.lines], f"[{calls}]"),
            ]
        )

    def head_lines(self) -> list[str]:
        return sorted(
            (text for text in self.used_definitions() if not text.startswith(("def ", "class "))),
            key=lambda x: " = " in x,
        )

    def load(self) -> Subject:
        """Call this, and run the result, within `ambient`."""
        setup = Setup(self.parameters, self.calls)
        space: dict[str, Any] = {"__name__": "repro", "torch": torch, DATA: setup.data}
        exec(compile("\n".join([*self.head_lines(), self.functions_text(setup)]), "<repro>", "exec"), space)
        return Subject(space["fn"], [Call(*call) for call in space["calls"]()], self.backward, dict(self.options))

    def fingerprint(self) -> object:
        setup = Setup(self.parameters, self.calls)
        shapes = tuple(data.shape for data in setup.data.values())
        return self.functions_text(setup), shapes, self.ambient, tuple(self.options), self.backward

    def renamed(self, names: Mapping[str, str]) -> "Program":
        return self.replace(
            parameters=tuple(names.get(name, name) for name in self.parameters),
            body=tuple(statements.renamed(text, names) for text in self.body),
            result=statements.renamed(self.result, names),
        )

    def tidied(self) -> "Program":
        """Removes copies of names, dead statements and unused parameters."""
        assignments = Counter([*self.parameters, *statements.writes(self.body)])
        sources: dict[str, str] = {}
        forwarded = []
        for text in self.body:
            copy = statements.copy_in(text := statements.renamed(text, sources))
            if copy and assignments[copy[0]] == 1 and assignments[copy[1]] <= 1:
                sources[copy[0]] = copy[1]
            else:
                forwarded.append(text)
        result = statements.renamed(self.result, sources)
        live = set(statements.reads([result]))
        body = []
        for text in reversed(forwarded):
            if not statements.only_assigns(text) or live.intersection(statements.writes([text])):
                target, _, value = text.partition(" = ")
                body.append(value if value and target.isidentifier() and target not in live else text)
                live.update(statements.reads([text]))
        kept = [position for position, name in enumerate(self.parameters) if name in live]
        return self.replace(
            parameters=tuple(self.parameters[position] for position in kept),
            body=tuple(reversed(body)),
            result=result,
            calls=tuple(tuple(call[position] for position in kept) for call in self.calls),
        )
