"""The random numbers that a run draws. Two runs can be compared only if they drew the same."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fuseproof.checking import generators
from fuseproof.checking.operators import Operation
from fuseproof.checking.state import State


class Draws:
    def __init__(self, state: State) -> None:
        self._generators = [each for each in state.generators if isinstance(each, torch.Generator)]
        # For each operation that drew, its results.
        self.results: list[list[torch.Tensor]] = []

    def run(self, operation: Operation) -> tuple[object, bool]:
        """Runs the operation, and also says whether it drew. Attention, for one, draws only if it has dropout."""
        if not operation.operator.may_draw:
            return operation.run(), False
        before = [generator.get_state() for generator in self._generators]
        returned = operation.run()
        has_drawn = not all(map(torch.equal, before, (generator.get_state() for generator in self._generators)))
        if has_drawn:
            self.results.append([tensor.detach().clone() for tensor in operation.results(returned)])
        return returned, has_drawn

    def match(self, others: "Draws") -> bool:
        """One run may draw a mask with `bernoulli_` where the other calls `native_dropout`, which has two results."""
        return len(self.results) == len(others.results) and all(
            any(a.shape == b.shape and torch.equal(a, b.to(a.dtype)) for a in ours for b in theirs)
            for ours, theirs in zip(self.results, others.results, strict=True)
        )


class CompiledDraws(TorchDispatchMode):
    """Notes the draws of compiled code, which calls PyTorch's own operators for them or else shows none."""

    supports_higher_order_operators = True

    def __init__(self, state: State) -> None:
        super().__init__()
        self.draws = Draws(state)

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(
        self,
        func: Any,  # noqa: ANN401
        types: tuple[type, ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        return self.draws.run(Operation(func, args, kwargs or {}))[0]


def outside_pytorch(state: State) -> list[bytes]:
    """Returns the state of Python's and NumPy's generators. Dynamo may replace their draws by PyTorch's."""
    return generators.fingerprint(each for each in state.generators if not isinstance(each, torch.Generator))
