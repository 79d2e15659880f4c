"""A functional form as a model in ONNX's textual syntax."""

import textwrap
from collections.abc import Callable
from typing import Any

from fuseproof.emit.names import Names
from fuseproof.functional.arrays import Array, RefusedError
from fuseproof.functional.lowering import Lowering
from fuseproof.onnx_models.layers import layer_of
from fuseproof.onnx_models.notation import DTYPES, Node, OnnxNotation, type_text
from fuseproof.program import Case, Statement, Type, Value

HEADER = '<ir_version: 10, opset_import: ["" : 21]>'
# ONNX has no such operators, and no definition of them would be as exact as the language asks.
LACKS = {"print", "frexp", "expm1", "log1p", "dtype-views"}
KEYWORDS = [*(name for name, _ in DTYPES.values()), "inf", "nan", "infinity", "string", "seq", "optional"]


def declared(arrays: list[Array]) -> str:
    return ", ".join(f"{type_text(x.dtype, x.shape)} {x.text}" for x in arrays)


def needed_by(results: list[Array], nodes: list[Node]) -> list[Node]:
    """A lowering may write an operand that it then does without. What a subgraph reads is in the text of its node."""
    names, kept = {x.text for x in results}, []
    for node in reversed(nodes):
        if any(x.text in names for x in node.results):
            kept.append(node)
            names.update(x.text for x in node.operands)
            if "=>" in node.call:
                names.update(node.call.replace("(", " ").replace(")", " ").replace(",", " ").split())
    return kept[::-1]


class Model(OnnxNotation, Lowering):
    """`inputs` names the parameters that the model takes, by their positions. The others are constants in it."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.names = Names(KEYWORDS)
        self.nodes = []
        self._unnamed: set[str] = set()
        self.arrays = self.constant_inputs()
        self.inputs = {i: self._declare(param) for i, param in enumerate(case.graph.params) if param not in self.arrays}
        # A compiler that is not told the sizes takes other paths.
        hides_sizes = self.choice("sizes", 4) == 3
        params = [
            f"{type_text(x.dtype, ['?'] * x.rank if hides_sizes else x.shape)} {x.text}" for x in self.inputs.values()
        ]
        self.text = f"{HEADER}\n{self._graph('main', ', '.join(params), lambda: self.block(case.graph), self.nodes)}\n"

    def _declare(self, value: Value) -> Array:
        self.arrays[value] = Array(self.names.of(value, value.name), value.types[0].dtype, value.types[0].shape)
        return self.arrays[value]

    def fresh(self, dtype: str, shape: list[int]) -> Array:
        array = super().fresh(dtype, shape)
        self._unnamed.add(array.text)
        return array

    def named(self, value: Value, array: Array) -> Array:
        if array.text in self._unnamed:
            array.text = self.names.of(value, value.name)
        return array

    def _graph(self, name: str, params: str, fill: Callable[[], list[Array]], nodes: list[Node]) -> str:
        """Each output must be defined by a node of this very graph, and be listed once."""
        outer, self.nodes = self.nodes, nodes
        results: list[Array] = []
        for x in fill():
            is_own = any(
                x is result for node in nodes for result in node.results if not node.call.startswith("Constant")
            )
            results.append(x if is_own and x not in results else self.node("Identity", x.shape, x))
        self.nodes = outer
        body = textwrap.indent("\n".join(map(str, needed_by(results, nodes))), "  ")
        return f"{name} ({params}) => ({declared(results)}) {{\n{body}\n}}"

    def _loop_body(self, statement: Statement) -> str:
        [block] = statement.blocks
        counter, *carried = map(self._declare, block.params)
        goes_on = self.fresh("bool", [])

        def fill() -> list[Array]:
            yielded = self.block(block)
            return [self.reshape(yielded[0], []), *yielded[1:]] if statement.op == "while" else [goes_on, *yielded]

        return self._graph("body", declared([counter, goes_on, *carried]), fill, [])

    def control(self, statement: Statement, args: dict[str, Any]) -> list[Array]:
        if statement.op == "print" or not statement.results:
            raise RefusedError("it has no print")
        results = [self.fresh(value.types[0].dtype, value.types[0].shape) for value in statement.results]
        condition = self.reshape(args["condition"], []) if "condition" in args else self.number(True, "bool")
        if statement.op != "if":
            trips = self.number(args.get("trips", args.get("limit")), "i64")
            return self.add(results, "Loop", trips, condition, *args["carried"], body=self._loop_body(statement))
        then, otherwise = statement.blocks
        return self.add(
            results,
            "If",
            condition,
            then_branch=self._graph("then", "", lambda: self.block(then), []),
            else_branch=self._graph("otherwise", "", lambda: self.block(otherwise), []),
        )

    def native(self, op: str, args: dict[str, Any], results: list[Type]) -> list[Array] | None:
        if op in LACKS:
            raise RefusedError(f"it has no {op}")
        layer = layer_of(self, op, args, results[0])
        return [self.reshape(self.cast(layer, results[0].dtype), results[0].shape)] if layer else None
