"""Runs the user's code for real, and writes down each operator as PyTorch dispatches it."""

import inspect
import os
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from fuseproof import UnsupportedError
from fuseproof.exporting import operators
from fuseproof.exporting.data import add_listed
from fuseproof.exporting.inputs import Inputs, add_window, place_of, storage_id
from fuseproof.exporting.objects import tensors_held_by, tensors_in
from fuseproof.exporting.writer import BlockWriter, Name, dtype_name

# These give Python a number, which the case then holds as a constant.
READS_DATA = {"_local_scalar_dense", "equal", "is_nonzero", "allclose"}
FRESH_CONSTANTS = {"lift_fresh", "lift_fresh_copy"}
NO_IN_PLACE_FORM = {"cumsum_"}
# These hand a tensor's values to code outside PyTorch, and are not dispatched.
LEAVES_PYTORCH = {"tolist", "numpy", "__array__", "__dlpack__"}
MOST_BYTES = 32 << 20


def users_line() -> str:
    libraries = (os.path.dirname(torch.__file__), os.path.dirname(os.path.dirname(__file__)))
    frames = [frame for frame in traceback.extract_stack() if not frame.filename.startswith(libraries)]
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else "PyTorch"


def named_arguments(func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """In the schema's order, without those that were left out."""
    params = [param.name for param in func._schema.arguments]
    given = dict(zip(params, args, strict=False)) | kwargs
    return {name: given[name] for name in params if name in given}


class ExitWatcher(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        if getattr(func, "__name__", "") in LEAVES_PYTORCH:
            warnings.warn(
                f"{users_line()} takes a tensor's values out of PyTorch. The case holds as a constant what is made of "
                "them, and lacks what is written to them there",
                stacklevel=1,
            )
        return func(*args, **(kwargs or {}))


@dataclass
class Bound:
    # The tensor is kept, so that no other takes its id, and a view of it, so that no storage takes the id of its own.
    tensor: torch.Tensor
    view: torch.Tensor
    name: Name

    @staticmethod
    def of(tensor: torch.Tensor, name: Name) -> "Bound":
        return Bound(tensor, tensor.data, name)


class Tracer(TorchDispatchMode):
    def __init__(self, wishes: dict[int, str]) -> None:
        super().__init__()
        self.graph = BlockWriter()
        self.inputs = Inputs()
        self.params: list[Name] = []
        self._wishes = wishes
        self.writes_an_input = False
        self._values: dict[int, Bound] = {}
        self._made_in: dict[int, Bound] = {}
        # By storage, the results that an operator has only in PyTorch, and that operator.
        self._left_out: dict[int, tuple[torch.Tensor, OpOverload]] = {}

    def add_input(self, tensor: torch.Tensor, wish: str) -> Name:
        name = self.graph.new_name(wish)
        self.inputs.add(tensor, name[1:])
        self.params.append(name)
        self._values[id(tensor)] = self._known(tensor) or Bound.of(tensor, name)
        return self._values[id(tensor)].name

    def _known(self, tensor: torch.Tensor) -> Bound | None:
        """`x.data = y` makes another tensor of `x`, and no operator sees it."""
        bound = self._values.get(id(tensor))
        return bound if bound and place_of(bound.view) == place_of(tensor) else None

    def has_made(self, tensor: torch.Tensor) -> bool:
        return tensor.layout == torch.strided and storage_id(tensor) in self._made_in

    def value_of(self, tensor: torch.Tensor) -> Name:
        if bound := self._known(tensor):
            return bound.name
        if not self.has_made(tensor):
            if tensor.layout == torch.strided and storage_id(tensor) in self._left_out:
                raise UnsupportedError(f"only the first result of {self._left_out[storage_id(tensor)][1]} is supported")
            return self.add_input(tensor, self._wishes.get(id(tensor), "captured"))
        # Such as `x.data`, which no operator makes.
        base = self._made_in[storage_id(tensor)]
        self._bind(tensor, add_window(self.graph, base.name, base.view.dtype, tensor), is_fresh=False)
        return self._values[id(tensor)].name

    def _bind(self, tensor: torch.Tensor, name: Name, is_fresh: bool) -> None:
        dtype_name(tensor.dtype)
        if is_fresh:
            name = self.graph.with_strides_of(name, tensor)
            self._made_in[storage_id(tensor)] = Bound.of(tensor, name)
        self._values[id(tensor)] = Bound.of(tensor, name)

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
            self._bind(result, add_listed(self.graph, result, "constant"), is_fresh=True)
            return result
        for tensor in tensors_in((args, kwargs)):
            self.value_of(tensor)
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
        with self:
            # In inference mode composites arrive whole. Some are marked as random for a dropout that may be off.
            result = func.decompose(*args, **kwargs)
            if result is NotImplemented and torch.Tag.nondeterministic_seeded in func.tags:
                raise UnsupportedError("it is random; a module may need eval()")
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
            names = operators.translate(functional, operation)
            for tensor, name in zip(operation.results, names, strict=False):
                self._bind(tensor, name, is_fresh=storage_id(tensor) not in storages)
            self._left_out.update((storage_id(tensor), (tensor, func)) for tensor in operation.results[len(names) :])
            return result
        self.writes_an_input |= self.inputs.holds_storage_of(tensors["self"])
        if functional in operators.REWRITTEN or op in NO_IN_PLACE_FORM:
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


def results_of(tracer: Tracer, returned: object, *state: object) -> list[torch.Tensor]:
    """What was returned, and then the new tensors that were left in it, in the module or in the arguments."""
    results = tensors_in(returned)
    listed = set(map(id, results))
    held = tensors_held_by(returned, *state, tracer.inputs.moved())
    return results + [tensor for tensor in held if tracer.has_made(tensor) and id(tensor) not in listed]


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
            with sdpa_kernel(SDPBackend.MATH), ExitWatcher(), tracer:
                returned = function(*args, **kwargs)
            results = [tracer.value_of(tensor) for tensor in results_of(tracer, returned, module, args, kwargs)]
    finally:
        torch.backends.mha.set_fastpath_enabled(uses_fast_path)
        tracer.inputs.restore()
    if not results and not tracer.writes_an_input:
        raise UnsupportedError("the code returns no tensor and writes to none, so a case would have nothing to compare")
    heading = f"# Exported from PyTorch {torch.__version__}.\n"
    text = f"{heading}{tracer.inputs.text()}\n{tracer.graph.text('graph(' + ', '.join(tracer.params) + ')', results)}"
    if len(text) > MOST_BYTES:
        raise UnsupportedError(f"the case would take {len(text) >> 20} MiB, and may take 32; try smaller inputs")
    return text
