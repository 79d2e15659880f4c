"""The statements that make, move or index elements."""

import math
from typing import Any

from fuseproof.emit.literals import Scalar
from fuseproof.functional.arrays import FLOATS, Array, Arrays, held_as, with_size
from fuseproof.functional.rows import listed, with_an_axis
from fuseproof.program import Type


def flattened(data: Any) -> list[Scalar]:
    return [number for item in data for number in flattened(item)] if isinstance(data, list) else [data]


def counted(to: Arrays, args: dict[str, Any], result: Type) -> Array:
    start = args["start"] if args["start"] is not None and args["end"] is not None else 0
    if result.dtype in FLOATS:
        numbers = [held_as(start + args["step"] * float(i), result.dtype) for i in range(result.shape[0])]
        return to.constant(numbers, result.dtype, result.shape)
    x = to.iota(result.shape[0])
    x = to.apply("mul", x, to.number(args["step"], "i64")) if args["step"] != 1 else x
    return to.cast(to.apply("add", x, to.number(start, "i64")) if start else x, result.dtype)


def lower_creation(to: Arrays, op: str, args: dict[str, Any], result: Type) -> Array:
    if op == "tensor":
        return to.constant([held_as(n, result.dtype) for n in flattened(args["data"])], result.dtype, result.shape)
    if op == "arange":
        return counted(to, args, result)
    return to.full(args.get("fill_value", op == "ones"), result.dtype, result.shape)


def part_of(args: dict[str, Any], x: Array) -> tuple[int, range]:
    axis = args["dim"] % x.rank
    if "index" in args:
        return axis, range(x.shape[axis])[args["index"] :][:1]
    return axis, range(x.shape[axis])[args["start"] : args["end"] : args["step"]]


def strided(to: Arrays, x: Array, args: dict[str, Any]) -> Array:
    index = to.number(args["storage_offset"], "i64")
    for axis, (size, stride) in enumerate(zip(args["size"], args["stride"], strict=True)):
        steps = to.constant([i * stride for i in range(size)], "i64", [size] + [1] * (len(args["size"]) - 1 - axis))
        index = to.apply("add", index, steps)
    return to.take(to.reshape(x, [x.size]), 0, index)


def rolled(to: Arrays, x: Array, shifts: list[int], dims: list[int]) -> Array:
    if not dims or not x.shape:
        return to.reshape(rolled(to, to.reshape(x, [x.size]), shifts[:1], [0]), x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        axis, size = dim % x.rank, x.shape[dim]
        if size and (cut := -shift % size):
            x = to.concatenate([to.slice(x, axis, range(cut, size)), to.slice(x, axis, range(cut))], axis)
    return x


def padded(to: Arrays, x: Array, pad: list[int], value: Scalar) -> Array:
    amounts = [(0, 0)] * (x.rank - len(pad) // 2) + list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    if not any(pad):
        return x
    if any(size + min(low, 0) + min(high, 0) <= 0 for size, (low, high) in zip(x.shape, amounts, strict=True)):
        return to.full(value, x.dtype, [size + sum(ends) for size, ends in zip(x.shape, amounts, strict=True)])
    return to.pad(x, amounts, to.number(value, x.dtype))


def lower_move(to: Arrays, op: str, args: dict[str, Any], result: Type) -> Array:
    if op == "cat":
        parts = [to.cast(part, result.dtype) for part in args["tensors"] if part.shape != [0] or result.shape == [0]]
        return to.concatenate(parts, args["dim"] % len(result.shape))
    x: Array = args["self"]
    match op:
        case "view_copy":
            return to.bitcast(x, result.dtype, result.shape) if args["dtype"] else to.reshape(x, result.shape)
        case "permute_copy":
            return to.permute(x, args["dims"])
        case "expand_copy":
            return to.broadcast(x, result.shape)
        case "slice_copy":
            return to.slice(x, *part_of(args, x))
        case "as_strided_copy":
            return strided(to, x, args)
        case "flip":
            return to.flip(x, [dim % x.rank for dim in listed(args["dims"])]) if x.shape and args["dims"] != [] else x
        case "roll":
            return rolled(to, x, listed(args["shifts"]), listed(args["dims"]))
        case "repeat":
            counts = listed(args["repeats"])
            return to.tile(to.reshape(x, [1] * (len(counts) - x.rank) + x.shape), counts) if counts else x
        case "constant_pad_nd":
            return padded(to, x, listed(args["pad"]), args["value"])
    axis, part = part_of(args, x)
    values = to.reshape(to.cast(args["src"], x.dtype), with_size(x.shape, axis, len(part)))
    return to.replace(x, axis, part, values) if values.size else x


def scattered(to: Arrays, op: str, args: dict[str, Any], x: Array, adds: bool) -> Array:
    if op == "index_put":
        values = to.cast(args["values"], x.dtype)
        while values.shape[:1] == [1]:
            values = to.reshape(values, values.shape[1:])
        return to.put(x, args["indices"], values, adds)
    axis, index = args["dim"] % x.rank, with_an_axis(to, args["index"])
    if op in ("index_add", "index_copy"):
        values = to.reshape(to.cast(args["source"], x.dtype), with_size(x.shape, axis, index.size))
        if args.get("alpha", 1) != 1:
            values = to.apply("mul", values, to.number(held_as(args["alpha"], args["self"].dtype), x.dtype))
        return to.put(x, [*[None] * axis, index], values, adds)
    if not isinstance(args["src"], Array):
        return to.put_along(x, axis, index, to.full(args["src"], x.dtype, index.shape), adds)
    values = with_an_axis(to, to.cast(args["src"], x.dtype))
    for each, size in enumerate(index.shape):
        values = to.slice(values, each, range(size))
    return to.put_along(x, axis, index, values, adds)


def lower_indexed(to: Arrays, op: str, args: dict[str, Any], result: Type) -> Array:
    x: Array = args["self"]
    if math.prod(result.shape) == 0:
        return to.full(0, result.dtype, result.shape)
    if any(index.size == 0 for index in args.get("indices", [args.get("index")]) if index):
        return x
    x = with_an_axis(to, x)
    if op in ("index_select", "gather"):
        take = to.take if op == "index_select" else to.take_along
        return to.reshape(take(x, args["dim"] % x.rank, with_an_axis(to, args["index"])), result.shape)
    adds = op.endswith("_add") or args.get("accumulate", False)
    return to.reshape(to.cast(scattered(to, op, args, to.widened(x) if adds else x, adds), result.dtype), result.shape)
