"""Runs in which every operator makes a random error of the size that rounding gives it.

docs/checking.md describes the method. A quick run adds an error to each result. A careful run also takes an error from
one of the three sources in `error_sources`, which know the operator better and cost more.
"""

import functools
import math
import random
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from fuseproof.checking.modes import EagerMode, Turn
from fuseproof.checking.operators import KINKS, SELECTIONS, UNINITIALISED, Operation
from fuseproof.checking.recorder import Decision, deciding_operands
from fuseproof.checking.state import State
from fuseproof.checking.tensors import is_float, tensors_in

POOL_SIZE = 1 << 18


def unit_error(dtype: torch.dtype) -> float:
    """A 16-bit operator computes in f32 and rounds once, while a wider one may be off by an ulp or two."""
    return float(torch.finfo(dtype).eps) * (0.4 if dtype.itemsize == 2 else 1)


@functools.cache
def _pool(size: int, device: torch.device) -> torch.Tensor:
    with torch.inference_mode(False):
        generator = torch.Generator().manual_seed(0)
        return torch.randn(size, generator=generator, dtype=torch.float32, device="cpu").to(device)


class Shaker:
    """Adds random errors to tensors. It leaves PyTorch's generators alone, since the user's code draws from them."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def normal_like(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_complex():
            return torch.complex(self.normal_like(tensor.real), self.normal_like(tensor.real))
        # Drawing is slower than most operators, so this is a window on a pool. A large tensor's rows overlap in it.
        strides, reach = [], 1
        for size in reversed(tensor.shape):
            strides.append(min(reach, POOL_SIZE // (size + 1) | 1))
            reach += max(size - 1, 0) * strides[-1]
        pool = _pool(max(POOL_SIZE, 2 << reach.bit_length()), tensor.device)
        return pool.as_strided(tensor.shape, strides[::-1], self.random.randrange(len(pool) - reach))

    def shake(self, tensor: torch.Tensor, size: float, may_cancel: bool) -> None:
        """A result in which terms may have cancelled has an error of the size of its row, however small it is."""
        largest = torch.finfo(tensor.dtype).max / 4
        least, most = map(float, torch.aminmax(tensor)) if not tensor.is_complex() else (-math.inf, math.inf)
        if -largest < least and most < largest:
            if may_cancel and least < 0 < most and tensor.dim():
                row = tensor.abs().mean(-1, keepdim=True)
                tensor.addcmul_(tensor.sign().mul_(row).add_(tensor), self.normal_like(tensor), value=size)
            else:
                tensor.addcmul_(tensor, self.normal_like(tensor), value=size)
            return
        # Infinities, NaNs and the values of masks stay as they are.
        is_ordinary = tensor.abs() < largest
        scale = torch.where(is_ordinary, tensor.abs(), 0)
        if may_cancel and tensor.dim():
            scale += scale.mean(-1, keepdim=True) * (scale > 0)
        tensor.add_(scale * self.normal_like(tensor), alpha=size)

    def shake_results(self, operation: Operation, results: list[torch.Tensor], before: list[torch.Tensor]) -> None:
        for position, tensor in enumerate(results):
            if is_float(tensor) and tensor.numel():
                # A scatter leaves most of its destination exactly as it was.
                was = before[position] if position < len(before) and before[position].shape == tensor.shape else None
                is_untouched = None if was is None else tensor == was
                self.shake(tensor, unit_error(tensor.dtype), may_cancel=not operation.operator.is_pointwise)
                if is_untouched is not None:
                    tensor.copy_(torch.where(is_untouched, was, tensor))


class ShakingEach(TorchDispatchMode):
    """Adds an error to each step of one operator's decomposition."""

    def __init__(self, shaker: Shaker) -> None:
        super().__init__()
        self._shaker = shaker

    def __torch_dispatch__(
        self,
        func: Any,  # noqa: ANN401
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        operation = Operation(func, args, kwargs or {})
        returned = operation.run()
        if not operation.operator.is_view and operation.rounds(results := operation.results(returned)):
            self._shaker.shake_results(operation, results, [])
        return returned


def with_tensors(operation: Operation, change: Callable[[torch.Tensor], torch.Tensor]) -> Operation:
    args, kwargs = pytree.tree_map_only(torch.Tensor, change, (operation.args, operation.kwargs))
    return Operation(operation.func, args, kwargs)


# Given an operation that has not run yet, returns a function that adds an error to its results once it has.
ErrorSource = Callable[[Operation, Shaker], Callable[[list[torch.Tensor]], None] | None]


class Noise(EagerMode):
    """One noisy run.

    At a decision, such as a comparison, each operand's distance from the reference's is multiplied by `gain`. With 0
    the run takes every decision as the reference did. With more than 1 it takes those the other way that rounding would
    rarely turn.
    """

    def __init__(
        self, state: State, decisions: dict[Turn, Decision], seed: int, gain: float, source: ErrorSource | None
    ) -> None:
        super().__init__(state)
        self._decisions = decisions
        self._gain = gain
        self._source = source
        self._shaker = Shaker(seed)

    def perform(self, operation: Operation, turn: Turn) -> object:
        if decision := self._decisions.get(turn):
            return self._decide(operation, decision)
        if operation.operator.matches(UNINITIALISED):
            return self._with_garbage(operation.run())
        before = [] if operation.operator.is_pointwise else [tensor.clone() for tensor in operation.written]
        add_error = self._prepare_error(operation)
        returned = operation.run()
        if operation.rounds(results := operation.results(returned)):
            if add_error:
                add_error(results)
            self._shaker.shake_results(operation, results, before)
        return returned

    def _prepare_error(self, operation: Operation) -> Callable[[list[torch.Tensor]], None] | None:
        """A source runs the operator again, which must have no effect, so custom and random operators are left out."""
        if not self._source or not operation.operator.name or operation.operator.may_draw and self._draws(operation):
            return None
        try:
            return self._source(operation, self._shaker)
        except Exception:
            # The operator does not take the changed operands, or the wider dtype. The other sources remain.
            return None

    def _draws(self, operation: Operation) -> bool:
        named = operation.named
        return not any(
            name in operation.operator.parameters and not named.get(name) for name in ("dropout_p", "dropout")
        )

    def _with_garbage(self, returned: object) -> object:
        """Memory that nothing has written may hold anything, so what is made of it must not count as exact."""
        for tensor in tensors_in(returned):
            if tensor.layout == torch.strided and not tensor.is_meta:
                tensor.untyped_storage().fill_(
                    self._shaker.random.choice((0x00, 0x01) if tensor.dtype == torch.bool else (0x3F, 0xFF))
                )
        return returned

    def _decide(self, operation: Operation, decision: Decision) -> object:
        operands = deciding_operands(operation)
        if [(x.shape, x.dtype) for x in operands] != [(x.shape, x.dtype) for x in decision.operands]:
            return operation.run()
        gain = 0 if decision.is_constant else self._gain
        if operation.is_gate:
            may_open = decision.operands[0] + max(gain, 0) * (operands[0] - decision.operands[0]).abs() > 0
            result: torch.Tensor = operation.run()
            return result.clamp_(min=may_open.to(result.dtype) * torch.finfo(result.dtype).tiny)
        steered = {}
        for ours, reference in zip(operands, decision.operands, strict=True):
            distance = (ours - reference).nan_to_num(0, 0, 0) if gain else 0
            # A kink has one threshold, so one run can push all the elements that are near it over from one side.
            steered[id(ours)] = reference + gain * (abs(distance) if operation.operator.matches(KINKS) else distance)
        for tensor in operation.written:
            if id(tensor) in steered:
                tensor.copy_(steered.pop(id(tensor)))
        returned = with_tensors(operation, lambda tensor: steered.get(id(tensor), tensor)).run()
        if operation.operator.matches(SELECTIONS) and not operation.written:
            # The chosen values do not jump, and keep the errors that they came with.
            for chosen, unsteered in zip(tensors_in(returned), tensors_in(operation.run()), strict=True):
                if is_float(chosen):
                    chosen.copy_(unsteered)
        elif operation.rounds(results := operation.results(returned)) and "rounding_mode" not in operation.kwargs:
            self._shaker.shake_results(operation, results, [])
        return returned
