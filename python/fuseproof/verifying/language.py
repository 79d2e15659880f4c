"""Writes a call of an ATen operator as one statement of our language, whose meaning the checker knows."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fuseproof.operator_table import OPERATORS
from fuseproof.program import TORCH_DTYPES

Named = dict[str, Any]
# These say where and how a result lies, and nothing of its elements.
PLACING = ("device", "layout", "pin_memory", "memory_format", "requires_grad", "non_blocking")
# These make a copy of their first operand, and write that.
SCATTERS = ("index_put", "scatter", "scatter_add", "index_add", "index_copy")
OTHER_NAMES = {
    "_unsafe_index": "index",
    "_unsafe_index_put": "index_put",
    "_unsafe_index_put_": "index_put_",
    "lift_fresh_copy": "clone",
    "rev": "flip",
    "clamp_min": "clamp",
    "clamp_max": "clamp",
    "view": "reshape",
    "_unsafe_view": "reshape",
}


OUR_NAMES = {getattr(torch, theirs): ours for ours, theirs in TORCH_DTYPES.items()}


def our_name(dtype: torch.dtype | None) -> str:
    """It is empty for a dtype that the language lacks."""
    return OUR_NAMES.get(dtype, "")


@dataclass
class Statement:
    name: str
    named: Named
    # The result has the elements that the statement picks from its first operand, in their order. The language cannot
    # read by several indices, so such a read is stated as what an `index_put` would overwrite.
    is_picked: bool = False

    @property
    def operands(self) -> list[Tensor]:
        parts = [part for value in self.named.values() for part in (value if isinstance(value, list) else [value])]
        return [part for part in parts if isinstance(part, Tensor)]

    def text(self) -> str:
        """Returns a graph that has just this statement, or nothing if the language cannot say it."""
        info = OPERATORS.get(self.name.removesuffix("_"))
        given = {name: value for name, value in self.named.items() if value is not None}
        if info is None or not given.keys() <= info.params.keys():
            return ""
        names = [f"%{number}" for number in range(len(self.operands))]
        unused = iter(names)

        def spelled(value: object) -> str:
            if isinstance(value, list):
                return f"[{', '.join(map(spelled, value))}]"
            if isinstance(value, float) and not math.isfinite(value):
                return str(value)
            if isinstance(value, torch.dtype):
                return our_name(value)
            return next(unused) if isinstance(value, Tensor) else repr(value).lower().replace("'", '"')

        arguments = ", ".join(f"{name}={spelled(value)}" for name, value in given.items())
        return f"graph({', '.join(names)}) {{ %result = {self.name}({arguments}) return %result }}"


def _named_arguments(operator: Any, args: tuple[Any, ...], kwargs: Named) -> Named:
    parameters = operator._schema.arguments
    named = dict(zip((each.name for each in parameters), args, strict=False)) | kwargs
    first = parameters[0].name if parameters and "self" not in named else None
    return {
        "self" if name == first and isinstance(value, Tensor) else name: list(value)
        if isinstance(value, list | tuple)
        else value
        for name, value in named.items()
        if name not in PLACING
    }


def _of_several_results(name: str, named: Named) -> list[Statement]:
    along = {key: named.get(key) for key in ("self", "dim", "keepdim")}
    if name == "var_mean":
        return [Statement("var", named), Statement("mean", along)]
    if name in ("max", "min") and "dim" in named:
        return [Statement(f"a{name}", along), Statement(f"arg{name}", along)]
    return []


def _of_one_result(name: str, named: Named, result: Tensor) -> Statement:
    if name in ("convert_element_type", "_to_copy", "copy"):
        source = named["src"].expand(result.shape) if name == "copy" else named["self"]
        return Statement("to", {"self": source, "dtype": result.dtype, "copy": True})
    if name == "iota":
        end = named["start"] + named["length"] * named["step"]
        return Statement("arange", {"start": named["start"], "end": end, "step": named["step"], "dtype": result.dtype})
    if name in ("scalar_tensor", "full"):
        value = named["s" if name == "scalar_tensor" else "fill_value"]
        return Statement("full", {"size": list(result.shape), "fill_value": value, "dtype": result.dtype})
    if name == "embedding" and (named["indices"].is_contiguous() or named["indices"].dim() == 1):
        return Statement("index_select", {"self": named["self"], "dim": 0, "index": named["indices"].view(-1)}, True)
    if name == "index":
        return Statement("index_put", named | {"values": named["self"].as_strided([], [])}, True)
    if name == "isnan":
        return Statement("ne", {"self": named["self"], "other": named["self"]})
    if name == "reshape":
        return Statement(name, {"self": named["self"], "shape": list(result.shape)})
    if name == "scatter" and "value" in named:
        return Statement(name, {"src" if key == "value" else key: value for key, value in named.items()})
    return Statement(f"a{name}" if name in ("max", "min") and len(named) == 1 else name, named)


def _one_at_a_time(name: str, named: Named, count: int) -> list[Statement]:
    """A foreach operator calls its number a scalar, where the plain one has it as its second operand."""
    parameters = list(OPERATORS[name].params) if name in OPERATORS else []
    second = parameters[1] if len(parameters) > 1 else ""
    renamed = {second if key in ("scalar", "scalars") else key: value for key, value in named.items()}
    return [
        Statement(name, {key: x[i] if isinstance(x, list) else x for key, x in renamed.items()}) for i in range(count)
    ]


def operator_name(node: torch.fx.Node) -> str:
    target = node.target
    if node.op in ("placeholder", "get_attr", "output"):
        return "a result" if node.op == "output" else "an argument or a constant"
    return str(target._opname if isinstance(target, torch._ops.OpOverload) else getattr(target, "__name__", target))


def statements_of(target: object, args: tuple[Any, ...], kwargs: Named, results: list[Tensor]) -> list[Statement]:
    """Returns a statement for each result, or none at all."""
    if not isinstance(target, torch._ops.OpOverload) or target.namespace not in ("aten", "prims"):
        return []
    name = OTHER_NAMES.get(target._opname, target._opname)
    # The other primitives share their names with ATen's operators, but not always their meanings.
    if target.namespace == "prims" and name not in ("convert_element_type", "iota", "flip"):
        return []
    named = _named_arguments(target, args, kwargs)
    if name.startswith("_foreach_"):
        return [] if name.endswith("_") else _one_at_a_time(name.removeprefix("_foreach_"), named, len(results))
    return [_of_one_result(name, named, results[0])] if len(results) == 1 else _of_several_results(name, named)
