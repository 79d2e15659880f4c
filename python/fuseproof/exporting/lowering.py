"""Says an operator that the language lacks in terms of others, which the tracer then records."""

from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from fuseproof import UnsupportedError
from fuseproof.exporting.memory import fills_its_storage
from fuseproof.exporting.objects import tensors_in
from fuseproof.exporting.values import Values, require_expressible
from fuseproof.storages import storage_id

NO_SUCH_OPERATOR = "the language has no such operator"
# These write to their arguments, although their schemas do not say so.
WRITE_UNDECLARED = {"native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm"}


def is_composite(func: OpOverload) -> bool:
    """PyTorch takes these apart before a tracer sees them, except in inference mode and in a decomposition."""
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "CompositeImplicitAutograd"))


def decomposed(func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    result = decomposition_table[func](*args, **kwargs)
    if result is NotImplemented:
        raise UnsupportedError(NO_SUCH_OPERATOR)
    return result


def run_kernel(func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    """Goes straight to the operator's own code, so that a tracer sees the operators which that calls."""
    devices = [leaf for leaf in pytree.tree_leaves((args, kwargs)) if isinstance(leaf, torch.device)]
    kinds = {device.type for device in devices + [tensor.device for tensor in tensors_in((args, kwargs))]}
    key = torch._C._dispatch_key_for_device(next(iter(kinds - {"cpu"}), "cpu"))
    return func.redispatch(torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key)), *args, **kwargs)


def one_by_one(op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    """A `_foreach_` operator, as a call for each tensor of its lists."""
    results = []
    for i in range(len(next(arg for arg in args if isinstance(arg, list | tuple)))):
        own = [arg[i] if isinstance(arg, list | tuple) else arg for arg in args]
        keywords = dict(kwargs)
        # The factor of addcmul and addcdiv can be given only by name.
        if op.startswith("addc") and len(own) > 3:
            factor = own.pop()
            keywords["value"] = factor[i].item() if isinstance(factor, torch.Tensor) else factor
        if op in ("maximum_", "minimum_"):
            results.append(own[0].clamp_min_(own[1]) if op == "maximum_" else own[0].clamp_max_(own[1]))
        elif op == "norm":
            results.append(torch.linalg.vector_norm(*own[:2], dtype=own[2] if len(own) > 2 else kwargs.get("dtype")))
        else:
            results.append(getattr(torch.ops.aten, op)(*own, **keywords))
    return None if op.endswith("_") else results


def through_copies(func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    """An operator with `out=`, as the plain one and a copy."""
    outs = {param.name: kwargs[param.name] for param in func._schema.arguments if param.is_out}
    rest = {key: arg for key, arg in kwargs.items() if key not in outs}
    for out, result in zip(outs.values(), tensors_in(func.overloadpacket(*args, **rest)), strict=True):
        if result.shape != out.shape:
            raise UnsupportedError("its out= tensor would be resized")
        out.copy_(result)
    return tuple(outs.values()) if len(outs) > 1 else next(iter(outs.values()))


def adopt(values: Values, func: OpOverload, real: object, lowered: object, old_storages: set[int]) -> None:
    """Makes eager mode's results stand for the lowered ones, whose strides and sharing may be others."""
    for ours, theirs in zip(pytree.tree_leaves(lowered), pytree.tree_leaves(real), strict=True):
        if not isinstance(theirs, torch.Tensor):
            continue
        require_expressible(theirs, "its result")
        if not isinstance(ours, torch.Tensor) or ours.shape != theirs.shape:
            values.leave_out(theirs, str(func))
            continue
        name = values.of(ours)
        is_fresh = values.has_made(ours) and storage_id(ours) not in old_storages
        old_storages.add(storage_id(ours))
        if ours.dtype != theirs.dtype:
            name = values.writer.add("to", name, theirs.dtype)
        elif not (is_fresh and fills_its_storage(ours) and values.has_its_strides(ours)):
            name = values.writer.add("clone", name)
        values.bind_fresh(theirs, name)


def lower(
    tracer: TorchDispatchMode, values: Values, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> object:
    op, schema = func._opname, func._schema
    with tracer:
        if any(param.is_out for param in schema.arguments):
            return through_copies(func, args, kwargs)
        if op.startswith("_foreach_"):
            return one_by_one(op.removeprefix("_foreach_"), args, kwargs)
        # Some composites are marked as random for a dropout that may be off.
        if is_composite(func):
            return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise UnsupportedError("it is random; a module may need eval(), or a dropout of 0")
        # PyTorch's decompositions end in these, and their kernels call ATen again.
        if func.namespace == "prims":
            return run_kernel(func, args, kwargs)
        if func not in decomposition_table:
            raise UnsupportedError(NO_SUCH_OPERATOR)
        if op in WRITE_UNDECLARED or any(param.alias_info for param in schema.arguments):
            return decomposed(func, args, kwargs)
    # The code goes on with eager mode's own results, so that it does just what it does without us.
    real = func(*args, **kwargs)
    old_storages = {storage_id(tensor) for tensor in tensors_in((args, kwargs))}
    with tracer:
        lowered = decomposed(func, args, kwargs)
    adopt(values, func, real, lowered, old_storages)
    return real
