"""Runs the calls in order, from the same state each time."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fuseproof.checking.autograd_threads import REFUSAL, AutogradRefusesError
from fuseproof.checking.draws import outside_pytorch
from fuseproof.checking.modes import EagerMode
from fuseproof.checking.observation import Observation, Observer, Role
from fuseproof.checking.state import KeptTensor, State
from fuseproof.checking.subject import Call, Subject
from fuseproof.checking.tensors import is_plain

# Autograd says this if the function has run its own backward pass, whose gradients are then the ones to compare.
SPENT = "backward through the graph a second time"


def cotangent_for(tensor: torch.Tensor, seed: int) -> torch.Tensor:
    """Random weights show errors that a plain sum of the results would cancel, as it does after a softmax."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(tensor.shape, generator=generator, dtype=tensor.dtype, device="cpu").to(tensor.device)


class WithHistory(torch.autograd.Function):
    """Gives a tensor on a leaf's memory that, unlike a leaf or a view of one, may be written in place."""

    @staticmethod
    def forward(context: Any, leaf: torch.Tensor) -> torch.Tensor:  # noqa: ANN401
        return leaf.new_empty(0).set_(leaf.untyped_storage(), leaf.storage_offset(), leaf.shape, leaf.stride())

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> torch.Tensor:  # noqa: ANN401
        return gradient


def _map_arguments(call: Call, change: Callable[[torch.Tensor], torch.Tensor]) -> Call:
    """It does not enter lists and objects, which the function may change and so must get as they are."""

    def mapped(thing: object) -> object:
        if type(thing) is tuple:
            return tuple(map(mapped, thing))
        return change(thing) if isinstance(thing, torch.Tensor) and is_plain(thing) else thing

    return Call(*map(mapped, call.args), **{name: mapped(thing) for name, thing in call.kwargs.items()})


class Runner:
    def __init__(self, subject: Subject) -> None:
        self._backward = subject.backward
        # An argument that has a history is cut from it, so that no gradient flows into the user's own graph.
        self._stand_ins: dict[int, torch.Tensor] = {}
        self._calls = [_map_arguments(call, self._without_history) for call in subject.calls]
        named = [
            (name if number == 1 else f"{name} of call {number}", thing)
            for number, call in enumerate(self._calls, 1)
            for name, thing in subject.named_arguments(call).items()
        ]
        self.state = State(named, subject.function)
        self._cotangents: dict[tuple[object, ...], torch.Tensor] = {}
        # The first run, which is the reference, settles for each call where the backward pass starts, if at all.
        self._paths_left: dict[int, list[str]] = {}
        self._spent_calls: set[int] = set()
        # What Python's and NumPy's generators had come to at the end of the latest run.
        self.other_draws = outside_pytorch(self.state)

    def _without_history(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_leaf:
            return tensor
        if id(tensor) not in self._stand_ins:
            self._stand_ins[id(tensor)] = tensor.detach().requires_grad_()
            vars(self._stand_ins[id(tensor)]).update(vars(tensor))
        return self._stand_ins[id(tensor)]

    def _for_one_run(self) -> list[Call]:
        stand_ins = set(map(id, self._stand_ins.values()))
        may_gain_history = torch.is_grad_enabled() and any(self.state.leaves())
        made: dict[int, torch.Tensor] = {}

        def fresh(tensor: torch.Tensor) -> torch.Tensor:
            if id(tensor) not in made:
                # A view cannot be rid of the history that a write gives it, so each run gets its own.
                is_exposed = may_gain_history and tensor._base is not None and not tensor.requires_grad
                made[id(tensor)] = (
                    WithHistory.apply(tensor) if id(tensor) in stand_ins else tensor[...] if is_exposed else tensor
                )
                vars(made[id(tensor)]).update(vars(tensor))
            return made[id(tensor)]

        return [_map_arguments(call, fresh) for call in self._calls]

    def run(
        self, function: Callable[..., object], mode: object = None, is_thorough: bool = True
    ) -> Iterator[Observation]:
        """Yields what each call did. An observation holds only until the next, unless it is frozen."""
        within: Any = mode or contextlib.nullcontext()
        # Autocast keeps its casts of the weights, with their history, until its block ends.
        torch.clear_autocast_cache()
        observer, had_gradients = Observer(self.state), torch.is_grad_enabled()
        try:
            for number, call in enumerate(self._for_one_run()):
                try:
                    with within:
                        returned = function(*call.args, **call.kwargs)
                except Exception as error:
                    seen = observer.after_forward(None)
                    seen.error = error
                else:
                    seen = observer.after_forward(returned)
                    if self._backward is not False:
                        self._differentiate(seen, call, number, observer, within)
                if seen.error and REFUSAL in str(seen.error):
                    raise AutogradRefusesError
                observer.finish(seen, is_thorough)
                yield seen
            self.other_draws = outside_pytorch(self.state)
        except BaseException:
            self.state.restore(is_thorough=True)
            raise
        finally:
            torch.set_grad_enabled(had_gradients)
            torch.clear_autocast_cache()
        self.state.restore(is_thorough=False)

    def record(self, function: Callable[..., object], mode: object = None) -> Iterator[Observation]:
        for number, seen in enumerate(self.run(function, mode), 1):
            seen.freeze(number == len(self._calls), self.state)
            yield seen

    def _cotangent(self, tensor: torch.Tensor, seed: int) -> torch.Tensor:
        key = (seed, tensor.shape, tensor.dtype, tensor.device)
        if key not in self._cotangents:
            self._cotangents[key] = cotangent_for(tensor, seed)
        return self._cotangents[key].clone()

    def _outputs(self, seen: Observation, call: Call, number: int) -> list[tuple[torch.Tensor, int]]:
        """Returns the tensors at which the backward pass starts, each with the seed of its cotangent."""
        results = [value.source for value in seen.values.values() if value.role == Role.RESULT]
        # An argument that the call wrote is one of its results, and so is what it left in an object, such as a loss.
        arguments = [thing for thing in (*call.args, *call.kwargs.values()) if isinstance(thing, torch.Tensor)]
        results += [x for x in arguments if x.grad_fn and not x.grad_fn.name().startswith(WithHistory.__name__)]
        left = {path: value.source for path, value in seen.values.items() if value.role == Role.STATE}
        with_history = [path for path, tensor in left.items() if tensor is not None and tensor.grad_fn]
        results += [left.get(path) for path in self._paths_left.setdefault(number, with_history)]
        return [(x, seed) for seed, x in enumerate(results) if x is not None and x.requires_grad and not x.is_nested]

    def _gradients(self, outputs: list[tuple[torch.Tensor, int]], within: Any) -> list[tuple[KeptTensor, Any]]:  # noqa: ANN401
        tensors, cotangents = [x for x, _ in outputs], [self._cotangent(x, seed) for x, seed in outputs]
        if isinstance(within, EagerMode):
            within.note_made(cotangents)
        leaves = list(self.state.leaves())
        # A graph of the user's that the state leads into must outlive the check, and get no gradient from it.
        if inner := self.state.with_history():
            with within:
                inputs = [kept.tensor for kept in leaves + inner]
                gradients = torch.autograd.grad(tensors, inputs, cotangents, retain_graph=True, allow_unused=True)
            return list(zip(leaves + inner, gradients, strict=True))
        earlier = [kept.tensor.grad for kept in leaves]
        try:
            for kept in leaves:
                kept.tensor.grad = None
            with within:
                torch.autograd.backward(tensors, cotangents)
            return [(kept, kept.tensor.grad) for kept in leaves]
        finally:
            for kept, gradient in zip(leaves, earlier, strict=True):
                kept.tensor.grad = gradient

    def _differentiate(self, seen: Observation, call: Call, number: int, observer: Observer, within: Any) -> None:  # noqa: ANN401
        given = [value.source for value in seen.values.values() if value.role != Role.GRADIENT]
        is_reference = number not in self._paths_left
        outputs = self._outputs(seen, call, number)
        if outputs and number not in self._spent_calls and (any(self.state.leaves()) or self.state.with_history()):
            try:
                for kept, gradient in self._gradients(outputs, within):
                    observer.add_gradient(seen, kept, gradient)
            except Exception as error:
                if is_reference and SPENT in str(error):
                    self._spent_calls.add(number)
                else:
                    seen.error, seen.is_error_in_backward = error, True
        # The next call's gradients stop at what this call left behind, such as a cache, since its graph is spent.
        for tensor in given if not self.state.with_history() else ():
            if tensor is not None and tensor.grad_fn is not None and tensor._base is None:
                tensor.detach_()
        self.state.forget_history()
