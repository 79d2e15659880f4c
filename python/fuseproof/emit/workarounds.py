"""Statements with the same meaning, for those that meet a bug of eager PyTorch.

Each bug has a case in corpus/torch. Without this it would be reported again by every case that meets it.
"""

from collections.abc import Callable
from dataclasses import replace

from fuseproof.emit.literals import Source, device_text
from fuseproof.program import DTYPE_BYTES, DType, Statement, Type, Value

Text = Callable[[object], str]


def may_overlap_itself(type_: Type) -> bool:
    """Other than by a stride of 0, which PyTorch notices."""
    reach = 0
    for stride, size in sorted(
        (stride, size) for size, stride in zip(type_.shape, type_.strides, strict=True) if size > 1
    ):
        if stride <= reach:
            return stride > 0
        reach += stride * (size - 1)
    return False


def changed(statement: Statement, **args: object) -> Statement:
    return replace(statement, args=statement.args | args)


def result_dtype(statement: Statement) -> str:
    """It is empty in a statement that no call reaches."""
    results = [*statement.results, *statement.destinations()]
    return results[0].types[0].dtype if results and results[0].types else ""


def with_explicit_causal_mask(attention: Statement, text: Text, device: str) -> Statement:
    """Eager PyTorch scales the scores after it has masked them, which goes wrong unless the scale is positive."""
    args, scale = attention.args, attention.args["scale"]
    if args["is_causal"] is not True or scale is None or (isinstance(scale, int | float) and scale > 0):
        return attention
    sizes = ", ".join(f"{text(args[key])}.size(-2)" for key in ("query", "key"))
    mask = Source(f"torch.ones({sizes}, dtype=torch.bool{device_text(device)}).tril()")
    return replace(changed(attention, attn_mask=mask), defaults=attention.defaults - {"attn_mask"} | {"is_causal"})


def with_wide_index(indexed: Statement, text: Text) -> Statement:
    index = indexed.args["index"]
    is_expanded = any(type_.dtype == "i32" and (0 in type_.strides or 1 in type_.shape) for type_ in index.types)
    return changed(indexed, index=Source(f"{text(index)}.long()")) if is_expanded else indexed


def without_idle_step(view: Statement) -> Statement:
    """A step multiplies the stride of an axis of size 1 too, so a chain of such slices overflows it."""
    x, dim = view.args["self"], view.args["dim"]
    if not isinstance(dim, int) or any(type_.shape[dim] > 1 for type_ in x.types):
        return view
    return replace(changed(view, step=1), defaults=view.defaults | {"step"})


def without_overflowing_quotient(division: Statement, text: Text) -> Statement:
    """The processor traps on the least integer over -1. That quotient wraps round to the dividend, as if over 1."""
    a, b = division.args["self"], division.args["other"]
    dtype = result_dtype(division)
    if division.args["rounding_mode"] != "trunc" or not isinstance(a, Value):
        return division
    if dtype not in ("i32", "i64") or a.types[0].dtype != dtype or (isinstance(b, int) and b != -1):
        return division
    traps = f"({text(a)} == {-(2 ** (8 * DTYPE_BYTES[dtype] - 1))}) & ({text(b)} == -1)"
    return changed(division, other=Source(f"torch.where({traps}, 1, {text(b)}).to({text(DType(dtype))})"))


def as_a_copy(logical: Statement, text: Text) -> Statement:
    """Autograd does not see a logical operator that writes in place, and so lets the gradient through."""
    result = Source(f"torch.{logical.op.removesuffix('_')}({', '.join(map(text, logical.args.values()))})")
    return replace(logical, op="copy_", args={"self": logical.args["self"], "src": result})


def worked_round(statement: Statement, text: Text, device: str) -> Statement:
    x = statement.args.get("self")
    is_float = "f" in result_dtype(statement)
    match statement.op.removesuffix("_"):
        case "scaled_dot_product_attention":
            return with_explicit_causal_mask(statement, text, device)
        case "gather" | "scatter" | "scatter_add":
            return with_wide_index(statement, text)
        case "slice":
            return without_idle_step(statement)
        case "div":
            return without_overflowing_quotient(statement, text)
        case "logical_and" | "logical_or" | "logical_xor" | "logical_not" if statement.is_in_place and is_float:
            return as_a_copy(statement, text)
        # PyTorch negates alpha while it is an integer.
        case "sub" | "rsub" if statement.args["alpha"] == -(2**63) and is_float:
            return changed(statement, alpha=-(2.0**63))
        case "slice_scatter" | "select_scatter" if isinstance(x, Value) and any(map(may_overlap_itself, x.types)):
            return changed(statement, self=Source(f"{text(x)}.contiguous()"))
    return statement
