"""The operators that only move elements, or fill memory. Functionalisation and reinplacing are made of these.

Each rule is given the tracer, the result with its layout, and the arguments by name.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

if TYPE_CHECKING:
    from fuseproof.verifying.tracer import Tracer

Named = dict[str, Any]
Rule = Callable[["Tracer", Tensor, Named], None]
aten = torch.ops.aten


def _first(named: Named) -> Tensor:
    return next(iter(named.values()))


def _copy_keeping_gaps(tracer: "Tracer", result: Tensor, base: Tensor) -> None:
    """PyTorch's scatters copy the whole storage, so that `as_strided` of the result can see beyond the view."""
    if tracer.memory.view_of(result)[1:] == tracer.memory.view_of(base)[1:]:
        size = min(each.untyped_storage().nbytes() for each in (result, base)) // base.element_size()
        result, base = (each.as_strided((size,), (1,), 0) for each in (result, base))
    tracer.copy(result, base)


def _scatter(view: Any) -> Rule:
    def rule(tracer: "Tracer", result: Tensor, named: Named) -> None:
        base, source, *_ = named.values()
        _copy_keeping_gaps(tracer, result, base)
        tracer.copy(view(result, **dict(list(named.items())[2:])), source)

    return rule


def _fill(value_of: Callable[[Named], object]) -> Rule:
    def rule(tracer: "Tracer", result: Tensor, named: Named) -> None:
        value = value_of(named)
        if isinstance(value, Tensor):
            tracer.copy(result, value)
        else:
            tracer.fill(result, value)

    return rule


def _with_variants(name: str) -> tuple[str, ...]:
    return name, f"{name}_like", f"new_{name}"


def _lift(tracer: "Tracer", result: Tensor, named: Named) -> None:
    """Inductor turns a constant tensor of one element into a `full`."""
    if named["self"].numel() == 1 and tracer.memory.is_constant(named["self"]):
        tracer.fill(result, named["self"].item())
    else:
        tracer.copy(result, named["self"])


COPIES = ("clone", "_to_copy", "convert_element_type", "device_put")
RULES: dict[str, Rule] = {
    **dict.fromkeys((*COPIES, "inductor_force_stride_order"), lambda tracer, x, named: tracer.copy(x, _first(named))),
    **dict.fromkeys(
        (*_with_variants("empty"), "empty_strided", "new_empty_strided", "empty_permuted"), lambda *_: None
    ),
    **dict.fromkeys((*_with_variants("zeros"), "zero", "_efficientzerotensor"), _fill(lambda _: 0)),
    **dict.fromkeys(_with_variants("ones"), _fill(lambda _: 1)),
    **dict.fromkeys(_with_variants("full"), _fill(lambda named: named["fill_value"])),
    **dict.fromkeys(("lift_fresh", "lift_fresh_copy"), _lift),
    "fill": _fill(lambda named: named["value"]),
    "scalar_tensor": _fill(lambda named: named["s"]),
    "copy": _fill(lambda named: named["src"]),
    "slice_scatter": _scatter(aten.slice),
    "select_scatter": _scatter(aten.select),
    "diagonal_scatter": _scatter(aten.diagonal),
    "as_strided_scatter": _scatter(aten.as_strided),
}

# With this as its second operand, an operator returns its first, and Inductor removes it.
NEUTRALS = {"add": 0, "sub": 0, "mul": 1, "div": 1}


def is_no_op(name: str, result: Tensor, named: Named) -> bool:
    other = named.get("other")
    is_neutral = name in NEUTRALS and type(other) in (int, float) and other == NEUTRALS[name]
    return is_neutral and named["self"].dtype == result.dtype and not named.get("rounding_mode")
