"""Runs the user's code for real, and writes down each operator as PyTorch dispatches it."""

import inspect
import os
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from fuseproof import UnsupportedError
from fuseproof.exporting import operators
from fuseproof.exporting.inputs import Inputs, storage_id
from fuseproof.exporting.writer import BlockWriter, Name, dtype_name

# These give Python a number, which the case then holds as a constant.
READS_DATA = {"_local_scalar_dense", "equal", "is_nonzero", "allclose"}
FRESH_CONSTANTS = {"lift_fresh", "lift_fresh_copy"}
NO_IN_PLACE_FORM = {"cumsum_"}


def tensors_in(tree: object) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def users_line() -> str:
    libraries = (os.path.dirname(torch.__file__), os.path.dirname(os.path.dirname(__file__)))
    frames = [frame for frame in traceback.extract_stack() if not frame.filename.startswith(libraries)]
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else "PyTorch"


def named_arguments(func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """In the schema's order, without those that were left out."""
    params = [param.name for param in func._schema.arguments]
    given = dict(zip(params, args, strict=False)) | kwargs
    return {name: given[name] for name in params if name in given}


class Tracer(TorchDispatchMode):
    def __init__(self, wishes: dict[int, str]) -> None:
        super().__init__()
        self.graph = BlockWriter()
        self.inputs = Inputs()
        self.params: list[Name] = []
        self._wishes = wishes
        # The tensors are kept, so that no other takes the id of one.
        self._values: dict[int, tuple[torch.Tensor, Name]] = {}
        self._made_in: dict[int, tuple[torch.Tensor, Name]] = {}

    def add_input(self, tensor: torch.Tensor, wish: str) -> Name:
        name = self.graph.new_name(wish)
        self.inputs.add(tensor, name[1:])
        self.params.append(name)
        return self._values.setdefault(id(tensor), (tensor, name))[1]

    def value_of(self, tensor: torch.Tensor) -> Name:
        if id(tensor) in self._values:
            return self._values[id(tensor)][1]
        if storage_id(tensor) not in self._made_in:
            return self.add_input(tensor, self._wishes.get(id(tensor), "captured"))
        # Such as `x.data`, which no operator makes.
        return self.graph.add(
            "as_strided",
            self._made_in[storage_id(tensor)][1],
            list(tensor.shape),
            tensor.stride(),
            tensor.storage_offset(),
        )

    def _bind(self, tensor: torch.Tensor, name: Name, is_fresh: bool) -> None:
        dtype_name(tensor.dtype)
        if is_fresh:
            name = self.graph.with_strides_of(name, tensor)
            self._made_in[storage_id(tensor)] = (tensor, name)
        self._values[id(tensor)] = (tensor, name)

    def __torch_dispatch__(
        self, func: OpOverload, types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        try:
            return self._dispatch(func, args, kwargs or {})
        except UnsupportedError as error:
            # The user knows the outermost operator, and not what it is decomposed into.
            cause = getattr(error, "cause", str(error))
            outer = UnsupportedError(f"{users_line()}: cannot export {func}: {cause}")
            outer.cause = cause  # type: ignore[attr-defined]
            raise outer from None

    def _dispatch(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        op = func._schema.name.removeprefix("aten::")
        if op.startswith("profiler::"):
            return func(*args, **kwargs)
        if op in FRESH_CONSTANTS:
            result = func(*args, **kwargs)
            self._bind(result, self.graph.add_data(result, "constant"), is_fresh=True)
            return result
        for tensor in tensors_in((args, kwargs)):
            self._values[id(tensor)] = (tensor, self.value_of(tensor))
        if op in READS_DATA:
            number = func(*args, **kwargs)
            self.graph.lines.append(
                f"# Python read {number!r} from {self.value_of(args[0])} here. What follows holds only for that value."
            )
            warnings.warn(f"{users_line()} reads a tensor's value, which the case holds as a constant", stacklevel=1)
            return number
        if op.startswith("_foreach_"):
            return self._each(op.removeprefix("_foreach_"), args, kwargs)
        if isinstance(out := kwargs.get("out"), torch.Tensor) and hasattr(torch.ops.aten, op):
            with self:
                result = getattr(torch.ops.aten, op)(*args, **{key: arg for key, arg in kwargs.items() if key != "out"})
                if result.shape != out.shape:
                    raise UnsupportedError("its out= tensor would be resized")
                return out.copy_(result)
        if operators.is_known(op) or operators.is_known(op.removesuffix("_")):
            return self._record(op, func, args, kwargs)
        return self._decompose(func, args, kwargs)

    def _each(self, op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        with self:
            results = [
                getattr(torch.Tensor, op)(
                    *(arg[i] if isinstance(arg, list | tuple) else arg for arg in args[:3]),
                    **self._value_keyword(op, args, i),
                    **kwargs,
                )
                for i in range(len(args[0]))
            ]
        return None if op.endswith("_") else results

    @staticmethod
    def _value_keyword(op: str, args: tuple[Any, ...], i: int) -> dict[str, Any]:
        """The factor of addcmul and addcdiv, which their methods take only by name."""
        if not op.startswith("addc") or len(args) < 4:
            return {}
        return {"value": args[3] if isinstance(args[3], int | float) else args[3][i]}

    def _decompose(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise UnsupportedError("it is random; a module may need eval()")
        with self:
            result = func.decompose(*args, **kwargs)
            if result is NotImplemented and func in decomposition_table:
                result = decomposition_table[func](*args, **kwargs)
        if result is NotImplemented:
            raise UnsupportedError("the language has no such operator")
        return result

    def _record(self, op: str, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        tensors = named_arguments(func, args, kwargs)
        values = pytree.tree_map_only(torch.Tensor, self.value_of, tensors)
        storages = {storage_id(tensor) for tensor in tensors_in(tensors)}
        result = func(*args, **kwargs)
        operation = operators.Operation(self.graph, tensors, values, tensors_in(result))
        functional = op.removesuffix("_")
        if op == functional or op in operators.RESHAPING:
            for tensor, name in zip(operation.results, operators.translate(functional, operation), strict=False):
                self._bind(tensor, name, is_fresh=storage_id(tensor) not in storages)
        elif functional in operators.REWRITTEN or op in NO_IN_PLACE_FORM:
            self.graph.add_all(0, "copy_", values["self"], operators.translate(functional, operation)[0])
        else:
            operators.translate(op, operation)
        return result


def argument_names(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> dict[str, object]:
    try:
        return inspect.signature(getattr(function, "forward", function)).bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return {"x": args, **kwargs}


def trace(function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> str:
    module = getattr(function, "__self__", function)
    state = [*module.named_parameters(), *module.named_buffers()] if isinstance(module, torch.nn.Module) else []
    tracer = Tracer({id(tensor): name for name, tensor in state})
    uses_fast_path = torch.backends.mha.get_fastpath_enabled()
    try:
        with torch.no_grad():
            for name, argument in argument_names(function, args, kwargs).items():
                for tensor in tensors_in(argument):
                    tracer.add_input(tensor, name)
            # The fused forms of attention are single operators that the language lacks.
            torch.backends.mha.set_fastpath_enabled(False)
            with sdpa_kernel(SDPBackend.MATH), tracer:
                returned = function(*args, **kwargs)
            results = [tracer.value_of(tensor) for tensor in tensors_in(returned)]
    finally:
        torch.backends.mha.set_fastpath_enabled(uses_fast_path)
        tracer.inputs.restore()
    heading = f"# Exported from PyTorch {torch.__version__}.\n"
    return f"{heading}{tracer.inputs.text()}\n{tracer.graph.text('graph(' + ', '.join(tracer.params) + ')', results)}"
