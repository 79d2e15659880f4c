"""The machine on which a wrapper runs dry, and leaves a plan of all that its kernels and library calls touch."""

from typing import Any

import torch
from torch import Tensor

from fuseproof.checking.tensors import tensors_in
from fuseproof.inductor import indices
from fuseproof.inductor.buffers import Operand, Operation
from fuseproof.inductor.compilation import Lowered
from fuseproof.inductor.graphs import Call
from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.inductor.readers import Reader
from fuseproof.inductor.wrapper import Variables
from fuseproof.storages import place_of
from fuseproof.verifying.departures import Departures, Seen
from fuseproof.verifying.dry import Memory
from fuseproof.verifying.kernel_steps import KernelSteps
from fuseproof.verifying.lines import Lines, LineTable
from fuseproof.verifying.loops import Launch, Loops
from fuseproof.verifying.operators import Schema, overlap_of
from fuseproof.verifying.places import GraphFacts, Places, all_of, first_byte
from fuseproof.verifying.plan import Access, Place, Plan, Step
from fuseproof.verifying.stages import FinalStage
from fuseproof.verifying.tracer import Trace


class Planner:
    def __init__(self, lowered: Lowered, memory: Memory, table: LineTable, facts: GraphFacts) -> None:
        self._lowered = lowered
        self._lowering = lowered.lowering
        self._memory = memory
        self._table = table
        self._facts = facts
        self._plan = Plan()
        self._places = Places(lowered, memory, self._plan)
        self._variables: Variables = {}
        self.seen = Seen()
        self._launches: list[Launch] = []
        # These describe the library call that is running.
        self._name = ""
        self._operation: Operation | None = None
        self._operands: list[Place] = []
        self._alive: list[Tensor] = []
        self._given: list[Tensor] = []
        self._made: set[int] = set()
        # For each buffer that a library call gave: the places that it, or a part of it, may lie in.
        self._may_lie_in: dict[str, list[Place]] = {}

    def enter(self, arguments: list[Any], names: list[str]) -> None:
        for name, argument, called in zip(self._lowering.inputs, arguments, names, strict=True):
            if isinstance(argument, Tensor):
                self._places.by_name[name] = self._places.add_whole(argument, called or name, "input")

    def _lines_of(self, nodes: list[torch.fx.Node]) -> Lines:
        calls = self._lowered.final.calls_by_node
        traces = [trace for x in nodes if x in calls for trace in self._stack_traces_of(calls[x])]
        return tuple({line: None for trace in traces for line in self._table.of(trace)})

    def _stack_traces_of(self, call: Call) -> list[str | None]:
        """A copy that reinplacing makes has no line, and takes that of the scatter which it replaces."""
        if call.stack_trace or call.target is not torch.ops.aten.copy_.default:
            return [call.stack_trace]
        kept = self._lowered.final.calls_by_node
        return [x.stack_trace for x in self._lowered.pure.calls if x.node not in kept and call.args[1] in x.operands]

    def launch(self, kernel: int, variables: Variables) -> None:
        launched = self._lowered.kernels[kernel]
        if launched.problem:
            raise NotUnderstoodError(launched.problem)
        self._variables = dict(variables)
        self._launches.append(Launch(launched, self._variables))
        self._places.start_call()
        KernelSteps(self._lowered, launched, variables, self._plan, self._places, self._facts, self._lines_of).add()

    def begin(self, operation: str, variables: Variables) -> None:
        self._name, self._operation, self._variables = operation, self._lowering.operations[operation], dict(variables)
        self._places.start_call()
        self._operands, self._given, self._made = [], [], set()
        for name in self._operation.reads:
            place = self._places.find(name, self._variables)
            self._operands += [place] if place else self._may_lie_in.get(name, [])

    def _containing(self, places: list[Place], tensor: Tensor) -> list[Place]:
        """Two operands that the wrapper has put on the same bytes are both listed, so that the checker sees it."""
        held = [place for place in dict.fromkeys(places) if self._places.holds(place, tensor)]
        return [place for place in held if place.offset <= first_byte(tensor) < place.offset + place.size] or held[:1]

    def _accesses(self, places: list[Place], tensor: Tensor, schema: Schema) -> list[Access]:
        if not (found := self._containing(places, tensor)):
            raise NotUnderstoodError(f"the wrapper gives {schema.name} a tensor that is none of its operands")
        return [self._places.access_to(place, tensor) for place in found]

    def _note_given(self, schema: Schema, named: dict[str, Any], results: object) -> None:
        """A call may be several operators, of which the later ones take what the earlier ones made."""
        if self._operation is not None and schema.name != "_alloc_from_pool":
            given = tensors_in([value for name, value in named.items() if name not in schema.outs])
            self._given += [tensor for tensor in given if id(tensor) not in self._made]
            self._alive += tensors_in(results)
            self._made.update(id(x) for x in tensors_in(results) if not any(x is each for each in self._given))

    def _view_of(self, operand: Operand) -> tuple[object, ...] | None:
        """Returns where the operand's elements lie, as the lowering has it."""
        base = self._variables.get(operand.buffer, self._lowered.wrapper.constants.get(operand.buffer))
        if not isinstance(base, Tensor) or operand.view is None:
            return self._elements_of(base) if isinstance(base, Tensor) else None
        sizes, strides, [offset] = (
            tuple(indices.extent(x, self._variables) for x in part) for part in (*operand.view[:2], operand.view[2:])
        )
        return self._elements_of(torch._C._dynamo.guards._reinterpret_tensor(base, sizes, strides, offset))

    def _elements_of(self, tensor: Tensor) -> tuple[object, ...] | None:
        axes = [axis for axis in zip(tensor.shape, tensor.stride(), strict=True) if axis[0] != 1]
        return (self._memory.number_of(tensor), first_byte(tensor), *axes) if tensor.numel() else None

    def _has_its_operands(self, operation: Operation) -> bool:
        meant = list(filter(None, map(self._view_of, operation.operands)))
        given = list(filter(None, map(self._elements_of, self._given)))
        if operation.has_ordered_operands and len(meant) == len(given):
            return meant == given
        return not given or set(meant) == set(given)

    def observe(self, schema: Schema, named: dict[str, Any], results: object) -> None:
        """The tracer tells this of each operator that the wrapper calls."""
        self._note_given(schema, named, results)
        if schema.is_view or schema.name.startswith("empty"):
            return
        if self._operation is None:
            raise NotUnderstoodError(f"the wrapper calls {schema.name} outside any operation")
        operation = self._operation
        lines = self._lines_of([*operation.origins, operation.reader.node])
        before = Step(f"{schema.name} in {self._name}", lines=lines)
        step = Step(before.name, lines=lines, overlap_by=self._facts.overlapping.get(operation.reader.node, ""))
        written = [x for name in schema.written for x in tensors_in(named.get(name)) if x.numel()]
        read = [
            x for name, given in named.items() if name not in schema.written for x in tensors_in(given) if x.numel()
        ]
        # Only the buffer that an operation allocates for `out=` starts without contents.
        outputs = [name for name in operation.writes if self._lowering.buffers[name].written_at is None]
        fresh = [place for name in outputs if (place := self._places.find(name, self._variables))]
        for tensor in written:
            is_fresh = bool(self._containing(fresh, tensor)) and not any(map(self._operands.__contains__, fresh))
            is_part = any(self._lowering.buffers[name].parent for name in outputs) and bool(
                self._containing(fresh, tensor)
            )
            for access in self._accesses(fresh if is_fresh or is_part else self._operands, tensor, schema):
                step.writes.append(access)
                if not (is_fresh or is_part):
                    self._places.note_write(access.place, [access], operation.reader.time)
                    before.reads += self._accesses([access.place], tensor, schema)
        for tensor in read:
            # A custom operator may be given what it writes, and so may PyTorch's, as the very same view.
            is_allowed = bool(before.reads) and (not schema.is_pytorchs or place_of(tensor) in map(place_of, written))
            (before if is_allowed else step).reads += self._accesses(self._operands, tensor, schema)
        if written and not schema.is_pytorchs:
            self.seen.overlaps[operation.reader.node] = overlap_of(schema, named, self._memory)
        for access in before.reads + step.reads:
            self._places.note_read(access, operation.reader)
        for tensor in tensors_in(results):
            if not any(tensor is each for name in schema.written for each in tensors_in(named.get(name))):
                self._operands.append(place := self._places.add_whole(tensor, operation.writes[0], "output"))
                step.writes += [all_of(place)] * bool(place.size)
        for each in (before, step):
            if each.reads or each.writes:
                self._plan.add_step(each)

    def end(self, operation: str, variables: Variables) -> None:
        assert self._operation is not None
        if not self._has_its_operands(self._operation):
            self.seen.with_other_operands.add(self._operation.reader.node)
        for name in self._operation.writes:
            self._may_lie_in[name] = self._operands
            tensor, buffer = variables.get(name), self._lowering.buffers[name]
            is_placed = buffer.parent or name in self._places.by_name
            if isinstance(tensor, Tensor) and not is_placed and (found := self._containing(self._operands, tensor)):
                self._places.by_name[name] = found[0]
        self._operation = None

    def stop(self, variables: Variables) -> None:
        self._variables = dict(variables)

    def _is_the_graphs(self, output: Operand, tensor: Tensor, node: torch.fx.Node) -> bool:
        """A result may also be a copy that the lowering of the graph's output makes."""
        homes = map(self._places.identity_of, self._lowering.all_homes[node])
        is_copy = any(
            output.buffer in each.writes and each.reader.node.op == "output"
            for each in self._lowering.operations.values()
        )
        return self._view_of(output) == self._elements_of(tensor) and (
            self._places.identity_of(output.buffer) in homes or is_copy
        )

    def leave(self, results: list[Any]) -> None:
        step = Step("the caller")
        outputs = zip(self._lowering.outputs, results, self._lowered.final.outputs, strict=True)
        for position, (output, tensor, node) in enumerate(outputs):
            if not isinstance(tensor, Tensor) or not tensor.numel():
                continue
            self._places.start_call()
            place = self._places.find(output.buffer, self._variables) if output else None
            if output is None or place is None:
                raise NotUnderstoodError(f"it is not known what result {position} of the wrapper is a view of")
            if not self._is_the_graphs(output, tensor, node):
                self.seen.wrong_results.add(position)
            if not self._places.holds(place, tensor):
                place = self._places.nowhere(output.buffer, tensor.dtype, tensor.untyped_storage().nbytes())
            if not place.is_given or place.space.kind == "constant":
                self.seen.computed.add(position)
            step.reads.append(self._places.access_to(place, tensor))
            step.reads[-1].lines = self._lines_of([node])
            self._places.note_read(step.reads[-1], Reader(node, len(self._lowering.operations)), node)
        self._plan.add_step(step)

    def note_departures(self, departures: Departures, final: Trace) -> None:
        spans = self._facts.spans
        departures.compare_writes(final, self._facts, self._lowering, self._places, self._memory)
        for node in self.seen.with_other_operands & spans.keys():
            departures.garble(final, spans[node], "a call with other operands")
        for node, overlap in self.seen.overlaps.items():
            departures.note_overlap(final, spans[node][-1], overlap)

    def loops(self, name: str, stage: FinalStage, results: list[Any]) -> str:
        """Returns what the proof of values needs, once the wrapper has run."""
        loops = Loops(self._lowered, stage, self._memory, self._variables, self._lines_of)
        return loops.to_json(name, self._launches, results)

    def finish(self, name: str, kept: set[int]) -> dict[str, object]:
        """`kept` has the storages that the caller can still see."""
        self._places.order_reads(self._facts)
        places = [place for number, place in self._places.whole.items() if number in kept and place.is_given]
        return self._plan.to_json(name, places)
