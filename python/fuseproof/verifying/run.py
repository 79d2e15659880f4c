"""Captures one run of one compiled graph: the source's trace, a trace for each stage, and a plan for each pass.

The compiled function is really called, on dry tensors and under the tracer. So the traces have whatever Dynamo's guards
chose, and all that AOTAutograd's runtime wrappers do before and after a pass. In the place of the pass itself, each
stage traces its own graph, and the wrapper runs on a `Planner`. The wrapper's results are what the caller gets.
"""

import bisect
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch._dispatch.python import enable_python_dispatcher
from torch.utils._python_dispatch import _disable_current_modes

from fuseproof.checking.ambient import Ambient
from fuseproof.checking.comparison import summary_of
from fuseproof.inductor import gpu
from fuseproof.inductor.compilation import Compilation, Lowered
from fuseproof.inductor.graphs import Values
from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.storages import place_of
from fuseproof.verifying.arguments import StandIns
from fuseproof.verifying.departures import LOWERING, Departures, Seen
from fuseproof.verifying.dry import Layout, Memory
from fuseproof.verifying.lines import Lines, LineTable
from fuseproof.verifying.places import GraphFacts
from fuseproof.verifying.planner import Planner
from fuseproof.verifying.stages import FinalStage, FunctionalStage, PureStage, Stage
from fuseproof.verifying.tracer import Trace, Tracer

RUNTIME = "AOTAutograd's guards or runtime wrappers"


@dataclass
class Run:
    call: int
    graph: int
    compilation: Compilation
    arguments: tuple[object, ...]
    names: list[str]
    ambient: Ambient
    has_backward: bool = False
    # The values of the arguments that have one element, by their position, for a graph that takes them as numbers.
    numbers: dict[int, object] = field(default_factory=dict)


@dataclass
class Side:
    """What the caller has after the source, or after the compiled code."""

    results: dict[str, object] = field(default_factory=dict)
    gradients: dict[str, Tensor | None] = field(default_factory=dict)


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, NotUnderstoodError) else f"it could not be traced: {summary_of(error)}"


class RunCapture:
    def __init__(self, run: Run, name: str, table: LineTable, assumed: dict[str, None], for_gpu: bool) -> None:
        self._name = name
        self._for_gpu = for_gpu
        self._run = run
        self._table = table
        self._assumed = assumed
        self._memory = Memory()
        self._tracer = Tracer(self._memory, for_gpu)
        self._source = Trace()
        self._stages: list[Stage] = []
        self._gaps: list[dict[str, object]] = []
        self._schedules: list[dict[str, object]] = []
        self._lowerings: list[str] = []
        self._pass_for_results = RUNTIME
        self._departures = Departures()
        self._cotangents: dict[str, Tensor] = {}
        self._visible: set[int] = set()

    def _gap(self, obligation: str, reason: str, lines: Lines = ()) -> None:
        self._gaps.append({"obligation": obligation, "reason": reason, "lines": lines})

    def _run_source(self, inputs: list[Any]) -> list[Any]:
        graph, sequence = self._run.compilation.source, torch._C._autograd._get_sequence_nr
        values: Values = dict(zip(graph.inputs, inputs, strict=True))
        starts, lines = [], []
        for call in graph.calls:
            self._tracer.lines = self._table.of(call.stack_trace)
            starts.append(sequence())
            lines.append(self._tracer.lines)
            values[call.node] = call.run(*call.arguments(values))
        self._tracer.lines_of_node = lambda node: lines[max(bisect.bisect_right(starts, node._sequence_nr()) - 1, 0)]
        return graph.results(values)

    def _side(self, function: Callable[[list[Any]], Any], stand_ins: StandIns, *traces: Trace) -> Side:
        (inputs, leaves), side = stand_ins.make(), Side()
        for position, value in self._run.numbers.items():
            self._tracer.numbers[self._memory.number_of(inputs[position])] = value, self._run.names[position]
        before = [place_of(x) if isinstance(x, Tensor) else None for x in inputs]
        histories = [getattr(x, "grad_fn", None) for x in inputs]
        self._visible = {self._memory.number_of(x) for x in inputs if isinstance(x, Tensor)}
        with self._run.ambient.entered(), self._tracer.into(*traces), self._tracer:
            side.results = {f"result {i}": x for i, x in enumerate(function(list(inputs)))}
        self._tracer.lines = ()
        starts = {name: x for name, x in side.results.items() if isinstance(x, Tensor) and x.requires_grad}
        for name, tensor, place, history in zip(self._run.names, inputs, before, histories, strict=True):
            if place is not None and place_of(tensor) != place:
                side.results[f"{name} after the call"] = tensor
            if place is not None and tensor._base is None and tensor.grad_fn is not history:
                starts[f"{name} after the call"] = tensor
        self._visible |= {self._memory.number_of(x) for x in side.results.values() if isinstance(x, Tensor)}
        if self._run.has_backward and starts and leaves:
            gradients = self._differentiate(starts, [leaf for _, leaf in leaves], traces)
            names = [f"the gradient of {self._run.names[position]}" for position, _ in leaves]
            side.gradients = dict(zip(names, gradients, strict=True))
        return side

    def _differentiate(self, starts: dict[str, Tensor], leaves: list[Tensor], traces: tuple[Trace, ...]) -> Any:
        # The source goes first, and decides which results have a cotangent.
        for name, tensor in starts.items() if traces[:1] == (self._source,) else ():
            strides = torch._prims_common.make_contiguous_strides_for(tensor.shape)
            layout = Layout(tensor.dtype, tuple(tensor.shape), strides, 0, tensor.nbytes, tensor.device)
            self._cotangents[name] = self._memory.new(layout, f"the cotangent of {name}")
        self._visible |= set(map(self._memory.number_of, self._cotangents.values()))
        names = [name for name in self._cotangents if name in starts]
        outputs, cotangents = [starts[name] for name in names], [self._cotangents[name] for name in names]
        with self._tracer.into(*traces), self._tracer, torch.autograd.set_multithreading_enabled(False):
            return torch.autograd.grad(outputs, leaves, cotangents, allow_unused=True)

    def _trace_stages(self, lowered: Lowered, arguments: list[Any]) -> list[list[Any]]:
        results = []
        self._tracer.marks_sensitive = True
        try:
            for stage in self._stages:
                with self._tracer.into(stage.trace):
                    results.append(stage.run(lowered, arguments))
        except Exception as error:
            self._gap("effects", reason_of(error), self._tracer.lines)
            self._stages.clear()
        self._tracer.marks_sensitive, self._tracer.lines = False, ()
        return results

    def _run_wrapper(self, lowered: Lowered, arguments: list[Any]) -> tuple[list[Any], Seen]:
        if not lowered.wrapper.text:
            return list(lowered.boxed(list(arguments))), Seen()
        if line := lowered.wrapper.unknown_line:
            raise NotUnderstoodError(f"the wrapper has the line `{line[:80]}`")
        last = self._stages[-1] if self._stages else None
        facts = last.facts if isinstance(last, FinalStage) else GraphFacts()
        planner = Planner(lowered, self._memory, self._table, facts)
        names = [self._memory.rows[self._memory.number_of(x)][1] if isinstance(x, Tensor) else "" for x in arguments]
        planner.enter(arguments, names)
        # The forward pass may not destroy any argument. The backward pass may destroy what only it still needs.
        kept = self._visible if lowered.is_backward else set(range(len(self._memory.rows)))
        self._tracer.observer = planner.observe
        name = ", ".join(filter(None, [self._name, "the backward pass" * lowered.is_backward]))
        try:
            with self._tracer.into(), self._tracer, gpu.an_h100() if self._for_gpu else contextlib.nullcontext():
                results = lowered.run(list(arguments), planner)
            planner.leave(results)
            if isinstance(last, FinalStage):
                planner.note_departures(self._departures, last.trace)
        finally:
            self._tracer.observer = None
            self._schedules.append(planner.finish(name, kept))
        if isinstance(last, FinalStage):
            self._lowerings.append(planner.loops(name, last, results))
        else:
            self._gap("values", "the final graph could not be traced")
        return results, planner.seen

    def _bind(self, results: list[Any], values: list[Any], computed: set[int]) -> None:
        """What the wrapper computes is taken to be what the graph does. An argument that it returns is what it is."""
        for position, (result, value) in enumerate(zip(results, values, strict=False)):
            if (
                position in computed
                and isinstance(value, Tensor)
                and (value.shape, value.dtype) == (result.shape, result.dtype)
            ):
                self._tracer.copy(result, value)

    def _execute(self, lowered: Lowered, arguments: list[Any]) -> list[Any]:
        with _disable_current_modes(), torch.no_grad(), torch._C._DisableAutocast():
            given = [x.detach() if isinstance(x, Tensor) else x for x in arguments]
            staged = self._trace_stages(lowered, given)
            results, seen = self._run_wrapper(lowered, given)
            for stage, values in zip(self._stages, staged, strict=False):
                with self._tracer.into(stage.trace):
                    self._bind(results, values, seen.computed)
            for position in sorted(seen.wrong_results) if self._stages else ():
                self._departures.garble_result(self._stages[-1].trace, self._memory.view_of(results[position]))
            if not lowered.is_backward and self._stages:
                self._blame_for_results(staged, results, given)
        # An argument that is returned as it is must be the very same tensor, which the runtime wrappers rely on.
        originals = {id(copy): original for copy, original in zip(given, arguments, strict=True)}
        return [originals.get(id(x), x) for x in results]

    def _blame_for_results(self, staged: list[list[Any]], results: list[Any], arguments: list[Any]) -> None:
        def signature(values: list[Any], stage: Stage | None) -> list[object]:
            tensors = [x for x in values[: len(staged[0])] if isinstance(x, Tensor)]
            inputs = [x for x in arguments if isinstance(x, Tensor)]
            numbers = [self._memory.number_of(x) for x in inputs + tensors]
            numbers = [stage.real_storage_of(number) for number in numbers] if stage else numbers
            return [*map(numbers.index, numbers), *((x.dtype, x.shape) for x in tensors)]

        signatures = [*map(signature, staged, self._stages), signature(results, None)]
        passes = [self._stages[1].trace.made_by, self._stages[2].trace.made_by, LOWERING]
        changes = [name for name, found in zip(passes, signatures[1:], strict=True) if found != signatures[0]]
        self._pass_for_results = changes[0] if signatures[-1] != signatures[0] else RUNTIME

    def _capture_both(self) -> tuple[Side, Side]:
        compilation, tracer = self._run.compilation, self._tracer
        if not compilation.is_lowered:
            raise NotUnderstoodError("the graph did not go through Inductor's usual passes, as with freezing")
        stand_ins = StandIns(self._run.arguments, self._run.names, self._memory)
        tracer.marks_sensitive = True
        with enable_python_dispatcher(), _dropout_as_in_eager_mode():
            source = self._side(self._run_source, stand_ins, self._source)
        tracer.marks_sensitive = False
        tracer.lines_of_node = None
        table = self._table
        self._stages = [
            FunctionalStage(compilation, tracer, table),
            PureStage(tracer, table),
            FinalStage(tracer, table),
        ]
        usual, compilation.execute = compilation.execute, self._execute
        try:
            traces = [stage.trace for stage in self._stages]
            return source, self._side(lambda inputs: compilation.compiled(*inputs), stand_ins, *traces)
        finally:
            compilation.execute = usual

    def _results(self, source: Side, compiled: Side) -> Iterator[tuple[object, ...]]:
        def view(value: object) -> object:
            return self._memory.view_of(value) if isinstance(value, Tensor) else None

        for name in {**source.results, **compiled.results}:
            needed, given = source.results.get(name), compiled.results.get(name)
            if not isinstance(needed, Tensor) and not isinstance(given, Tensor) and needed != given:
                self._gap("results", f"{name} is the number {given}, and in the source {needed}")
            # The runtime wrappers rebuild a view of an argument themselves.
            is_rebuilt = isinstance(needed, Tensor) and self._memory.rows[self._memory.number_of(needed)][1]
            yield name, True, view(needed), view(given), RUNTIME if is_rebuilt else self._pass_for_results
        for name, needed in source.gradients.items():
            # Where the source has no gradient, the compiled code may give zeros.
            if needed is not None:
                yield name, False, view(needed), view(compiled.gradients.get(name)), "the backward pass"

    def to_json(self) -> dict[str, object]:
        results: list[tuple[object, ...]] = []
        try:
            results = list(self._results(*self._capture_both()))
        except Exception as error:
            self._gap("", reason_of(error), self._tracer.lines)
            self._stages.clear()
        for argument, value in self._tracer.numbers_taken.items():
            self._assumed[f"{argument} is {value!r}, since a graph takes it as a number"] = None
        traces = [stage.trace for stage in self._stages]
        traces += self._departures.applied_to(traces[-1]) if traces else []
        return {
            "name": self._name,
            "gaps": self._gaps,
            "storages": self._memory.rows,
            "results": results,
            "source": self._source.to_json(),
            "stages": [trace.to_json() for trace in traces],
            "schedules": self._schedules,
            "lowerings": self._lowerings,
        }


@contextlib.contextmanager
def _dropout_as_in_eager_mode() -> Iterator[None]:
    """A dropout that is switched off returns its very operand, and the compiler's own version of it a copy."""
    operator = torch.ops.aten.dropout.default
    kernels = dict(operator.py_kernels)

    def dropout(x: Tensor, p: float, train: bool) -> Tensor:
        return next(iter(kernels.values()))(x, p, train) if train and p else x

    operator.py_kernels.update(dict.fromkeys(kernels, dropout))
    operator._dispatch_cache.clear()
    try:
        yield
    finally:
        operator.py_kernels.update(kernels)
        operator._dispatch_cache.clear()
