"""Finds the place of each of Inductor's buffers while its wrapper runs, and the order that the graph gives an access.

Which buffers are one place comes from the lowering. Where a place lies comes from the tensor that the wrapper passes,
so a buffer that is reused, made in place or taken from a pool simply lies on the bytes of another.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from fuseproof.inductor import indices
from fuseproof.inductor.compilation import Lowered
from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.inductor.readers import Reader
from fuseproof.inductor.wrapper import Variables
from fuseproof.verifying.dry import Memory
from fuseproof.verifying.linear import Linear, Variable
from fuseproof.verifying.plan import Access, Place, Plan, Space, Step


@dataclass
class GraphFacts:
    """What the trace of the final graph shows, in which two nodes alias just if they would in eager mode."""

    # For each node and each of its operands: the node that last wrote that operand's storage, or made it.
    last_writers: dict[torch.fx.Node | None, dict[torch.fx.Node, torch.fx.Node]] = field(default_factory=dict)
    # These write a storage that another of their operands lies in. Each has the pass that left it so.
    overlapping: dict[torch.fx.Node, str] = field(default_factory=dict)
    # For each node: its statements in the trace, the storage of its value, and the storages that it writes in place.
    spans: dict[torch.fx.Node, range] = field(default_factory=dict)
    storages: dict[torch.fx.Node, int] = field(default_factory=dict)
    written: dict[torch.fx.Node, set[int]] = field(default_factory=dict)
    makers: dict[int, torch.fx.Node] = field(default_factory=dict)


def first_byte(tensor: Tensor) -> int:
    return int(tensor.storage_offset() * tensor.element_size())


class Places:
    def __init__(self, lowered: Lowered, memory: Memory, plan: Plan) -> None:
        self._lowering = lowered.lowering
        self._constants = lowered.wrapper.constants
        self._memory = memory
        self._plan = plan
        self._spaces: dict[int, Space] = {}
        self.by_name: dict[str, Place] = {}
        # A storage that the caller passes, or that a library returns, is one place as a whole.
        self.whole: dict[int, Place] = {}
        self._start = 0
        self._reads: list[tuple[Access, Reader, torch.fx.Node | None]] = []

    def space_of(self, tensor: Tensor, name: str, kind: str = "output") -> Space:
        number = self._memory.number_of(tensor)
        if number not in self._spaces:
            self._spaces[number] = self._plan.add_space(name, kind, tensor.untyped_storage().nbytes())
        return self._spaces[number]

    def add_whole(self, tensor: Tensor, name: str, kind: str) -> Place:
        number = self._memory.number_of(tensor)
        if number not in self.whole:
            space = self.space_of(tensor, name, kind)
            self.whole[number] = self._plan.add_place(name, space, 0, space.size, tensor.dtype, kind != "output")
        return self.whole[number]

    def root_of(self, name: str) -> str:
        while name in self._lowering.buffers and (parent := self._lowering.buffers[name].parent):
            name = parent
        return name

    def find(self, name: str, variables: Variables, pointer: Tensor | None = None) -> Place | None:
        """A buffer that is made in the place of another may have no variable of its own, but only that `pointer`."""
        root = self.root_of(name)
        if root in self._constants and root not in self.by_name:
            self.by_name[root] = self.add_whole(self._constants[root], root, "constant")
        buffer = self._lowering.buffers.get(root)
        if root in self.by_name or buffer is None or buffer.elements is None or buffer.dtype is None:
            return self.by_name.get(root)
        tensor = pointer if root == name and pointer is not None else variables.get(root, pointer)
        if tensor is None:
            return None
        size = indices.extent(buffer.elements, variables) * buffer.dtype.itemsize
        place = self._plan.add_place(root, self.space_of(tensor, root), first_byte(tensor), size, buffer.dtype)
        if buffer.is_uninitialised and place.size:
            self._plan.steps.insert(self._start, Step(self._plan.unique(f"empty {root}"), writes=[all_of(place)]))
        self.by_name[root] = place
        return place

    def start_call(self) -> None:
        """A step that is added for an uninitialised buffer goes before the kernel or the call that starts now."""
        self._start = len(self._plan.steps)

    def nowhere(self, name: str, dtype: torch.dtype, size: int, space: str = "nowhere") -> Place:
        """Returns a place that nothing writes, so that any read of it is refuted."""
        return self._plan.add_place(name, self._plan.add_space(space, "output", size), 0, size, dtype)

    def position_of(self, place: Place, tensor: Tensor) -> int:
        """Returns the element of the place at which the tensor starts."""
        position, rest = divmod(first_byte(tensor) - place.offset, min(tensor.element_size(), 8))
        if rest:
            raise NotUnderstoodError(f"a view of {place.name} is not aligned")
        return int(position)

    def holds(self, place: Place, tensor: Tensor) -> bool:
        return place.space is self._spaces.get(self._memory.number_of(tensor))

    def access_to(self, place: Place, tensor: Tensor) -> Access:
        """Returns an access to every element of the tensor, as a library makes."""
        parts = max(tensor.element_size() // 8, 1)
        axes = [(size, stride * parts) for size, stride in zip(tensor.shape, tensor.stride(), strict=True)]
        loops: list[Variable] = []
        position = Linear(self.position_of(place, tensor))
        for size, stride in (axis for axis in [*axes, (parts, 1)] if axis[0] > 1 and axis[1]):
            loops.append(Variable(f"loop{len(loops)}", size))
            position += Linear.of(loops[-1]) * stride
        return Access(place, tensor.dtype, position, loops=loops or [Variable("loop", 1)])

    def note_write(self, place: Place, accesses: list[Access], turn: int | None) -> None:
        """The first contents of a buffer have no turn, and come before all of its uses, whenever they were lowered."""
        if turn is not None:
            place.mutations.append(turn)
            for access in accesses:
                access.order = 2 * turn + 1

    def note_read(self, access: Access, reader: Reader, operand: torch.fx.Node | None = None) -> None:
        self._reads.append((access, reader, operand))

    def identity_of(self, name: str) -> object:
        root = self.root_of(name)
        return self.by_name.get(root, root)

    def order_reads(self, facts: GraphFacts) -> None:
        """A read should see the write that its operand last had in the graph, and no later one.

        That holds even where Inductor keeps two of the graph's storages in one place, as it does for the parts of a
        `cat`. A node that itself writes the place, and then reads it, sees its own write.
        """
        ends, homes = self._lowering.ends, self._lowering.homes
        for access, reader, only in self._reads:
            if not access.place.mutations:
                continue
            times = [
                ends.get(writer, 0)
                for operand, writer in facts.last_writers.get(None if only else reader.node, {}).items()
                if only in (None, operand) and self.by_name.get(self.root_of(homes.get(operand) or "")) is access.place
            ]
            has_written = any(
                self._lowering.turns_of(reader.node).start <= turn < reader.time for turn in access.place.mutations
            )
            access.order = 2 * (max(times) if times and (only or not has_written) else reader.time)


def all_of(place: Place) -> Access:
    loop = Variable("loop", place.size // min(place.dtype.itemsize, 8))
    return Access(place, place.dtype, Linear.of(loop), loops=[loop])
