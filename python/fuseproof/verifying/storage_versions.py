"""The final graph as versions of storages: what makes or writes each, and which buffer is meant to hold it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import is_non_overlapping_and_dense_or_false

from fuseproof.checking.tensors import tensors_in
from fuseproof.inductor import indices
from fuseproof.inductor.compilation import Lowered
from fuseproof.inductor.graphs import Call
from fuseproof.inductor.wrapper import Variables
from fuseproof.verifying.dry import Memory
from fuseproof.verifying.language import SCATTERS, Statement, operator_name, our_name, statements_of
from fuseproof.verifying.lines import Lines
from fuseproof.verifying.stages import FinalStage

# A constant of up to this many elements is spelled out. Inductor writes the smallest into its loops.
MOST_SPELLED = 128
LinesOf = Callable[[list[torch.fx.Node]], Lines]


def _are_one_view(tensors: list[list[Any]]) -> bool:
    return len(tensors) == 2 and tensors[0] == tensors[1]


def _fills_its_storage(tensor: Tensor) -> bool:
    return bool(is_non_overlapping_and_dense_or_false(tensor)) and tensor.nbytes == tensor.untyped_storage().nbytes()


class Versions:
    """`rows` is the list that oracle/checker/traces/lowering.h describes."""

    def __init__(
        self, lowered: Lowered, stage: FinalStage, memory: Memory, sizes: Variables, lines_of: LinesOf
    ) -> None:
        self.rows: list[dict[str, Any]] = []
        # For each buffer that is a home, the version that it holds. For each argument, its memory and where it starts.
        self.homes: dict[str, int] = {}
        self.arguments: dict[str, tuple[str, int]] = {}
        # For each node that writes one storage in place, the version that it makes.
        self.written: dict[torch.fx.Node, int] = {}
        # For each node, its tensors as they were when it read them.
        self.operands: dict[torch.fx.Node, list[list[Any] | None]] = {}
        self._lowering = lowered.lowering
        self._values = stage.values
        self._memory = memory
        self._sizes = sizes
        self._lines_of = lines_of
        self._current: dict[int, int] = {}
        self._homeless: set[int] = set()
        for node, buffer in zip(lowered.final.inputs, lowered.lowering.inputs, strict=True):
            if isinstance(self._values[node], Tensor):
                self._add_argument(node, buffer)
        for call in lowered.final.calls:
            self._add_call(call, stage.facts.written[call.node])
            self._find_a_home(call.node)

    def tensor(self, tensor: Tensor) -> list[Any] | None:
        """Returns the tensor as a view of the version that its storage has by now."""
        version = self._current.get(self._memory.number_of(tensor))
        if version is None or not our_name(tensor.dtype):
            return None
        return [version, tensor.storage_offset(), our_name(tensor.dtype), list(tensor.shape), list(tensor.stride())]

    def _add(self, kind: str, node: torch.fx.Node, storage: int, statement: Statement | None = None) -> dict[str, Any]:
        operands = [self.tensor(operand) for operand in statement.operands] if statement else []
        is_known = statement is not None and None not in operands
        first = self.rows[self._current[storage]]["first"] if kind == "written" else len(self.rows)
        # A node that a pass has made has no line, and takes those of its operands.
        lines = self._lines_of([node]) or sorted(
            {line for each in filter(None, operands) for line in self.rows[each[0]]["lines"]}
        )
        self._current[storage] = len(self.rows)
        self.rows.append(
            {"kind": kind, "name": node.name, "operation": operator_name(node), "lines": lines}
            | {
                "first": first,
                "whole": None,
                "fills_its_storage": kind == "argument",
                "home": None,
                "operands": operands if is_known else [],
            }
            | {
                "statement": statement.text() if statement and is_known else "",
                "is_picked": bool(statement and statement.is_picked),
            }
        )
        return self.rows[-1]

    def _add_argument(self, node: torch.fx.Node, buffer: str) -> None:
        tensor: Tensor = self._values[node]
        storage = self._memory.number_of(tensor)
        if storage not in self._current:
            row = self._add("argument", node, storage)
            elements = tensor.untyped_storage().nbytes() // tensor.element_size()
            row.update(whole=self.tensor(tensor.as_strided([elements], [1], 0)), home=[buffer, [1], 0])
            row["name"] = self._memory.rows[storage][1] or node.name
            self.homes[buffer] = row["first"]
        self.arguments[buffer] = self.rows[self._current[storage]]["home"][0], int(tensor.storage_offset())

    def _add_call(self, call: Call, written: set[int]) -> None:
        results = list(tensors_in(self._values[call.node]))
        self.operands[call.node] = list(map(self.tensor, tensors_in(call.arguments(self._values))))
        statements = statements_of(call.target, *call.arguments(self._values), results)
        if call.kind == "get_attr" and len(results) == 1 and results[0].numel() <= MOST_SPELLED:
            data = {"data": results[0].flatten().tolist(), "shape": list(results[0].shape), "dtype": results[0].dtype}
            statements = [Statement("tensor", data)]
        for storage in sorted(written & self._current.keys()):
            is_known = len(written) == len(statements) == 1 and statements[0].name[:-1] in (*SCATTERS, "copy")
            self._add("written", call.node, storage, statements[0] if is_known else None)
            # After a write that was put back in place, the graph copies the tensor onto itself, which needs no loop.
            is_idle = is_known and statements[0].name == "copy_" and _are_one_view(self.rows[-1]["operands"])
            self.written |= {call.node: len(self.rows) - 1} if len(written) == 1 and not is_idle else {}
        for position, result in enumerate(results):
            if self._memory.number_of(result) not in self._current:
                self._add_result(call.node, result, statements[position] if statements else None)

    def _add_result(self, node: torch.fx.Node, result: Tensor, statement: Statement | None) -> None:
        storage = self._memory.number_of(result)
        is_scatter = statement is not None and statement.name in SCATTERS and not statement.is_picked
        made_by = Statement("clone", {"self": statement.named["self"]}) if statement and is_scatter else statement
        row = self._add("computed", node, storage, made_by)
        row.update(whole=self.tensor(result), fills_its_storage=_fills_its_storage(result))
        # The variance beside it is computed from it, but is stated by itself.
        self._homeless |= (
            {row["first"]} if statement and statement.name == "mean" and row["operation"] == "var_mean" else set()
        )
        if statement and is_scatter:
            self._add("written", node, storage, Statement(f"{statement.name}_", statement.named | {"self": result}))
            self.written[node] = len(self.rows) - 1

    def _find_a_home(self, node: torch.fx.Node) -> None:
        """The first node that is all of a storage, and lies in a buffer of its own, gives the storage that home."""
        tensor, place = self._values[node], self._lowering.places.get(node)
        own = self.tensor(tensor) if isinstance(tensor, Tensor) and tensor.numel() else None
        if own is None or place is None or place.view is None or place.buffer in self.homes | self.arguments:
            return
        row = self.rows[self.rows[own[0]]["first"]]
        is_as_made = row["first"] == own[0] or row["name"] == node.name
        buffer = self._lowering.buffers.get(place.buffer)
        is_from_a_library = bool(buffer and buffer.is_from_a_library)
        if not row["fills_its_storage"] or (row["first"] in self._homeless and not is_from_a_library):
            return
        if (
            row["home"]
            or not is_as_made
            or (row["whole"] or [])[1:] != own[1:]
            or (buffer and buffer.written_at is not None)
        ):
            return
        shape, strides, [offset] = (
            [indices.extent(x, self._sizes) for x in part] for part in (*place.view[:2], place.view[2:])
        )
        if shape == list(tensor.shape):
            row["home"] = [place.buffer, strides, offset]
            row["kind"] = "library" if is_from_a_library else "computed"
            self.homes[place.buffer] = row["first"]
