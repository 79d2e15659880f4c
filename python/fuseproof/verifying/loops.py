"""Puts each store of a pass's loops, and each view that it hands on, beside what the graph says that it should be."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fuseproof.inductor import indices
from fuseproof.inductor.bodies import Kernel, Nest, Statement, Store
from fuseproof.inductor.buffers import Operand, Operation
from fuseproof.inductor.compilation import Lowered
from fuseproof.inductor.wrapper import Variables
from fuseproof.verifying.domains import Domains
from fuseproof.verifying.dry import Memory
from fuseproof.verifying.language import operator_name, our_name
from fuseproof.verifying.loop_bodies import Body, Nodes
from fuseproof.verifying.stages import FinalStage
from fuseproof.verifying.storage_versions import LinesOf, Versions

Rows = list[dict[str, Any]]


@dataclass
class Launch:
    kernel: Kernel
    variables: Variables


def _stretched(tensor: list[Any], shape: list[int]) -> list[Any] | None:
    """Broadcasts a tensor of the graph, as Inductor does to a bias."""
    version, offset, dtype, sizes, strides = tensor
    more = len(shape) - len(sizes)
    if more < 0 or any(size not in (1, wanted) for size, wanted in zip(sizes, shape[more:], strict=True)):
        return None
    return [
        version,
        offset,
        dtype,
        shape,
        [0] * more + [stride * (size != 1) for size, stride in zip(sizes, strides, strict=True)],
    ]


class Loops:
    def __init__(
        self, lowered: Lowered, stage: FinalStage, memory: Memory, sizes: Variables, lines_of: LinesOf
    ) -> None:
        self._lowered = lowered
        self._lowering = lowered.lowering
        self._stage = stage
        self._sizes = sizes
        self._lines_of = lines_of
        self._versions = Versions(lowered, stage, memory, sizes, lines_of)
        buffers = self._lowering.buffers
        self._parents = {buffer.parent for buffer in buffers.values()}
        self._unchecked: list[torch.fx.Node] = []
        # For each memory that is written in place, the turn of the first operation that does so.
        self._first_writes: dict[str, int] = {}
        for name, buffer in buffers.items():
            if buffer.written_at is not None:
                root = self._root_of(name)
                self._first_writes[root] = min(self._first_writes.get(root, buffer.written_at), buffer.written_at)

    def _about(self, node: torch.fx.Node) -> dict[str, Any]:
        return {"operation": operator_name(node), "lines": self._lines_of([node])}

    def _memory_of(self, name: str) -> tuple[str, int]:
        """A later version of a buffer is that buffer, and arguments that share a storage are one memory."""
        while (buffer := self._lowering.buffers.get(name)) and buffer.written_at is not None and buffer.parent:
            name = buffer.parent
        return self._versions.arguments.get(name, (name, 0))

    def _root_of(self, name: str) -> str:
        while (buffer := self._lowering.buffers.get(name)) and buffer.parent:
            name = buffer.parent
        return self._memory_of(name)[0]

    def _is_written_by(self, name: str, turn: int) -> bool:
        buffer = self._lowering.buffers.get(name)
        return (
            bool(buffer and buffer.written_at is not None) or self._first_writes.get(self._root_of(name), turn) < turn
        )

    def _dtype_of(self, name: str, launch: Launch) -> torch.dtype | None:
        """The generated code takes its type from the pointer, whatever the lowering says of the buffer."""
        pointer = launch.kernel.pointers.get(name, name)
        tensor = launch.variables.get(pointer, self._lowered.wrapper.constants.get(pointer))
        buffer = self._lowering.buffers.get(name)
        return tensor.dtype if isinstance(tensor, Tensor) else buffer.dtype if buffer else None

    def _claims_of(self, name: str, statement: Statement) -> list[tuple[int, int]]:
        versions, buffer = self._versions, self._lowering.buffers[name]
        if buffer.written_at is not None:
            node = self._lowering.writers.get(name, self._lowering.operations[statement.operation].reader.node)
            version = versions.written.get(node)
            is_its_home = version is not None and versions.rows[version]["first"] == versions.homes.get(
                self._memory_of(name)[0]
            )
            return [(version, 0)] if version is not None and is_its_home else []
        claims, offset = [], 0
        while True:
            claims += [(versions.homes[name], offset)] if name in versions.homes else []
            if buffer.parent is None or buffer.written_at is not None:
                return claims
            name, offset = buffer.parent, offset + indices.extent(buffer.offset, self._sizes)
            buffer = self._lowering.buffers[name]

    def _loop(
        self, launch: Launch, nest: Nest, statement: Statement, store: Store, stores: Counter[str]
    ) -> dict[str, Any]:
        reader = self._lowering.operations[statement.operation].reader

        def resolve(name: str) -> tuple[str, int, torch.dtype | None, bool]:
            return *self._memory_of(name), self._dtype_of(name, launch), self._is_written_by(name, reader.time)

        body = Body(nest, Domains(launch.kernel, launch.variables), resolve)
        (memory, first), dtype = self._memory_of(store.buffer), self._dtype_of(store.buffer, launch)
        is_alone = (
            stores[store.buffer] == 1 and store.buffer not in self._parents and store.buffer not in self._versions.homes
        )
        return self._about(reader.node) | {
            "name": statement.operation,
            "buffer": memory,
            "axes": body.axes,
            "kept_axes": body.kept_axes,
            "index": body.index(store.index + first),
            "value": body.add("a masked store") if store.masks else body.value(store.value),
            "nodes": body.rows,
            "dtype": our_name(dtype),
            "adds": store.mode is not None,
            "claims": self._claims_of(store.buffer, statement),
            "defines_its_buffer": is_alone and not self._lowering.buffers[store.buffer].parent,
        }

    def _view(
        self,
        name: str,
        node: torch.fx.Node,
        view: Operand,
        dtype: torch.dtype | None,
        wanted: list[Any] | None,
        turn: int,
    ) -> Rows:
        """Returns the claim that the view holds the graph's tensor, unless the two cannot be put side by side."""
        assert view.view is not None
        shape, strides, [offset] = (
            [indices.extent(x, self._sizes) for x in part] for part in (*view.view[:2], view.view[2:])
        )
        if not all(shape):
            return []
        wanted = _stretched(wanted, shape) if wanted else None
        if wanted is None or wanted[2] != our_name(dtype):
            self._unchecked.append(node)
            return []
        (memory, first), nodes = self._memory_of(view.buffer), Nodes()
        index = nodes.affine(first + offset, dict(enumerate(strides)))
        value = nodes.add("load", index, dtype=dtype, text=memory, number=self._is_written_by(view.buffer, turn))
        return [
            self._about(node)
            | {"name": name, "buffer": memory, "axes": shape, "kept_axes": len(shape), "tensor": wanted}
            | {"index": index, "value": value, "nodes": nodes.rows, "dtype": our_name(dtype)}
            | {"adds": False, "claims": [], "defines_its_buffer": False}
        ]

    def _results(self, results: list[Any]) -> Rows:
        views = []
        for position, (node, output, given) in enumerate(
            zip(self._lowered.final.outputs, self._lowering.outputs, results, strict=True)
        ):
            if isinstance(given, Tensor) and output is not None:
                view = Operand(
                    output.buffer, (list(given.shape), list(given.stride()), output.view[2] if output.view else 0)
                )
                wanted = self._versions.tensor(self._stage.values[node])
                views += self._view(
                    f"result {position}", node, view, given.dtype, wanted, len(self._lowering.operations)
                )
        return views

    def _operands(self, operation: Operation) -> Rows:
        node, passed = operation.reader.node, operation.passed
        wanted = self._versions.operands.get(node, [])
        if passed is None or None in passed or len(passed) != len(wanted):
            self._unchecked.append(node)
            return []
        views = []
        for position, (view, tensor) in enumerate(zip(filter(None, passed), wanted, strict=True)):
            name = f"operand {position} of {node.name}"
            views += self._view(name, node, view, self._lowering.dtypes.get(view.buffer), tensor, operation.reader.time)
        # Where the call writes a part of a `cat`, no loop shows that it is the right part.
        for buffer in map(self._lowering.buffers.__getitem__, operation.writes):
            self._unchecked += [node] * (buffer.parent is not None and buffer.written_at is None)
        return views

    def to_json(self, name: str, launches: list[Launch], results: list[Any]) -> str:
        sites = [
            (launch, nest, statement, store)
            for launch in launches
            for nest in launch.kernel.nests
            for phase in nest.phases
            for statement in phase.statements
            for store in statement.stores
        ]
        stores = Counter(store.buffer for *_, store in sites)
        loops = [self._loop(*site, stores) for site in sites]
        calls = [operation for operation in self._lowering.operations.values() if operation.is_a_call]
        views = self._results(results) + [view for call in calls for view in self._operands(call)]
        # A write that nothing makes would otherwise go unmentioned.
        made = {version for loop in loops for version, _ in loop["claims"]}
        called = {call.reader.node for call in calls}
        self._unchecked += [
            x for x, version in self._versions.written.items() if version not in made and x not in called
        ]
        document = {
            "name": name,
            "versions": self._versions.rows,
            "loops": [loop for loop in loops if all(loop["axes"])],
            "views": views,
            "unchecked": list(map(self._about, self._unchecked)),
        }
        return json.dumps(document, separators=(",", ":"))
