"""What an operator's schema says of its aliasing, and which pure operator does the work of one that writes."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import torch

from fuseproof.checking.tensors import tensors_in
from fuseproof.verifying.dry import Memory, View

# These return views although their schemas do not say so.
UNDECLARED_VIEWS = (
    "_unsafe_view",
    "unsafe_split",
    "unsafe_split_with_sizes",
    "_alloc_from_pool",
    "_reinterpret_tensor",
)
# None of these changes an element of the result. Its dtype is spelled with the result.
IMMATERIAL = ("dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "requires_grad")
OVERLAPS = " with the overlaps "


@dataclass(frozen=True)
class Schema:
    name: str
    is_pytorchs: bool
    parameters: tuple[str, ...]
    defaults: dict[str, object]
    written: tuple[str, ...]
    outs: tuple[str, ...]
    # For each result, the parameter that it is, if it is one.
    returned: tuple[str | None, ...]
    is_view: bool
    is_composite: bool
    draws: bool

    def named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(self.parameters, args, strict=False)) | kwargs


@functools.cache
def schema_of(operator: Any) -> Schema:
    schema = operator._schema
    namespace, _, name = schema.name.partition("::")
    written = [each for each in schema.arguments if each.alias_info and each.alias_info.is_write]
    owners = {alias: each.name for each in written for alias in each.alias_info.before_set}
    returned = [
        owners.get(min(each.alias_info.before_set, default="")) if each.alias_info else None for each in schema.returns
    ]
    is_pytorchs = namespace in ("aten", "prims", "inductor")
    changes_a_view = torch.Tag.inplace_view in operator.tags
    has_view = not written and any(each.alias_info for each in schema.returns)
    return Schema(
        name if is_pytorchs else schema.name,
        is_pytorchs,
        tuple(each.name for each in schema.arguments),
        {each.name: each.default_value for each in schema.arguments if each.has_default_value()},
        tuple(each.name for each in written),
        tuple(each.name for each in written if each.is_out),
        tuple(returned),
        (has_view or changes_a_view or (is_pytorchs and name in UNDECLARED_VIEWS)) and name != "lift_fresh",
        torch._C._dispatch_has_kernel(operator.name())
        and operator.has_kernel_for_dispatch_key("CompositeImplicitAutograd"),
        torch.Tag.nondeterministic_seeded in operator.tags,
    )


@functools.cache
def pure_form_of(operator: Any) -> Any:
    """Its results are those of the operator that are no argument, and then the new values of what that writes."""
    arguments = [each for each in operator._schema.arguments if not each.is_out]
    stem = schema_of(operator).name.removesuffix("_")
    for name in (stem, f"{stem}_functional") if schema_of(operator).is_pytorchs else ():
        packet = getattr(torch.ops.aten, name, None)
        for overload in (getattr(packet, each) for each in packet.overloads()) if packet else ():
            theirs = overload._schema.arguments
            if not overload._schema.is_mutable and [str(x.type) for x in theirs] == [str(x.type) for x in arguments]:
                return overload
    return None


def _spelled(value: object) -> str:
    if isinstance(value, torch.Tensor):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spelled, value))}]"
    return repr(value)


def spelling_of(schema: Schema, named: dict[str, Any], results: list[torch.Tensor]) -> str:
    """Two calls with one spelling are one function of their tensors."""
    words = [
        f"{name}={_spelled(named[name])}"
        for name in schema.parameters
        if name in named
        and not (schema.is_pytorchs and name in IMMATERIAL)
        and not (name in schema.defaults and _spelled(named[name]) == _spelled(schema.defaults[name]))
    ]
    return f"{schema.name}({','.join(words)})->{_spelled(results)}"


def _bytes_of(view: View) -> range:
    _, first, _, size, shape, strides = view
    return range(first, first + size * (1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))))


def overlap_of(schema: Schema, named: dict[str, Any], memory: Memory) -> str:
    """What an operator computes may depend on which of its other operands it changes by a write."""
    if not schema.written:
        return ""
    views = [(name, memory.view_of(x)) for name in schema.parameters for x in tensors_in(named.get(name)) if x.numel()]
    pairs = [
        (i, j, b[1] - a[1], *([step * (n > 1) for n, step in zip(*view[4:], strict=True)] for view in (a, b)))
        for (i, (name, a)), (j, (_, b)) in itertools.permutations(enumerate(views), 2)
        if name in schema.written and a[0] == b[0] and a[1] < _bytes_of(b).stop and b[1] < _bytes_of(a).stop
    ]
    return f"{OVERLAPS}{pairs}" if pairs else ""
