"""Runs Inductor's loop bodies with PyTorch's own operators, so that no kernel needs to be built.

Each phase runs over its whole domain at once, and makes all of its loads first. A race therefore gives the values that
were meant. Only the proof, or the real kernel, shows it.
"""

from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch import Tensor

from fuseproof.inductor import indices, scalars
from fuseproof.inductor.bodies import Load, Nest, Phase, Store, Term
from fuseproof.inductor.compilation import Lowered
from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.inductor.wrapper import Variables
from fuseproof.storages import whole_storage


class KernelError(RuntimeError):
    """The real kernel would stop here too."""


class NestRun:
    """A value has an axis for each loop of the nest, of size 1 where it does not depend on that loop."""

    def __init__(self, nest: Nest, variables: Variables, tensor_of: Callable[[str], Tensor]) -> None:
        self.nest = nest
        self.tensor_of = tensor_of
        self.shape = [indices.extent(size, variables) for size in nest.axes.values()]
        self._variables = variables
        self._values: dict[object, Any] = {}
        for axis, symbol in enumerate(nest.axes):
            self._values[symbol] = torch.arange(self.shape[axis]).view(-1, *[1] * (len(self.shape) - axis - 1))

    def _symbol(self, symbol: sympy.Symbol) -> Any:
        if symbol in self.nest.indirects and symbol not in self._values:
            indirect = self.nest.indirects[symbol]
            position, size = self.value(indirect.value).long(), indices.extent(indirect.size, self._variables)
            position = torch.where(position < 0, position + size, position) if indirect.wraps else position
            if (((position < 0) | (position >= size)) & self.mask(indirect.masks)).any():
                raise KernelError(f"an index is out of bounds for a size of {size}")
            self._values[symbol] = position
        return self._values[symbol] if symbol in self._values else indices.size_in(self._variables, symbol)

    def index(self, expression: sympy.Expr) -> Tensor:
        return torch.as_tensor(indices.evaluate(sympy.sympify(expression), self._symbol))

    def mask(self, masks: tuple[Term, ...]) -> Tensor:
        holds = torch.tensor(True)
        for mask in masks:
            holds = holds & self.value(mask).bool()
        return holds

    def positions(self, access: Load | Store) -> tuple[Tensor, Tensor]:
        """Returns the whole storage, and the element of it that each iteration touches."""
        tensor = self.tensor_of(access.buffer)
        return whole_storage(tensor, tensor.dtype), self.index(access.index).long() + tensor.storage_offset()

    def _load(self, load: Load) -> Tensor:
        if load.forwarded_from:
            forwarded: Tensor = self.value(load.forwarded_from.value)
            return forwarded
        memory, positions = self.positions(load)
        if not memory.numel():
            return memory.new_zeros(())
        # A kernel that reads out of bounds gets anything at all, so here it gets zeros.
        inside = positions.clamp(0, memory.numel() - 1)
        return torch.where(inside == positions, memory.take(inside), memory.new_zeros(()))

    def _reduce(self, dtype: torch.dtype, source_dtype: torch.dtype, kind: str, operands: Any) -> Any:
        kept = self.shape[: self.nest.kept_axes]
        terms = operands if isinstance(operands, tuple | list) else (operands,)
        rows = [self.value(term).expand(self.shape).reshape(*kept, -1) for term in terms]
        rows[0] = rows[0].to(scalars.widened(source_dtype if kind.startswith("arg") else dtype))
        result = scalars.reduction_named(kind)(*rows)
        shape = kept + [1] * (len(self.shape) - len(kept))
        return [part.view(shape) for part in result] if isinstance(result, tuple) else result.view(shape)

    def _compute(self, term: Term) -> Any:
        if isinstance(term, Load):
            return self._load(term)
        if term.op in ("index_expr", "value_expr"):
            return self.index(term.args[0]).to(scalars.widened(term.args[1]))
        if term.op == "reduction":
            return self._reduce(*term.args)
        args = [self.value(arg) if isinstance(arg, Term) else arg for arg in term.args]
        if term.op == "masked":
            other = args[2] if isinstance(args[2], Tensor) else scalars.constant(args[2], args[1].dtype)
            return torch.where(args[0].bool(), args[1], other.to(args[1].dtype))
        if term.op in scalars.DIVISIONS and term.masks:
            args[1] = torch.where(self.mask(term.masks), args[1], torch.ones_like(args[1]))
        return scalars.operation_named(term.op)(*args, **term.kwargs)

    def value(self, term: Term) -> Any:
        if term not in self._values:
            self._values[term] = self._compute(term)
        return self._values[term]

    def _assert(self, assertion: Term) -> None:
        if assertion.op == "check_bounds":
            position, size, has_lower, has_upper = *map(self.index, assertion.args[:2]), *assertion.args[2:]
            is_broken = ((position < 0) & has_lower) | ((position >= size) & has_upper)
        else:
            is_broken = ~self.value(assertion.args[0]).bool()
        if (is_broken & self.mask(assertion.masks)).any():
            raise KernelError("an assertion of a kernel fails")

    def domain_of(self, phase: Phase) -> list[int]:
        return self.shape[: len(phase.axes)] + [1] * (len(self.shape) - len(phase.axes))

    def _store(self, store: Store, value: Tensor, domain: list[int]) -> None:
        memory, positions = self.positions(store)
        positions, value = positions.expand(domain), value.to(memory.dtype).expand(domain)
        if store.masks:
            happens = self.mask(store.masks).expand(domain)
            positions, value = positions[happens], value[happens]
        if (positions < 0).any():
            raise IndexError("a kernel stores before the start of its storage")
        memory.index_put_((positions.flatten(),), value.flatten(), accumulate=store.mode == "atomic_add")

    def run_phase(self, phase: Phase) -> None:
        domain = self.domain_of(phase)
        for statement in phase.statements:
            for load in statement.loads:
                self.value(load)
            for assertion in statement.assertions:
                self._assert(assertion)
        for store in (store for statement in phase.statements for store in statement.stores):
            if store.buffer not in self.nest.removed:
                self._store(store, self.value(store.value), domain)


class Interpreter:
    """The machine on which a wrapper really computes."""

    def __init__(self, lowered: Lowered) -> None:
        self.lowered = lowered

    def launch(self, number: int, variables: Variables) -> None:
        kernel = self.lowered.kernels[number]
        local_arrays: dict[object, Tensor] = {}
        if kernel.problem:
            raise NotUnderstoodError(kernel.problem)

        def tensor_of(name: str) -> Tensor:
            if array := nest.local_arrays.get(name):
                buffer = self.lowered.lowering.buffers[name]
                size = indices.extent(buffer.elements, variables)
                return local_arrays.setdefault((array, size, buffer.dtype), torch.empty(size, dtype=buffer.dtype))
            pointer = kernel.pointers[name]
            tensor: Tensor = variables[pointer] if pointer in variables else self.lowered.wrapper.constants[pointer]
            return tensor

        for nest in kernel.nests:
            run = NestRun(nest, variables, tensor_of)
            for phase in nest.phases if all(run.shape[: nest.kept_axes]) else ():
                self.run_phase(run, phase)

    def run_phase(self, run: NestRun, phase: Phase) -> None:
        run.run_phase(phase)

    def begin(self, operation: str, variables: Variables) -> None:
        """A library call runs as it is."""

    def end(self, operation: str, variables: Variables) -> None:
        """A library call runs as it is."""

    def stop(self, variables: Variables) -> None:
        """The results are returned as they are."""


def interpret(lowered: Lowered, arguments: list[Any]) -> list[Any]:
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return lowered.run(arguments, Interpreter(lowered))
