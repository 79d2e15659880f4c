"""An FX graph as it was at one moment. The compiler's passes go on to edit the graph itself in place."""

import functools
import operator
from dataclasses import dataclass
from typing import Any

import torch.fx
from torch.fx.node import map_arg

Values = dict[torch.fx.Node, Any]


@dataclass
class Call:
    node: torch.fx.Node
    kind: str
    target: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    operands: list[torch.fx.Node]
    stack_trace: str | None

    def arguments(self, values: Values) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return map_arg(self.args, values.__getitem__), map_arg(self.kwargs, values.__getitem__)

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.kind == "get_attr":
            return self.target
        if self.kind == "call_method":
            return getattr(args[0], self.target)(*args[1:], **kwargs)
        return self.target(*args, **kwargs)


class Graph:
    def __init__(self, module: torch.fx.GraphModule) -> None:
        self.inputs: list[torch.fx.Node] = []
        self.calls: list[Call] = []
        self.outputs: list[Any] = []
        for node in module.graph.nodes:
            if node.op == "placeholder":
                self.inputs.append(node)
            elif node.op == "output":
                self.outputs = list(node.args[0])
            else:
                is_attribute = node.op in ("get_attr", "call_module")
                target = operator.attrgetter(node.target)(module) if is_attribute else node.target
                self.calls.append(
                    Call(node, node.op, target, node.args, node.kwargs, node.all_input_nodes, node.stack_trace)
                )
        self.input_names = [node.name for node in self.inputs]
        self.output_names = [getattr(node, "name", None) for node in self.outputs]

    @functools.cached_property
    def calls_by_node(self) -> dict[torch.fx.Node, Call]:
        return {call.node: call for call in self.calls}

    def results(self, values: Values) -> list[Any]:
        return list(map_arg(self.outputs, values.__getitem__))

    def run(self, *inputs: object) -> tuple[Any, ...]:
        values: Values = dict(zip(self.inputs, inputs, strict=True))
        for call in self.calls:
            values[call.node] = call.run(*call.arguments(values))
        return tuple(self.results(values))
