"""What the sampled bounds need to know of an operator, which is little.

An operator that is not named here rounds, in the way that its schema and tags suggest. So the lists only make bounds
tighter, and an operator that PyTorch or the user adds needs no entry.
"""

import functools
import re
from dataclasses import dataclass
from typing import Any

import torch

from fuseproof.checking.tensors import is_float, is_narrow, is_plain, tensors_in

# These copy or choose among their operands' elements, or make constants, so they have no error of their own.
MOVES = re.compile(
    r"clone|_to_copy|(\w+_)?copy|cat|stack|(_unsafe_)?index(_select|_fill|_put|_put_impl)?|gather|take|embedding|where"
    r"|masked_(fill|select)|(\w+_)?scatter|fill|zero|flip|roll|repeat|tri[lu]|\w+_pad(_nd|\dd)|(slice|select)_backward"
    r"|neg|abs|relu|clamp(_min|_max)?|hardtanh|(threshold|hardtanh)(_backward)?|copysign|nan_to_num|pixel_(un)?shuffle"
    r"|upsample_nearest\dd|im2col|zeros|ones|full|eye|scalar_tensor|\w+_like|new_\w+|lift_fresh|set|resize(_as)?"
    r"|empty\w*|rand\w*|bernoulli|maximum|minimum|amax|amin|aminmax|complex"
)
# These choose too, and also say which element they chose.
SELECTIONS = re.compile(r"max|min|sort|topk|kthvalue|(nan)?median|mode|_?cumm(ax|in)\w*|\w*max_pool\dd(_with_indices)?")
# These jump from one float to another.
STEPS = re.compile(r"floor|ceil|round|trunc|sign|sgn|heaviside|floor_divide|histc")
# These scale their first operand, a gradient, by a step function of the others.
KINKS = re.compile(r"(threshold|hardtanh|leaky_relu|hardsigmoid|hardswish|\w+shrink)_backward")
# These are exact on small integers, such as the counts by which a mixture of experts routes its tokens.
ARITHMETIC = re.compile(r"add|r?sub|mul|sum|cumsum|b?mm|mv|dot|bincount|(index|scatter)_add|_to_copy|copy|arange")
# These take only the shape of their operand.
CREATIONS = re.compile(r"\w+_like|new_\w+")
UNINITIALISED = re.compile(r"(new_)?empty\w*")
# Batch normalisation writes these, though its schema does not say so.
UNDECLARED_WRITES = ("running_mean", "running_var")


@dataclass(frozen=True)
class Operator:
    # This has no prefix `_foreach_` and no trailing underscore, and is empty outside ATen.
    name: str
    parameters: tuple[str, ...]
    written: tuple[str, ...]
    is_view: bool
    is_pointwise: bool
    is_composite: bool
    may_draw: bool

    def matches(self, *kinds: re.Pattern[str]) -> bool:
        return any(kind.fullmatch(self.name) for kind in kinds)


@functools.cache
def operator_of(func: Any) -> Operator:  # noqa: ANN401
    if not isinstance(func, torch._ops.OpOverload):
        return Operator("", (), (), False, False, False, False)
    schema = func._schema
    name = schema.name.removeprefix("aten::") if func.namespace == "aten" else ""
    declared = [each.name for each in schema.arguments if each.alias_info and each.alias_info.is_write]
    return Operator(
        name=name.removeprefix("_foreach_").removesuffix("_"),
        parameters=tuple(each.name for each in schema.arguments),
        written=(*declared, *(each.name for each in schema.arguments if each.name in UNDECLARED_WRITES)),
        is_view=func.is_view or torch.Tag.inplace_view in func.tags,
        is_pointwise=torch.Tag.pointwise in func.tags or (name.startswith("_foreach_") and "norm" not in name),
        is_composite=bool(name) and func.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd),
        may_draw=torch.Tag.nondeterministic_seeded in func.tags or not name,
    )


class Operation:
    """One call of an operator."""

    def __init__(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:  # noqa: ANN401
        self.func, self.args, self.kwargs = func, args, kwargs
        self.operator = operator_of(func)
        self.operands = [tensor for tensor in tensors_in((args, kwargs)) if is_plain(tensor)]
        self.named = dict(zip(self.operator.parameters, args, strict=False)) | kwargs
        written = tensors_in([self.named.get(name) for name in self.operator.written])
        self.written = [tensor for tensor in written if is_plain(tensor)]

    def run(self) -> object:
        return self.func(*self.args, **self.kwargs)

    def results(self, returned: object) -> list[torch.Tensor]:
        """Returns what the operator wrote: its fresh results, and its operands that it changes in place."""
        aliased = {tensor.untyped_storage()._cdata for tensor in self.operands}
        dense = [tensor._values() if tensor.is_sparse else tensor for tensor in tensors_in(returned)]
        return self.written + [t for t in dense if is_plain(t) and t.untyped_storage()._cdata not in aliased]

    @property
    def is_step(self) -> bool:
        return self.operator.matches(STEPS) or self.named.get("rounding_mode") is not None

    @property
    def is_gate(self) -> bool:
        """The gradient of `relu` is decided by its result, which no longer shows how near to zero the operand was."""
        return self.operator.name == "relu" and any(tensor.requires_grad for tensor in self.operands)

    def decides(self, returned: object, results: list[torch.Tensor]) -> bool:
        """Says whether the slightest error in an operand can make a result jump."""
        if self.operator.matches(CREATIONS):
            return False
        are_discrete = [not is_float(tensor) for tensor in results]
        return (
            self.is_step
            or self.operator.matches(KINKS)
            or self.is_gate
            or (self.operator.matches(SELECTIONS) and any(are_discrete))
            or (bool(self.operator.name) and all(are_discrete) and (bool(results) or isinstance(returned, bool)))
        )

    def rounds(self, results: list[torch.Tensor]) -> bool:
        floats = [tensor for tensor in results if is_float(tensor) and tensor.numel()]
        # Rounding to some decimals scales its result, and so rounds in the other sense too.
        if not floats or (self.operator.matches(SELECTIONS, STEPS) and not self.named.get("decimals")):
            return False
        if self.operator.matches(MOVES) and not (self.named.get("accumulate") or self.named.get("reduce")):
            # A compiler may skip the rounding of a cast to a narrower float, and of a constant in 16 bits.
            sources = [x for x in self.operands if is_float(x) or self.operator.matches(ARITHMETIC)]
            is_narrowing = any(x.element_size() > floats[0].element_size() for x in sources)
            numbers = [x for x in self.named.values() if isinstance(x, float)] if is_narrow(floats[0]) else []
            has_rounded_constant = any(
                torch.tensor(x, dtype=torch.float64).to(floats[0].dtype).item() != x for x in numbers
            )
            if not (is_narrowing and not self.operator.matches(CREATIONS)) and not has_rounded_constant:
                return False
        if not self.operator.matches(ARITHMETIC):
            return True
        most = 1 << 8 if is_narrow(floats[0]) else 1 << 16
        has_fraction = any(isinstance(x, float) and not x.is_integer() for x in self.named.values())
        return has_fraction or not all(_holds_small_integers(tensor, most) for tensor in floats + self.operands)


def _holds_small_integers(tensor: torch.Tensor, most: int) -> bool:
    if tensor.is_complex():
        return False
    # Nearly all tensors fail at their first element, which saves reading the rest.
    if tensor.numel() and not float(tensor[(0,) * tensor.dim()]).is_integer():
        return False
    values = tensor.float()
    return bool(((values == values.round()) & (values.abs() <= most)).all())
