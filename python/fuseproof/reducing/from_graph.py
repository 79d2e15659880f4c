"""Makes programs of the graphs that Dynamo captures.

These have the calls that the user wrote, such as `matmul` and `softmax`, so the compiler's patterns still match them.
"""

import ast
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import torch

from fuseproof import UnsupportedError
from fuseproof.checking import compiler
from fuseproof.checking.ambient import Ambient
from fuseproof.checking.runner import Runner
from fuseproof.checking.subject import Subject
from fuseproof.reducing import statements
from fuseproof.reducing.inputs import described, inputs_in
from fuseproof.reducing.program import Program, definition_of, function_text

MOST_RUNS_KEPT = 4
# Dynamo names an input by the way to it, as in `L_self_modules_fc_parameters_weight_`.
WAY_TO_INPUT = re.compile(r"^[LG]_(self_)?|(?<![a-z])(modules|parameters|buffers)_|_$")

AUTOGRAD_FUNCTION = """class {name}(torch.autograd.Function):
    @staticmethod
    def forward(context, *inputs):
        outputs, context.kept = {forward}(*inputs)
        return outputs

    @staticmethod
    def backward(context, *gradients):
        return {backward}(*gradients, *context.kept)"""


@dataclass
class Captured:
    graph: torch.fx.GraphModule
    ambient: Ambient
    runs: list[tuple[object, ...]] = field(default_factory=list)


class _Cleaner(ast.NodeTransformer):
    """Turns the code of an FX graph into that of a free function."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.attributes: dict[str, str] = {}
        self.definitions: dict[str, str] = {}

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        is_release = isinstance(node.value, ast.Constant) and node.value.value is None
        return None if is_release and isinstance(node.targets[0], ast.Name) else self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and self.visit(ast.Assign([node.target], node.value, lineno=node.lineno))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Two of Dynamo's higher-order operators take only its own graphs, so they become what the user wrote."""
        self.generic_visit(node)
        operator, arguments = (
            ast.unparse(node.func).removeprefix("torch.ops.higher_order."),
            list(map(ast.unparse, node.args)),
        )
        if operator == "device" and [each.arg for each in node.keywords] == ["type"]:
            return node.keywords[0].value
        if operator == "tag_activation_checkpoint":
            self.definitions["checkpoint"] = "from torch.utils.checkpoint import checkpoint"
            return ast.parse(f"checkpoint({', '.join(arguments)}, use_reentrant=False)", mode="eval").body
        if operator == "autograd_function_apply":
            forward, backward = (self._prefix + name for name in arguments[:2])
            name = f"{forward}_function"
            self.definitions[name] = AUTOGRAD_FUNCTION.format(name=name, forward=forward, backward=backward)
            return ast.parse(f"{name}.apply({', '.join(arguments[2:])})", mode="eval").body
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        def as_written(index: ast.expr) -> ast.expr:
            if isinstance(index, ast.Call) and ast.unparse(index.func) == "slice" and len(index.args) == 3:
                lower, upper, step = (None if ast.unparse(each) == "None" else each for each in index.args)
                return ast.Slice(lower, upper, step)
            return ast.Constant(...) if ast.unparse(index) == "Ellipsis" else index

        self.generic_visit(node)
        node.slice = (
            ast.Tuple(list(map(as_written, node.slice.elts)))
            if isinstance(node.slice, ast.Tuple)
            else as_written(node.slice)
        )
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = ast.unparse(node.value)
        if owner == "self":
            return ast.Name(self.attributes.setdefault(node.attr, self._prefix + node.attr), ast.Load())
        public = getattr(torch.nn.functional, node.attr, None)
        if owner == "torch._C._nn" and public is getattr(torch._C._nn, node.attr):
            return ast.parse(f"torch.nn.functional.{node.attr}", mode="eval").body
        return self.generic_visit(node)


def _translate(
    graph: torch.fx.GraphModule, prefix: str, definitions: dict[str, str], constants: dict[str, torch.Tensor]
) -> tuple[list[str], tuple[str, ...], str]:
    """Returns the parameters, the body and the result. Subgraphs, such as a `cond`'s branches, become functions."""
    code = graph.graph.python_code(root_module="self")
    cleaner = _Cleaner(prefix)
    function = cleaner.visit(next(node for node in ast.parse(code.src).body if isinstance(node, ast.FunctionDef)))
    body, result = statements.split_body(function)
    parameters = [each.arg for each in function.args.args[1:]]
    for name in set(statements.reads([*body, result])) & code.globals.keys() - {*parameters, *statements.writes(body)}:
        definitions[name] = definition_of(name, code.globals[name])
    definitions.update(cleaner.definitions)
    for attribute, name in cleaner.attributes.items():
        thing = getattr(graph, attribute)
        if isinstance(thing, torch.fx.GraphModule):
            definitions[name] = function_text(name, *_translate(thing, f"{name}_", definitions, constants))
        elif isinstance(thing, torch.Tensor):
            constants[name] = thing
        else:
            definitions[name] = definition_of(name, thing)
    return parameters, body, result


def _program_of(captured: Captured, subject: Subject, backward: bool) -> Program:
    definitions: dict[str, str] = {}
    constants: dict[str, torch.Tensor] = {}
    parameters, body, result = _translate(captured.graph, "graph_", definitions, constants)
    if isinstance(returned := ast.parse(result, mode="eval").body, ast.Tuple) and len(returned.elts) == 1:
        result = ast.unparse(returned.elts[0])
    calls = tuple(run + described(list(constants.values())) for run in captured.runs)
    backward = backward and captured.ambient.has_gradients and any(each.requires_grad for each in inputs_in(calls))
    fields = (*parameters, *constants), body, result, calls, definitions
    program = Program(*fields, captured.ambient, subject.options, backward).tidied()
    wishes = {name: "_".join(WAY_TO_INPUT.sub("", name).split("_")[-4:]) for name in program.parameters}
    wishes |= {name: name for name in statements.writes(program.body)}
    return program.renamed(
        statements.unique_names(wishes, [*definitions, *statements.reads(program.body) - wishes.keys()])
    )


def programs_from_graphs(subject: Subject, failing_call: int, backward: bool) -> Iterator[Program]:
    """Yields one for each graph that runs in the failing call, with the inputs of its latest runs."""
    graphs: dict[int, Captured] = {}
    in_this_call: list[int] = []

    def note(graph: torch.fx.GraphModule, inputs: tuple[object, ...]) -> None:
        if in_this_call.count(id(graph)) < MOST_RUNS_KEPT:
            in_this_call.append(id(graph))
            captured = graphs.setdefault(id(graph), Captured(graph, Ambient.now()))
            try:
                captured.runs = [*captured.runs, described(inputs)][-MOST_RUNS_KEPT:]
            except UnsupportedError as error:
                refusals.append(error)

    refusals: list[UnsupportedError] = []
    options = {name: value for name, value in subject.options.items() if name not in ("mode", "options")}
    capturing = replace(
        subject, calls=subject.calls[:failing_call], backward=False, options=options | {"backend": "eager"}
    )
    with compiler.compiled_afresh(capturing, draws=False) as compiled, compiler.listening(note):
        runs = Runner(capturing).run(compiled)
        for _ in itertools.islice(runs, failing_call - 1):
            in_this_call.clear()
        for _ in runs:
            pass
    for captured in (graphs[key] for key in dict.fromkeys(in_this_call) if graphs[key].runs):
        try:
            program = _program_of(captured, subject, backward)
        except UnsupportedError as error:
            refusals.append(error)
            continue
        yield program
        # The graph is for any sizes, but its function would be compiled for those of its first call.
        if any(isinstance(value, int) for value in captured.runs[-1]) and not subject.options.get("dynamic"):
            yield program.replace(options={**program.options, "dynamic": True})
    if refusals:
        raise refusals[0]
