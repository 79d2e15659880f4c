"""The statements that work along axes: reductions, scans, sorts and norms."""

import math
from typing import Any

from fuseproof.functional.arrays import FLOATS, Array, Arrays
from fuseproof.program import Type


def listed(numbers: int | list[int] | None) -> list[int]:
    return [numbers] if isinstance(numbers, int) else numbers or []


def with_an_axis(to: Arrays, x: Array) -> Array:
    """PyTorch lets a tensor with no axis be treated as if it had one."""
    return to.reshape(x, x.shape or [1])


def squared(to: Arrays, x: Array) -> Array:
    """Compilers look for either form when they fuse a norm."""
    return to.apply("pow", x, to.number(2, x.dtype)) if to.choice("square") else to.apply("square", x)


def centred(to: Arrays, x: Array, axes: list[int]) -> Array:
    return to.apply("sub", x, to.reduce("mean", x, axes, True))


def reduced(to: Arrays, op: str, args: dict[str, Any], x: Array, axes: list[int]) -> Array:
    keepdim = args["keepdim"]
    if op in ("any", "all"):
        return to.reduce("amax" if op == "any" else "amin", x, axes, keepdim)
    if op in ("argmax", "argmin") and args["dim"] is None:
        return to.reduce(op, to.reshape(x, [x.size]), [0], False)
    if op != "var":
        return to.reduce(op, x, axes, keepdim)
    correction = args["unbiased"] if args["correction"] is None else args["correction"]
    count = max(math.prod(x.shape[axis] for axis in axes) - correction, 0)
    total = to.reduce("sum", squared(to, centred(to, x, axes)), axes, keepdim)
    return to.apply("div", total, to.number(count, x.dtype))


def lower_reduction(to: Arrays, op: str, args: dict[str, Any], result: Type) -> Array:
    x = with_an_axis(to, args["self"])
    if x.size == 0 and op not in ("sum", "prod"):
        return to.full(math.nan if result.dtype in FLOATS else op == "all", result.dtype, result.shape)
    tests_truth = op in ("any", "all")
    x = to.cast(x, "bool" if tests_truth else x.dtype if op.startswith("arg") else result.dtype)
    if tests_truth and args["dim"] == []:
        return to.reshape(to.cast(x, result.dtype), result.shape)
    axes = sorted({dim % x.rank for dim in listed(args["dim"])}) or list(range(x.rank))
    return to.reshape(to.cast(reduced(to, op, args, to.widened(x), axes), result.dtype), result.shape)


def lower_row_map(to: Arrays, op: str, args: dict[str, Any], result: Type) -> Array:
    x = to.widened(to.cast(with_an_axis(to, args["self"]), result.dtype))
    return to.reshape(to.cast(to.along(op, x, args["dim"] % x.rank), result.dtype), result.shape)


def lower_sort(to: Arrays, op: str, args: dict[str, Any], results: list[Type]) -> list[Array]:
    x = to.widened(with_an_axis(to, args["self"]))
    axis = args["dim"] % x.rank
    found = to.sort(x, axis, args["descending" if op == "sort" else "largest"], args.get("k", x.shape[axis]))
    return [to.reshape(to.cast(part, type_.dtype), type_.shape) for part, type_ in zip(found, results, strict=True)]


def epsilon_of(args: dict[str, Any], dtype: str) -> float:
    return float(args["eps"]) if args["eps"] is not None else 2.0 ** (-52 if dtype == "f64" else -23)


def lower_norm(to: Arrays, op: str, args: dict[str, Any], result: Type) -> Array:
    x = to.widened(args["input"])
    axes = list(range(x.rank))[-len(listed(args["normalized_shape"])) :]
    if op == "layer_norm":
        x = centred(to, x, axes)
    spread = to.apply(
        "add", to.reduce("mean", squared(to, x), axes, True), to.number(epsilon_of(args, x.dtype), x.dtype)
    )
    x = to.apply("over_root", x, spread)
    for name, step in (("weight", "mul"), ("bias", "add")):
        if args.get(name):
            x = to.apply(step, x, to.cast(args[name], x.dtype))
    return to.cast(x, result.dtype)
