"""Puts each store of a pass's loops beside the version of the graph's storage that it is meant to make."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fuseproof.inductor import indices
from fuseproof.inductor.bodies import Kernel, Nest, Statement, Store
from fuseproof.inductor.compilation import Lowered
from fuseproof.inductor.wrapper import Variables
from fuseproof.verifying.domains import Domains
from fuseproof.verifying.dry import Memory
from fuseproof.verifying.language import operator_name, our_name
from fuseproof.verifying.loop_bodies import Body, Nodes
from fuseproof.verifying.stages import FinalStage
from fuseproof.verifying.storage_versions import LinesOf, Versions


@dataclass
class Launch:
    kernel: Kernel
    variables: Variables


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
        self._read_by_libraries = {name for operation in self._lowering.operations.values() for name in operation.reads}
        # For each memory that is written in place, the turn of the first operation that does so.
        self._first_writes: dict[str, int] = {}
        for name, buffer in buffers.items():
            if buffer.written_at is not None:
                root = self._root_of(name)
                self._first_writes[root] = min(self._first_writes.get(root, buffer.written_at), buffer.written_at)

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
        return {
            "name": statement.operation,
            "operation": operator_name(reader.node),
            "lines": self._lines_of([reader.node]),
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
            "feeds_a_library": store.buffer in self._read_by_libraries,
        }

    def _result(self, position: int, node: torch.fx.Node, given: Tensor) -> dict[str, Any] | None:
        output, wanted = self._lowering.outputs[position], self._versions.tensor(self._stage.values[node])
        if output is None or wanted is None or wanted[3] != list(given.shape):
            return None
        memory, first = self._memory_of(output.buffer)
        offset = first + (indices.extent(output.view[2], self._sizes) if output.view else 0)
        nodes = Nodes()
        index = nodes.affine(offset, dict(enumerate(given.stride())))
        is_written = self._is_written_by(output.buffer, len(self._lowering.operations))
        return {
            "name": f"result {position}",
            "operation": operator_name(node),
            "lines": self._lines_of([node]),
            "buffer": memory,
            "axes": wanted[3],
            "kept_axes": given.dim(),
            "index": index,
            "value": nodes.add("load", index, dtype=given.dtype, text=memory, number=is_written),
            "nodes": nodes.rows,
            "dtype": our_name(given.dtype),
            "tensor": wanted,
        } | {"adds": False, "claims": [], "defines_its_buffer": False, "feeds_a_library": False}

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
        returned = [
            self._result(position, node, given)
            for position, (node, given) in enumerate(zip(self._lowered.final.outputs, results, strict=True))
            if isinstance(given, Tensor) and given.numel()
        ]
        document = {
            "name": name,
            "versions": self._versions.rows,
            "loops": [loop for loop in loops if all(loop["axes"])],
            "results": list(filter(None, returned)),
        }
        return json.dumps(document, separators=(",", ":"))
