"""Which value of the case each of PyTorch's tensors is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch.utils._python_dispatch import _disable_current_modes

from fuseproof import UnsupportedError
from fuseproof.exporting.data import MOST_LISTED, add_listed, numbers_to_list
from fuseproof.exporting.inputs import Inputs, add_window
from fuseproof.exporting.memory import Snapshot, is_laid_out_as_fresh, is_plain
from fuseproof.exporting.statements import Name, Statement
from fuseproof.exporting.writer import Writer, dtype_name
from fuseproof.storages import place_of, storage_id

MOST_AXES = 32
MOST_ELEMENTS = 1 << 27


def require_expressible(tensor: torch.Tensor, what: str) -> None:
    if not is_plain(tensor):
        kind = "a meta tensor" if tensor.is_meta else f"a {type(tensor).__name__} of layout {tensor.layout}"
        raise UnsupportedError(f"{what} is not a plain, dense tensor with data, but {kind}")
    try:
        dtype_name(tensor.dtype)
    except UnsupportedError as error:
        raise UnsupportedError(f"{error}, and {what} has it") from None
    if tensor.dim() > MOST_AXES:
        raise UnsupportedError(f"{what} has {tensor.dim()} axes, and a tensor may have {MOST_AXES}")
    elements = max(tensor.numel(), tensor.untyped_storage().nbytes() // tensor.element_size())
    if elements > MOST_ELEMENTS:
        raise UnsupportedError(f"{what} takes {elements:,} elements, and the reference holds at most 2^27 in a tensor")


@dataclass
class Bound:
    # The tensor is kept, so that no other takes its id, and a view of it, so that no storage takes the id of its own.
    tensor: torch.Tensor
    view: torch.Tensor
    name: Name
    # Of a fresh result, this statement gives it PyTorch's strides. It is bypassed for as long as nothing could tell.
    relayout: Statement | None = None


class Values:
    """Its methods use PyTorch, so they must be called where no operator is recorded."""

    def __init__(self, writer: Writer, wishes: dict[int, str]) -> None:
        self.writer = writer
        self.inputs = Inputs()
        self.written: set[int] = set()
        self._wishes = wishes
        self._passed: dict[int, Bound] = {}
        self._computed: dict[int, Bound] = {}
        self._made_in: dict[int, Bound] = {}
        # By storage, the results that an operator has only in PyTorch, and that operator.
        self._left_out: dict[int, tuple[torch.Tensor, str]] = {}
        self._trials: list[Snapshot] = []

    def add_input(self, tensor: torch.Tensor, wish: str) -> Name:
        require_expressible(tensor, f"the input {wish}")
        name = self.writer.new_name(wish)
        self.inputs.add(tensor, name)
        self._passed[id(tensor)] = self._bound(tensor) or Bound(tensor, tensor.data, name)
        return self._passed[id(tensor)].name

    def _bound(self, tensor: torch.Tensor) -> Bound | None:
        """`x.data = y` makes another tensor of `x`, and no operator sees it."""
        for table in (self._computed, self._passed):
            if (bound := table.get(id(tensor))) and place_of(bound.view) == place_of(tensor):
                return bound
        return None

    def knows(self, tensor: torch.Tensor) -> bool:
        return self._bound(tensor) is not None

    def has_made(self, tensor: torch.Tensor) -> bool:
        return is_plain(tensor) and storage_id(tensor) in self._made_in

    def protect(self, tensors: list[torch.Tensor]) -> None:
        """Those that are the user's will be restored, even if they never become inputs."""
        for tensor in filter(is_plain, tensors):
            if not self.has_made(tensor):
                self.inputs.snapshot.keep(tensor)

    def storages_made(self) -> set[int]:
        return set(self._made_in)

    def of(self, tensor: torch.Tensor) -> Name:
        name = bound.name if (bound := self._bound(tensor)) else self._discover(tensor)
        for trial in self._trials:
            trial.keep(tensor)
        return name

    def _discover(self, tensor: torch.Tensor) -> Name:
        if not self.has_made(tensor):
            if is_plain(tensor) and storage_id(tensor) in self._left_out:
                raise UnsupportedError(f"it uses a result of {self._left_out[storage_id(tensor)][1]} that a case lacks")
            return self.add_input(tensor, self._wishes.get(id(tensor), "captured"))
        # Such as `x.data`, which no operator makes.
        base = self._made_in[storage_id(tensor)]
        if place_of(base.view) == place_of(tensor):
            return self.bind_view(tensor, base.name)
        self.need_strides(tensor)
        return self.bind_view(tensor, add_window(self.writer, base.name, base.view.dtype, tensor))

    def constant(self, data: torch.Tensor) -> Name:
        """A fresh, contiguous tensor with those values. One that is too large to list is copied from an input."""
        require_expressible(data, "a constant")
        if numbers_to_list(data) <= MOST_LISTED:
            return add_listed(self.writer, data, "constant")
        copy = data.detach().clone(memory_format=torch.contiguous_format)
        return self.writer.add("clone", self.add_input(copy, "constant"))

    def bind_view(self, tensor: torch.Tensor, name: Name) -> Name:
        require_expressible(tensor, "its result")
        self._computed[id(tensor)] = Bound(tensor, tensor.data, name)
        return name

    def bind_storage(self, tensor: torch.Tensor, name: Name) -> None:
        """The value is fresh, and has the tensor's strides."""
        self.bind_view(tensor, name)
        self._made_in[storage_id(tensor)] = self._computed[id(tensor)]

    def bind_fresh(self, tensor: torch.Tensor, name: Name) -> None:
        """The value is fresh, and so contiguous, whatever strides PyTorch chose for the tensor."""
        require_expressible(tensor, "its result")
        if is_laid_out_as_fresh(tensor):
            self.bind_storage(tensor, name)
            return
        add = self.writer.add
        order = sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis))
        if is_laid_out_as_fresh(tensor.permute(order)):
            with self.writer.spare():
                laid_out = add("clone", add("permute", name, order))
                self.bind_storage(tensor, add("permute", laid_out, [order.index(axis) for axis in range(len(order))]))
            # Those three statements would keep a compiler's patterns from matching.
            relayout = self._made_in[storage_id(tensor)].relayout = self.writer.block.statements[-1]
            relayout.bypass = name
            return
        storage = add("zeros", [tensor.untyped_storage().nbytes() // tensor.element_size()], dtype=tensor.dtype)
        spread = add("as_strided", storage, list(tensor.shape), tensor.stride(), tensor.storage_offset())
        self.writer.add_all(0, "copy_", spread, name)
        self.bind_storage(tensor, spread)

    def leave_out(self, tensor: torch.Tensor, op: str) -> None:
        self._left_out[storage_id(tensor)] = tensor, op

    def _relayout(self, tensor: torch.Tensor) -> Statement | None:
        made = self._made_in.get(storage_id(tensor))
        return made.relayout if made else None

    def has_its_strides(self, tensor: torch.Tensor) -> bool:
        """Whether its value is laid out as the tensor is."""
        relayout = self._relayout(tensor)
        return not (relayout and relayout.bypass)

    def need_strides(self, tensor: torch.Tensor) -> None:
        if relayout := self._relayout(tensor):
            relayout.bypass = None

    @contextmanager
    def on_trial(self) -> Iterator[None]:
        """Undoes what is written meanwhile, and forgets what is made."""
        computed, made_in = dict(self._computed), dict(self._made_in)
        self._trials.append(Snapshot())
        try:
            yield
        finally:
            with _disable_current_modes():
                self._trials.pop().restore()
            self._computed, self._made_in = computed, made_in
