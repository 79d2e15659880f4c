"""Runs each operator for real, and writes it down as PyTorch dispatches it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from fuseproof import UnsupportedError
from fuseproof.exporting import blame, layers, lowering, operators, rules
from fuseproof.exporting.memory import is_plain
from fuseproof.exporting.objects import tensors_in
from fuseproof.exporting.values import Values
from fuseproof.exporting.writer import Writer
from fuseproof.storages import storage_id

# These give Python a number, which the case then holds as a constant.
READS_DATA = {"_local_scalar_dense", "equal", "is_nonzero", "allclose"}
FRESH_CONSTANTS = {"lift_fresh", "lift_fresh_copy"}
NO_IN_PLACE_FORM = {"cumsum_"}
# What these give depends on their operand's strides.
SEES_STRIDES = {"view", "_unsafe_view", "_reshape_alias", "as_strided", "as_strided_"}
# Running these could free or replace a storage of the user's.
RESIZES = {"resize_", "resize_as_", "set_"}

# Runs and records a call of a `torch.library` operator.
CustomCall = Callable[["Tracer", OpOverload, tuple[Any, ...], dict[str, Any]], object]


def named_arguments(func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """In the schema's order, without those that were left out."""
    params = [param.name for param in func._schema.arguments]
    given = dict(zip(params, args, strict=False)) | kwargs
    return {name: given[name] for name in params if name in given}


class Tracer(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, wishes: dict[int, str], custom_call: CustomCall) -> None:
        super().__init__()
        self.writer = Writer()
        self.values = Values(self.writer, wishes)
        # The user's code may catch the error, and the case would then lack an operator.
        self.failure: UnsupportedError | None = None
        # These are the operators that are being lowered, the user's own first.
        self.open_operators: list[object] = []
        self._custom_call = custom_call

    def refusal(self, what: object, cause: object) -> UnsupportedError:
        self.failure = self.failure or UnsupportedError(f"{blame.users_line()}: cannot export {what}: {cause}")
        return self.failure

    @contextmanager
    def blaming(self, what: object) -> Iterator[None]:
        self.writer.origin = f"{blame.users_line()}: cannot export {what}"
        try:
            yield
        except UnsupportedError as error:
            raise self.refusal(what, error) from None

    def __torch_dispatch__(
        self, func: OpOverload, types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        # The user knows the outermost operator, and not what it is lowered to.
        if self.open_operators:
            return self._dispatch(func, args, kwargs or {})
        # Our own calls are not the user's, so no mode that watches calls must see them.
        with self.blaming(func), torch._C.DisableTorchFunction():
            if not isinstance(func, OpOverload):
                raise UnsupportedError("of the higher-order operators, the language has only cond")
            try:
                return self.users_operator(func, args, kwargs or {})
            except Exception as error:
                cause = error
            self._raise_if_eager_does(func, args, kwargs or {})
            if isinstance(cause, UnsupportedError):
                raise cause
            raise UnsupportedError(f"it has no translation for these arguments ({type(cause).__name__}: {cause})")

    def users_operator(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        return self._dispatch(func, args, kwargs)

    def _raise_if_eager_does(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Such an error is the user's own, and tells them more than ours would."""
        tensors = tensors_in((args, kwargs))
        cannot_be_undone = func._schema.is_mutable and not all(map(is_plain, tensors))
        if cannot_be_undone or func._opname in RESIZES or torch.Tag.nondeterministic_seeded in func.tags:
            return
        self.values.protect(tensors)
        func(*args, **kwargs)

    def _dispatch(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        # These compute nothing.
        if func.namespace == "profiler" or func._schema.name.startswith("aten::_assert_"):
            return func(*args, **kwargs)
        op = func._schema.name.removeprefix("aten::")
        if op in FRESH_CONSTANTS and not self.values.knows(args[0]):
            result = func(*args, **kwargs)
            self.values.bind_fresh(result, self.values.constant(result))
            return result
        for tensor in tensors_in((args, kwargs)):
            self.values.of(tensor)
        if op in READS_DATA:
            number = func(*args, **kwargs)
            source = self.values.of(args[0])
            self.writer.append(
                [], f"# Python read {number!r} from {source} here. What follows holds only for that value."
            )
            blame.warn("reads a tensor's value, which the case holds as a constant")
            return number
        if not lowering.is_composite(func):
            if func.namespace not in ("aten", "prims"):
                return self._custom_call(self, func, args, kwargs)
            has_out = any(param.is_out for param in func._schema.arguments)
            if not has_out and (operators.is_known(op) or operators.is_known(op.removesuffix("_"))):
                return self._record(op, func, args, kwargs)
        if func in self.open_operators:
            raise UnsupportedError(lowering.NO_SUCH_OPERATOR)
        self.open_operators.append(func)
        try:
            with self.writer.spare():
                return lowering.lower(self, self.values, func, args, kwargs)
        finally:
            self.open_operators.pop()

    def _record(self, op: str, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        values, functional = self.values, op.removesuffix("_")
        tensors = named_arguments(func, args, kwargs)
        names = pytree.tree_map_only(torch.Tensor, values.of, tensors)
        storages = {storage_id(tensor) for tensor in tensors_in(tensors)}
        writes = op != functional and op not in operators.RESHAPING
        if op in SEES_STRIDES:
            values.need_strides(args[0])
        if writes:
            rules.require_separate_sources(functional, tensors)
        result = func(*args, **kwargs)
        rules.require_one_value_for_each_index(functional, tensors, result)
        operation = operators.Operation(values, tensors, names, tensors_in(result))
        if not writes:
            for tensor, name in zip(operation.results, operators.translate(functional, operation), strict=True):
                if name is None:
                    values.leave_out(tensor, str(func))
                    continue
                is_view = is_plain(tensor) and storage_id(tensor) in storages
                (values.bind_view if is_view else values.bind_fresh)(tensor, name)
            return result
        values.written.add(storage_id(args[0]))
        if functional in operators.REWRITTEN or functional in layers.LAYERS or op in NO_IN_PLACE_FORM:
            self.writer.add_all(0, "copy_", names["self"], operators.translate(functional, operation)[0])
        else:
            operators.translate(op, operation)
        return result
