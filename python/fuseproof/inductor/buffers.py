"""What Inductor's lowering says of each buffer and operation. Nothing here comes from its scheduler or its liveness."""

import bisect
import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch._inductor import ir, lowering
from torch._inductor.graph import GraphLowering
from torch._inductor.virtualized import V
from torch.utils import _pytree as pytree

from fuseproof.inductor.patching import wrapped
from fuseproof.inductor.readers import Reader


@dataclass
class Buffer:
    dtype: torch.dtype | None
    # It is a part, or a later version, of this buffer.
    parent: str | None = None
    # A buffer that the wrapper allocates has this many elements.
    elements: sympy.Expr | None = None
    # `torch.empty` makes one that may be read although nothing writes it.
    is_uninitialised: bool = False
    # If it is a later version of its parent, this operation's turn is when the graph has it written.
    written_at: int | None = None
    # If it is a part of its parent, it starts at this element of that.
    offset: sympy.Expr | int = 0
    is_from_a_library: bool = False


@dataclass
class Operand:
    """A buffer, or a view of it with these sizes, strides and offset."""

    buffer: str
    view: tuple[list[sympy.Expr], list[sympy.Expr], sympy.Expr] | None


@dataclass
class Operation:
    reader: Reader
    origins: list[torch.fx.Node]
    reads: list[str]
    writes: list[str]
    # Only a library call has these. One that takes `out=` is given them in this order.
    operands: list[Operand]
    has_ordered_operands: bool
    is_a_call: bool
    # If it calls the operator of its own node, with the tensors in their order, these are the views that it passes.
    passed: list[Operand | None] | None


def _layers_of(value: object) -> Iterator[object]:
    while isinstance(value, ir.MutableBox | ir.BaseView):
        yield value
        value = value.data
    yield value


def name_of(value: object) -> str | None:
    """Returns the buffer that a lowered value is, or is a view of."""
    *_, inner = _layers_of(value)
    return inner.get_name() if isinstance(inner, ir.Buffer) else None


def _box_of(value: object) -> int | None:
    """Lowered values that alias have one box, whether or not it is a buffer yet."""
    return next((id(layer) for layer in _layers_of(value) if isinstance(layer, ir.StorageBox)), None)


def _operand_of(value: object) -> Operand | None:
    views = [layer.layout for layer in _layers_of(value) if isinstance(layer, ir.ReinterpretView)]
    view = (list(views[0].size), list(views[0].stride), sum(each.offset for each in views)) if views else None
    return Operand(name, view) if (name := name_of(value)) else None


def _place_of(value: object) -> Operand | None:
    """Returns where a lowered value lies, if it is a buffer or a strided view of one that has its dtype."""
    *outer, inner = _layers_of(value)
    if not isinstance(inner, ir.Buffer) or not isinstance(layout := inner.get_output_spec(), ir.Layout):
        return None
    views = [layer for layer in outer if isinstance(layer, ir.BaseView)]
    if not all(isinstance(view, ir.ReinterpretView) and view.layout.dtype == layout.dtype for view in views):
        return None
    return (
        _operand_of(value)
        if views
        else Operand(inner.get_name(), (list(layout.size), list(layout.stride), layout.offset))
    )


def _passed_by(operation: Any, node: torch.fx.Node) -> list[Operand | None] | None:
    called, wanted = (
        getattr(x, "overloadpacket", None) for x in (getattr(operation, "op_overload", None), node.target)
    )
    # The other kinds of call put their operands in orders of their own.
    if (
        type(operation) not in (ir.ExternKernelOut, ir.ExternKernelAlloc, ir.FallbackKernel)
        or not called
        or called != wanted
    ):
        return None
    return [_place_of(value) for value in operation.inputs]


def _buffer_of(buffer: Any, turn: int | None) -> Buffer:
    layout = buffer.get_output_spec()
    dtype = layout.dtype if isinstance(layout, ir.Layout) else None
    is_called = isinstance(buffer, ir.ExternKernel)
    if isinstance(layout, ir.NonOwningLayout):
        part = _operand_of(layout.view)
        offset = part.view[2] if part and part.view else 0
        return Buffer(dtype, name_of(layout.view), offset=offset, is_from_a_library=is_called)
    if mutated := buffer.get_mutation_names():
        return Buffer(dtype, mutated[0], written_at=turn)
    is_computed = isinstance(buffer, ir.ComputedBuffer)
    if dtype is None or not (is_computed or buffer.should_allocate()):
        return Buffer(dtype, is_from_a_library=is_called)
    elements = sympy.sympify(layout.storage_size())
    return Buffer(dtype, None, elements, is_computed and buffer.is_no_op(), is_from_a_library=is_called)


class Lowering:
    def __init__(self) -> None:
        self.buffers: dict[str, Buffer] = {}
        self.operations: dict[str, Operation] = {}
        self.inputs: list[str] = []
        # This has the arguments and the constants too.
        self.dtypes: dict[str, torch.dtype | None] = {}
        self.outputs: list[Operand | None] = []
        # For each node: the buffer that its value lies in, and how many operations there were once it was lowered.
        self.homes: dict[torch.fx.Node, str | None] = {}
        self.ends: dict[torch.fx.Node, int] = {}
        # For each node: every buffer that its value has lain in, its box, and the boxes that it gave other buffers.
        self.all_homes: dict[torch.fx.Node, set[str]] = defaultdict(set)
        self.boxes: dict[torch.fx.Node, int] = {}
        self.swaps: dict[torch.fx.Node, list[int]] = defaultdict(list)
        # For each node whose box was never given another buffer, the view of a buffer that its value is.
        self.places: dict[torch.fx.Node, Operand | None] = {}
        # For each buffer that was turned into a write in place, the node that writes.
        self.writers: dict[str, torch.fx.Node] = {}
        self._starts: dict[torch.fx.Node, int] = {}
        self._values: dict[torch.fx.Node, object] = {}
        self._mutation_turns: dict[str, int] = {}

    def turns_of(self, node: torch.fx.Node) -> range:
        """Returns the operations that were made while the node was lowered."""
        return range(self._starts.get(node, 0), self.ends.get(node, 0))

    def _run_node(self, original: Callable[..., object], graph: Any, node: torch.fx.Node) -> object:
        self._starts[node] = len(graph.operations)
        value = self._values[node] = original(graph, node)
        self.ends[node] = len(graph.operations)
        for each in (node, *node.all_input_nodes):
            self.all_homes[each].update(filter(None, [name_of(self._values.get(each))]))
        if box := _box_of(value):
            self.boxes[node] = box
        return value

    def _mutate_to(self, original: Callable[..., object], changed: object, *args: object, **kwargs: object) -> object:
        """A write to a value that Inductor owns need be no store, if the value's box can take the new buffer."""
        stores = len(self._mutation_turns)
        result = original(changed, *args, **kwargs)
        if len(self._mutation_turns) == stores and (box := _box_of(changed)):
            self.swaps[V.graph.current_node].append(box)
        return result

    def _realize_into(self, original: Callable[..., Any], *args: object, **kwargs: object) -> object:
        # A buffer that was made long before may be turned into the write, and its own turn would then be too early.
        buffer = original(*args, **kwargs)
        self._mutation_turns[buffer.get_name()] = len(V.graph.operations) - 1
        self.writers[buffer.get_name()] = V.graph.current_node
        return buffer

    def _codegen(self, original: Callable[..., object], graph: Any) -> object:
        nodes, ends = list(self.ends), list(self.ends.values())
        turns = {}
        for turn, operation in enumerate(graph.operations):
            written = [buffer.get_name() for buffer in operation.get_outputs()]
            turns.update(dict.fromkeys(written, turn))
            reader = Reader(nodes[min(bisect.bisect_right(ends, turn), len(nodes) - 1)], turn)
            is_call = isinstance(operation, ir.ExternKernel)
            reads = [read.name for read in operation.get_read_writes().reads] if is_call else []
            origins = [origin] if (origin := operation.get_origin_node()) else list(operation.get_origins())
            operands = (
                list(filter(None, map(_operand_of, pytree.tree_leaves(list(operation.inputs))))) if is_call else []
            )
            self.operations[operation.get_operation_name()] = Operation(
                reader,
                origins,
                reads,
                written,
                operands,
                isinstance(operation, ir.ExternKernelOut),
                is_call and not isinstance(operation, ir.MultiOutput),
                _passed_by(operation, reader.node),
            )
        code = original(graph)
        turns.update(self._mutation_turns)
        self.buffers = {name: _buffer_of(each, turns.get(name)) for name, each in graph.name_to_buffer.items()}
        self.inputs = list(graph.graph_input_names)
        self.dtypes = {
            name: value.get_dtype() for name, value in graph.graph_inputs.items() if isinstance(value, ir.TensorBox)
        }
        self.dtypes |= {name: each.dtype for name, each in (graph.constants | self.buffers).items()}
        self.outputs = list(map(_operand_of, graph.graph_outputs))
        self.homes = {node: name_of(value) for node, value in self._values.items() if isinstance(value, ir.TensorBox)}
        swapped = {box for boxes in self.swaps.values() for box in boxes}
        self.places = {
            node: _place_of(self._values[node]) for node in self.homes if self.boxes.get(node) not in swapped
        }
        self._values.clear()
        return code

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with (
            wrapped(GraphLowering, "run_node", self._run_node),
            wrapped(lowering, "mutate_to", self._mutate_to),
            wrapped(GraphLowering, "codegen", self._codegen),
            wrapped(ir.MutationLayoutSHOULDREMOVE, "realize_into", self._realize_into),
        ):
            yield
