"""Turns the calls of ATen operators into statements, for the C++ checker to run on terms.

    x[0].add_(y)        t = add(x[0], y)       An operator that writes is its pure form, and a copy.
                        x[0] := t              A view is only a place, and has no statement.

Both programs go through Inductor's own decompositions, so that they come out in one vocabulary. An operator that we do
not know is an opaque function, which writes what its schema says.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch._higher_order_ops import auto_functionalize
from torch._inductor.decomposition import select_decomp_table
from torch.utils._python_dispatch import TorchDispatchMode

from fuseproof.checking.tensors import dtype_name, tensors_in
from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.verifying import moves
from fuseproof.verifying.dry import Layout, Memory, View, mapped
from fuseproof.verifying.lines import Lines
from fuseproof.verifying.operators import Schema, overlap_of, pure_form_of, schema_of, spelling_of

# These stand for the call of an operator that writes.
WRAPPERS: dict[str, Callable[..., Any]] = {
    "auto_functionalized": auto_functionalize.auto_functionalized_dense,
    "auto_functionalized_v2": auto_functionalize.auto_functionalized_v2_dense,
}
# It has its kind, its function, the name that a witness gives that, its lines, its reads and its writes.
Statement = tuple[str, str, str, Lines, list[View], list[View]]


@dataclass
class Trace:
    made_by: str = ""
    made_by_if_shared: str = ""
    may_rewrite: bool = False
    statements: list[Statement] = field(default_factory=list)
    sensitive: set[int] = field(default_factory=set)
    # Two draws of random numbers are different functions, and are told apart by their turn.
    draws: Counter[str] = field(default_factory=Counter)

    def to_json(self) -> dict[str, object]:
        return {
            "pass": self.made_by,
            "pass_if_shared": self.made_by_if_shared,
            "may_rewrite": self.may_rewrite,
            "statements": self.statements,
            "sensitive": list(self.sensitive),
        }


class Tracer(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Dynamo is not active while a run is traced, and switching it off for each operator is slow."""
        return False

    def __init__(self, memory: Memory, for_gpu: bool) -> None:
        """With `for_gpu`, the compiled code names a GPU that is not there, and gets the CPU instead."""
        super().__init__()
        self._for_gpu = for_gpu
        self.memory = memory
        # Each statement goes to all of these.
        self.traces: list[Trace] = []
        self.lines: Lines = ()
        # In a backward pass of the source, this gives the lines that made the autograd node which is running.
        self.lines_of_node: Callable[[Any], Lines] | None = None
        # While this is set, it is told of each call as it was made, with the results.
        self.observer: Callable[[Schema, dict[str, Any], object], None] | None = None
        # While this is set, a storage is sensitive once it is written in place, or viewed by its strides.
        self.marks_sensitive = False
        self.written: set[int] = set()
        # The storages whose one number is known, each with the name of the argument that it came from, if it did.
        self.numbers: dict[int, tuple[object, str]] = {}
        self.numbers_taken: dict[str, object] = {}
        self._decompositions = select_decomp_table()
        self._depth = 0

    @contextlib.contextmanager
    def into(self, *traces: Trace) -> Iterator[None]:
        outer, self.traces = self.traces, list(traces)
        try:
            yield
        finally:
            self.traces = outer

    def emit(self, kind: str, function: str, name: str, reads: list[Tensor], writes: list[Tensor]) -> None:
        views = list(map(self.memory.view_of, reads)), list(map(self.memory.view_of, writes))
        for trace in self.traces:
            trace.statements.append((kind, function, name, self.lines, *views))
        for storage, *_ in views[1] if self.numbers else ():
            self.numbers.pop(storage, None)
            if kind in ("copy", "pass") and (known := self.numbers.get(views[0][0][0])) and writes[0].numel() == 1:
                self.numbers[storage] = known

    def _number_in(self, tensor: Tensor) -> object:
        """A graph may take a number out of a constant, or out of an argument that it has not written."""
        known = self.numbers.get(self.memory.number_of(tensor))
        if known is None or tensor.untyped_storage().nbytes() != tensor.element_size():
            raise NotUnderstoodError("a graph takes a number out of a tensor that it has computed")
        value, argument = known
        self.numbers_taken.update({argument: value} if argument else {})
        return value

    def mark_sensitive(self, tensor: Tensor) -> None:
        for trace in self.traces:
            trace.sensitive.add(self.memory.number_of(tensor))

    def _scratch(self, shape: torch.Size, like: Tensor) -> Tensor:
        strides = torch._prims_common.make_contiguous_strides_for(shape)
        size = shape.numel() * like.element_size()
        return self.memory.new(Layout(like.dtype, tuple(shape), strides, 0, size, like.device))

    def copy(self, target: Tensor, source: Tensor) -> None:
        if source.dtype != target.dtype:
            converted = self._scratch(source.shape, target)
            function = f"convert({source.dtype}{list(source.shape)})->{target.dtype}"
            self.emit("apply", function, f"a conversion to {dtype_name(target.dtype)}", [source], [converted])
            source = converted
        while source.dim() > target.dim():
            source = source.squeeze(0)
        self.emit(
            "copy", "", "copy", [source if source.shape == target.shape else source.expand(target.shape)], [target]
        )

    def fill(self, target: Tensor, value: Any) -> None:
        with contextlib.suppress(RuntimeError, OverflowError):
            value = torch.full((), value, dtype=target.dtype, device="cpu").item()
        one = self._scratch(torch.Size(), target)
        self.emit("constant", f"{target.dtype} {value!r}", f"the constant {value!r}", [], [one])
        self.numbers[self.memory.number_of(one)] = value, ""
        self.copy(target, one)

    def _allocate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        schema = schema_of(operator)
        is_pure = schema.is_pytorchs and not schema.written and not schema.draws
        return mapped(self.memory.new, Layout, self.memory.layouts_of(operator, args, kwargs, is_pure))

    def _apply(self, schema: Schema, named: dict[str, Any], results: list[Tensor], written: list[Tensor]) -> None:
        operands = [tensor for name in schema.parameters for tensor in tensors_in(named.get(name))]
        function = spelling_of(schema, named, results) + overlap_of(schema, named, self.memory)
        for trace in list(self.traces) if schema.draws else ():
            trace.draws[function] += 1
            with self.into(trace):
                self.emit("apply", f"{function} draw {trace.draws[function]}", schema.name, operands, results + written)
        if not schema.draws:
            self.emit("apply", function, schema.name, operands, results + written)

    def _pure(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        schema = schema_of(operator)
        named = schema.named(args, kwargs)
        if _length_of_lists(schema, args) > 1:
            return [self.perform(operator, *each)[0] for each in _one_at_a_time(schema, args, kwargs)]
        _require_static(operator, schema, named)
        # The results keep the layouts of eager mode, which a decomposition need not.
        results = self._allocate(operator, args, kwargs)
        tensors = list(tensors_in(results))
        if not self.traces:
            return results
        if schema.is_pytorchs and (rule := moves.RULES.get(schema.name)):
            rule(self, results, {name: named[name] for name in schema.parameters if name in named})
            return results
        if moves.is_no_op(schema.name, results, named):
            self.copy(results, named["self"])
            return results
        decomposed = self._decompose(operator, args, kwargs)
        if decomposed is NotImplemented:
            self._apply(schema, named, tensors, [])
            return results
        for result, value in zip(_as_list(results), _as_list(decomposed), strict=True):
            if isinstance(result, Tensor) and value is not None and result.numel():
                self.copy(result, value if value.numel() != result.numel() else value.view(result.shape))
        return results

    def _decompose(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if torch.Tag.view_copy in operator.tags and (
            view := getattr(torch.ops.aten, schema_of(operator).name.removesuffix("_copy"), None)
        ):
            with self:
                return view(*args, **kwargs)
        if operator not in self._decompositions:
            return NotImplemented
        with self:
            return self._decompositions[operator](*args, **kwargs)

    def _write(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        schema = schema_of(operator)
        named = schema.named(args, kwargs)
        written = [tensor for name in schema.written for tensor in tensors_in(named.get(name))]
        self.written.update(self.memory.number_of(tensor) for tensor in written if tensor.numel())
        for tensor in written if self.marks_sensitive and self._depth == 1 else ():
            self.mark_sensitive(tensor)
        if _length_of_lists(schema, args) > 1:
            for each in _one_at_a_time(schema, args, kwargs):
                self.perform(operator, *each)
            return None
        if not self.traces and all(schema.returned):
            fresh = []
        elif pure := pure_form_of(operator):
            fresh = self._write_purely(
                pure, {k: v for k, v in named.items() if k in schema_of(pure).parameters}, args, written
            )
        else:
            made = self._allocate(operator, args, kwargs)
            fresh = [
                x
                for x, name in zip(made if len(schema.returned) > 1 else [made], schema.returned, strict=False)
                if not name
            ]
            self._apply(schema, named, list(tensors_in(fresh)), written)
        results = [named[name] if name else fresh.pop(0) for name in schema.returned]
        return tuple(results) if len(results) > 1 else results[0] if results else None

    def _write_purely(
        self, pure: Any, named: dict[str, Any], args: tuple[Any, ...], written: list[Tensor]
    ) -> list[Any]:
        name, keywords = schema_of(pure).name, dict(list(named.items())[len(args) :])
        if name in ("copy", "fill", "zero"):
            moves.RULES[name](self, written[0], named)
            return []
        values = _as_list(self.perform(pure, args, keywords))
        first = len(values) - len(written)
        for target, value in zip(written, values[first:], strict=True):
            if target.shape != value.shape:
                raise NotUnderstoodError(f"{name} resizes the tensor that it writes")
            self.copy(target, value)
        return values[:first]

    def _view(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = schema_of(operator).name
        if name.startswith("resize"):
            raise NotUnderstoodError("a tensor is resized")
        for tensor in tensors_in(args):
            self.memory.number_of(tensor)
        if name.startswith("as_strided") and self.marks_sensitive and self._depth == 1:
            self.mark_sensitive(args[0])
        return operator(*args, **kwargs)

    def _is_decomposed_by_inductor(self, operator: Any) -> bool:
        """An operator that has a kernel of its own reaches Inductor's table, though it has a composite form too."""
        return operator in self._decompositions and operator.has_kernel_for_dispatch_key("CPU")

    def perform(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        schema = schema_of(operator)
        if schema.is_composite and schema.name not in moves.RULES and not self._is_decomposed_by_inductor(operator):
            with self:
                if (decomposed := operator.decompose(*args, **kwargs)) is not NotImplemented:
                    return decomposed
        self._depth += 1
        try:
            if schema.name == "_local_scalar_dense":
                return self._number_in(args[0])
            handle = self._view if schema.is_view else self._write if schema.written else self._pure
            results = handle(operator, args, kwargs)
        finally:
            self._depth -= 1
        if self.observer and not self._depth:
            self.observer(schema, schema.named(args, kwargs), results)
        return results

    def __torch_dispatch__(
        self,
        func: Any,
        types: tuple[type[Tensor], ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        if self._for_gpu:
            args, kwargs = mapped(lambda _: torch.device("cpu"), torch.device, (args, kwargs))
        if self.lines_of_node and (node := torch._C._current_autograd_node()):
            self.lines = self.lines_of_node(node)
        if not isinstance(func, torch._ops.HigherOrderOperator):
            return self.perform(func, args, kwargs or {})
        if func.__name__ not in WRAPPERS:
            raise NotUnderstoodError(f"the graph has the higher-order operator {func.__name__}")
        with self:
            return WRAPPERS[func.__name__](*args, **(kwargs or {}))


def _as_list(results: object) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


def _length_of_lists(schema: Schema, args: tuple[Any, ...]) -> int:
    """A foreach operator is taken one tensor at a time, so that each sees what the one before has written."""
    return max(len(arg) for arg in args if isinstance(arg, list | tuple)) if schema.name.startswith("_foreach_") else 0


def _one_at_a_time(
    schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Iterator[tuple[tuple[Any, ...], dict[str, Any]]]:
    for i in range(_length_of_lists(schema, args)):
        yield tuple([arg[i]] if isinstance(arg, list | tuple) else arg for arg in args), kwargs


def _require_static(operator: Any, schema: Schema, named: dict[str, Any]) -> None:
    if schema.name == "index":
        depends = any(index.dtype in (torch.bool, torch.uint8) for index in tensors_in(named["indices"]))
    else:
        depends = not {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}.isdisjoint(operator.tags)
    if depends:
        raise NotUnderstoodError(f"the data decide what {schema.name} returns to Python, or its shape")
