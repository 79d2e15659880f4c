"""Traces the graphs that stand between the source and the kernels, each in the place of the compiled pass.

A pure graph takes its arguments *by value*: each placeholder is a private copy, and only the `copy_` at the end of the
graph touches the real storage. Its backward pass gets the values that its forward pass saved, whatever has been
written since. That is what AOTAutograd and Inductor's passes take such a graph to mean. The final graph has the real
storages throughout, which is what it gets.
"""

from typing import Any

import torch
from torch import Tensor
from torch.fx.node import map_arg

from fuseproof.checking.tensors import tensors_in
from fuseproof.inductor.compilation import Compilation, Lowered
from fuseproof.inductor.graphs import Call, Graph, Values
from fuseproof.verifying.dry import Layout
from fuseproof.verifying.lines import LineTable
from fuseproof.verifying.places import GraphFacts
from fuseproof.verifying.tracer import Trace, Tracer

aten = torch.ops.aten
NO_OP_REMOVAL = "no-op removal, in Inductor's joint or post-grad passes"
REINPLACING = "reinplacing"
# A token keeps operators with other effects, such as printing, in their order. It holds no data.
TOKEN = object()


class Stage:
    def __init__(self, trace: Trace, tracer: Tracer, table: LineTable) -> None:
        self.trace = trace
        self._tracer = tracer
        self._table = table
        self._values: Values = {}
        self._real: dict[torch.fx.Node, Tensor] = {}

    def _bind_by_value(self, node: torch.fx.Node, argument: object) -> None:
        if isinstance(argument, Tensor):
            self._real[node], argument = argument, self._tracer.memory.new(Layout.of(argument))
            self._tracer.emit("pass", "", "", [self._real[node]], [argument])
        self._values[node] = argument

    def real_storage_of(self, storage: int) -> int:
        number_of = self._tracer.memory.number_of
        return {number_of(self._values[node]): number_of(real) for node, real in self._real.items()}.get(
            storage, storage
        )

    def _run(self, call: Call) -> None:
        args, kwargs = call.arguments(self._values)
        self._tracer.lines = self._table.of(call.stack_trace)
        if call.target in (torch.ops.prims._make_token.default, torch.ops.prims._sink_tokens.default):
            self._values[call.node] = TOKEN
            return
        if call.target is torch.ops.higher_order.with_effects:
            with self._tracer:
                results = args[1](*args[2:], **kwargs)
            self._values[call.node] = (TOKEN, *(results if isinstance(results, tuple) else [results]))
            return
        if call.target is aten.copy_.default and call.args[0] in self._real:
            # No read of a pure graph can see this write.
            self._values[call.node] = self._real[call.args[0]]
            self._tracer.copy(self._values[call.node], args[1])
            return
        # Inductor chooses the strides of its own buffers, and takes a view for a reshape.
        is_view = call.target in (aten.view.default, aten._unsafe_view.default)
        with self._tracer:
            value = args[0].reshape(args[1]) if is_view else call.run(args, kwargs)
        # After reinplacing, the users of a foreach operator that returns nothing still take its tensors.
        self._values[call.node] = args[0] if value is None and "_foreach_" in str(call.target) else value

    def run(self, lowered: Lowered, arguments: list[Any]) -> list[Any]:
        raise NotImplementedError


class FunctionalStage(Stage):
    """AOTAutograd's graph has both passes in one. Whatever needs no tangent is taken as part of the forward pass."""

    def __init__(self, compilation: Compilation, tracer: Tracer, table: LineTable) -> None:
        super().__init__(Trace("AOTAutograd's guards or functionalisation", may_rewrite=True), tracer, table)
        assert compilation.functional is not None
        self._graph = compilation.functional
        self._split = compilation.forward_outputs

    def run(self, lowered: Lowered, arguments: list[Any]) -> list[Any]:
        given = dict(zip(lowered.partitioned.input_names, arguments, strict=True))
        for node, name in zip(self._graph.inputs, self._graph.input_names, strict=True):
            if name in given and node not in self._values:
                self._bind_by_value(node, given[name])
            elif node not in self._values and lowered.is_backward == name.startswith("tangents"):
                # The pass has no input for a token.
                self._values[node] = TOKEN
        is_forward = self._split is not None and not lowered.is_backward
        for call in self._graph.calls:
            is_early = is_forward and call.node.meta.get("partitioner_tag") == "must_be_in_backward"
            if call.node not in self._values and all(x in self._values for x in call.operands) and not is_early:
                self._run(call)
        part = self._graph.outputs[self._split :] if lowered.is_backward else self._graph.outputs[: self._split]
        return [value for value in map_arg(part, self._values.__getitem__) if value is not TOKEN]


class PureStage(Stage):
    def __init__(self, tracer: Tracer, table: LineTable) -> None:
        super().__init__(Trace("Inductor's joint or post-grad passes", NO_OP_REMOVAL, may_rewrite=True), tracer, table)
        self._saved: dict[str | None, Any] = {}

    def run(self, lowered: Lowered, arguments: list[Any]) -> list[Any]:
        graph = lowered.pure
        if lowered.is_backward:
            self.trace.made_by_if_shared = "the partition into a forward and a backward pass, or no-op removal"
        for node, name, argument in zip(graph.inputs, lowered.partitioned.input_names, arguments, strict=True):
            if name in self._saved:
                self._values[node] = self._saved[name]
                self._real.update({node: argument} if isinstance(argument, Tensor) else {})
            else:
                self._bind_by_value(node, argument)
        for call in graph.calls:
            self._run(call)
        results = graph.results(self._values)
        self._saved = dict(zip(lowered.partitioned.output_names, results, strict=True))
        return results


class FinalStage(Stage):
    def __init__(self, tracer: Tracer, table: LineTable) -> None:
        super().__init__(Trace(REINPLACING), tracer, table)
        self.facts = GraphFacts()

    @property
    def values(self) -> Values:
        return self._values

    def _storages(self, node: torch.fx.Node) -> list[int]:
        return list(map(self._tracer.memory.number_of, tensors_in(self._values[node])))

    def run(self, lowered: Lowered, arguments: list[Any]) -> list[Any]:
        graph: Graph = lowered.final
        self._values, self.facts = dict(zip(graph.inputs, arguments, strict=True)), GraphFacts()
        writers = {storage: node for node in graph.inputs for storage in self._storages(node)}
        self.facts.makers = dict(writers)
        if lowered.is_backward:
            self.trace.made_by = f"{REINPLACING}, or the tensors that are saved for the backward pass"

        def note_reads(reader: torch.fx.Node | None, operands: list[torch.fx.Node]) -> None:
            self.facts.last_writers[reader] = {x: writers[storage] for x in operands for storage in self._storages(x)}

        for call in graph.calls:
            note_reads(call.node, call.operands)
            self._tracer.written.clear()
            start = len(self.trace.statements)
            self._run(call)
            self.facts.spans[call.node] = range(start, len(self.trace.statements))
            self.facts.written[call.node] = set(self._tracer.written)
            writers.update(dict.fromkeys(self._tracer.written, call.node))
            for storage in self._storages(call.node):
                writers.setdefault(storage, call.node)
                self.facts.makers.setdefault(storage, call.node)
            leaves = [
                x
                for x in tensors_in(call.arguments(self._values))
                if self._tracer.memory.number_of(x) in self._tracer.written
            ]
            if len(leaves) > 1:
                is_old = (
                    call.node in lowered.pure.calls_by_node
                    and lowered.pure.calls_by_node[call.node].target is call.target
                )
                self.facts.overlapping[call.node] = NO_OP_REMOVAL if is_old else REINPLACING
        tensors = {node: value for node, value in self._values.items() if isinstance(value, Tensor) and value.numel()}
        self.facts.storages = {node: self._tracer.memory.number_of(value) for node, value in tensors.items()}
        note_reads(None, [x for x in graph.outputs if isinstance(x, torch.fx.Node)])
        return graph.results(self._values)
