"""The base of the dispatch modes under which eager PyTorch runs the user's function."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fuseproof.checking.operators import Operation
from fuseproof.checking.source_lines import users_line
from fuseproof.checking.state import State
from fuseproof.checking.tensors import is_plain, tensors_in
from fuseproof.storages import storage_id

# These call the functions that they are given on ordinary tensors. Any other higher-order operator is taken as a whole.
CONTROL_FLOW = ("cond", "while_loop")
# An operator, and how often the run has called it before. This pairs the operations of two runs.
Turn = tuple[object, int]


class EagerMode(TorchDispatchMode):
    """Tells the state of each tensor that the run uses and did not make, and hands each operation to `perform`."""

    supports_higher_order_operators = True

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self._made: set[int] = set()
        self._turns: Counter[object] = Counter()

    def perform(self, operation: Operation, turn: Turn) -> object:
        raise NotImplementedError

    def note_made(self, tensors: Iterable[torch.Tensor]) -> None:
        self._made.update(storage_id(tensor) for tensor in tensors if is_plain(tensor))

    def _note_used(self, tensor: torch.Tensor) -> None:
        key = storage_id(tensor)
        if key in self.state.storages:
            self.state.storages[key].save()
        elif key not in self._made:
            line = users_line()
            self.state.adopt(tensor, f"a captured tensor{f' (used at {line.place})' if line else ''}", is_used=True)

    def _inside(self, body: Callable[..., object]) -> Callable[..., object]:
        def run(*args: object) -> object:
            with self:
                return body(*args)

        return run

    def __torch_dispatch__(
        self,
        func: Any,  # noqa: ANN401
        types: tuple[type[torch.Tensor], ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        # A tensor subclass first turns the call into calls on plain tensors, which then arrive here.
        if any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented
        if func.__name__ in CONTROL_FLOW:
            return func(*(self._inside(arg) if callable(arg) else arg for arg in args), **(kwargs or {}))
        operation = Operation(func, args, kwargs or {})
        # Composites arrive whole in inference mode.
        if operation.operator.is_composite and torch.is_inference_mode_enabled():
            with self:
                return func.decompose(*args, **operation.kwargs)
        if operation.operator.name.startswith("lift_fresh"):
            self.note_made(operation.operands)
        for tensor in operation.operands:
            self._note_used(tensor)
        if operation.operator.is_view:
            return operation.run()
        for tensor in operation.written:
            if kept := self.state.storages.get(storage_id(tensor)):
                kept.is_written = True
        self._turns[func] += 1
        returned = self.perform(operation, (func, self._turns[func]))
        self.note_made(tensor._values() if tensor.is_sparse else tensor for tensor in tensors_in(returned))
        return returned
