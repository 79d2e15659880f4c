"""Operations on arrays, as nodes in ONNX's textual syntax."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from fuseproof.emit.literals import Scalar, shortest_text
from fuseproof.emit.names import Names
from fuseproof.functional.arrays import COMPARISONS, FLOATS, Array, Arrays, Shape, joint_shape, with_size

# Each has its name in the text, and its number in TensorProto.
DTYPES = {
    "bool": ("bool", 9),
    "u8": ("uint8", 2),
    "i8": ("int8", 3),
    "i32": ("int32", 6),
    "i64": ("int64", 7),
    "f16": ("float16", 10),
    "bf16": ("bfloat16", 16),
    "f32": ("float", 1),
    "f64": ("double", 11),
}
# Any other operator has its own name in camel case.
RENAMED = {
    **dict(
        zip(("eq", "lt", "le", "gt", "ge"), ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"), strict=True)
    ),
    **{f"logical_{name}": name.title() for name in ("and", "or", "xor", "not")},
    **{
        "maximum": "Max",
        "minimum": "Min",
        "clamp": "Clip",
        "isnan": "IsNaN",
        "isinf": "IsInf",
        "log_softmax": "LogSoftmax",
    },
    **{"sum": "ReduceSum", "prod": "ReduceProd", "mean": "ReduceMean", "amax": "ReduceMax", "amin": "ReduceMin"},
    **{"argmax": "ArgMax", "argmin": "ArgMin"},
}


@dataclass
class Node:
    results: list[Array]
    call: str
    operands: list[Array]

    def __str__(self) -> str:
        return f"{', '.join(x.text for x in self.results)} = {self.call}({', '.join(x.text for x in self.operands)})"


def type_text(dtype: str, shape: Sequence[object]) -> str:
    return DTYPES[dtype][0] + (f"[{', '.join(map(str, shape))}]" if shape else "")


def element_text(number: Scalar, dtype: str) -> str:
    """The syntax takes a float of 16 bits as the integer with its bits."""
    if dtype == "f16":
        return str(struct.unpack("<H", struct.pack("<e", number))[0])
    if dtype == "bf16":
        return str(struct.unpack("<I", struct.pack("<f", number))[0] >> 16)
    if dtype not in FLOATS:
        return str(int(number))
    return shortest_text(number, dtype) if math.isfinite(number) else str(number)


def attribute_text(value: object) -> str:
    return str(int(value)) if isinstance(value, bool) else str(value)


class OnnxNotation(Arrays):
    nodes: list[Node]
    names: Names
    _temporaries = 0

    def fresh(self, dtype: str, shape: Shape) -> Array:
        self._temporaries += 1
        return Array(self.names.of(self._temporaries, f"t{self._temporaries}_"), dtype, shape)

    def add(self, results: list[Array], op: str, *operands: Array, **attributes: object) -> list[Array]:
        listed = ", ".join(f"{name} = {attribute_text(value)}" for name, value in attributes.items())
        self.nodes.append(Node(results, f"{op} <{listed}> " if attributes else op, list(operands)))
        return results

    def node(self, op: str, shape: Shape, *operands: Array, dtype: str = "", **attributes: object) -> Array:
        """The result has the dtype of the first operand, unless another is given."""
        return self.add([self.fresh(dtype or operands[0].dtype, shape)], op, *operands, **attributes)[0]

    def integers(self, numbers: Sequence[int]) -> Array:
        return self.constant(numbers, "i64", [len(numbers)])

    def constant(self, numbers: Sequence[Scalar], dtype: str, shape: Shape) -> Array:
        elements = ", ".join(element_text(number, dtype) for number in numbers)
        return self.node("Constant", shape, dtype=dtype, value=f"{type_text(dtype, shape)} {{{elements}}}")

    def iota(self, count: int) -> Array:
        return self.node("Range", [count], *(self.number(end, "i64") for end in (0, count, 1)))

    def _cast(self, x: Array, dtype: str) -> Array:
        return self.node("Cast", x.shape, x, dtype=dtype, to=DTYPES[dtype][1])

    def _reshape(self, x: Array, shape: Shape) -> Array:
        if self.choice("squeeze") and [size for size in x.shape if size != 1] == [size for size in shape if size != 1]:
            for op, end in (("Squeeze", x.shape), ("Unsqueeze", shape)):
                if units := [axis for axis, size in enumerate(end) if size == 1]:
                    after = shape if op == "Unsqueeze" else [size for size in end if size != 1]
                    x = self.node(op, after, x, self.integers(units))
            return x
        attributes = {"allowzero": "1"} if 0 in shape else {}
        return self.node("Reshape", shape, x, self.integers(shape), **attributes)

    def _broadcast(self, x: Array, shape: Shape) -> Array:
        return self.node("Expand", shape, x, self.integers(shape))

    def _permute(self, x: Array, order: list[int]) -> Array:
        return self.node("Transpose", [x.shape[axis] for axis in order], x, perm=order)

    def _slice(self, x: Array, axis: int, part: range) -> Array:
        ends = [part.start, part.stop, axis, *[part.step] * (part.step != 1)]
        return self.node("Slice", with_size(x.shape, axis, len(part)), x, *(self.integers([end]) for end in ends))

    def _is_one_too_high(self, rest: Array, divisor: Array) -> Array:
        """Whether the quotient that left this truncated remainder lies above the floored one."""
        zero = self.number(0, rest.dtype)
        signs_differ = self.apply("logical_xor", self.apply("lt", rest, zero), self.apply("lt", divisor, zero))
        return self.apply("logical_and", self.apply("ne", rest, zero), signs_differ)

    def _composed(self, op: str, x: Array, y: Array) -> Array | None:
        """These have no operator in ONNX, or one that compilers are to find in its parts."""
        apply, is_float = self.apply, x.dtype in FLOATS
        match op:
            case "ne":
                return apply("logical_not", apply("eq", x, y))
            case "square":
                return apply("mul", x, x)
            case "neg" if x.dtype == "u8":
                return apply("sub", self.number(0, x.dtype), x)
            case "relu" if x.dtype in ("u8", "i64"):
                return apply("maximum", x, self.number(0, x.dtype))
            case "rsqrt":
                return apply("reciprocal", apply("sqrt", x))
            case "over_root":
                return apply("div", x, apply("sqrt", y))
            case "trunc":
                return apply("where", apply("lt", x, self.number(0, x.dtype)), apply("ceil", x), apply("floor", x))
            case "floor_divide" if is_float:
                rest = apply("fmod", x, y)
                whole = apply("round", apply("div", apply("sub", x, rest), y))
                floored = apply("sub", whole, self.cast(self._is_one_too_high(rest, y), x.dtype))
                return apply("where", apply("eq", y, self.number(0, x.dtype)), apply("div", x, y), floored)
            case "floor_divide":
                whole = apply("div", x, y)
                rest = apply("sub", x, apply("mul", whole, y))
                return apply("sub", whole, self.cast(self._is_one_too_high(rest, y), x.dtype))
            case "remainder" if is_float:
                rest = apply("fmod", x, y)
                return apply("where", self._is_one_too_high(rest, y), apply("add", rest, y), rest)
            case "gelu" if self.choice("gelu"):
                gate = apply("erf", apply("div", x, self.number(math.sqrt(2), x.dtype)))
                return apply(
                    "mul", apply("mul", x, apply("add", gate, self.number(1, x.dtype))), self.number(0.5, x.dtype)
                )
        return None

    def apply(self, op: str, *operands: Array) -> Array:
        if composed := self._composed(op, operands[0], operands[-1]):
            return composed
        shape = joint_shape(*(x.shape for x in operands))
        if op in ("remainder", "fmod"):
            return self.node("Mod", shape, *operands, fmod=op == "fmod")
        if op == "gelu_by_tanh":
            return self.node("Gelu", shape, *operands, approximate='"tanh"')
        dtype = "bool" if op in (*COMPARISONS, "isnan", "isinf") else operands[-1].dtype
        return self.node(RENAMED.get(op) or op.title().replace("_", ""), shape, *operands, dtype=dtype)

    def _at_least_32_bits(self, x: Array) -> Array:
        """ONNX has no sums and products of narrower integers."""
        return self.cast(x, "i32") if x.dtype in ("u8", "i8") else x

    def reduce(self, op: str, x: Array, axes: list[int], keepdim: bool) -> Array:
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keepdim or axis not in axes]
        if op.startswith("arg"):
            return self.node(RENAMED[op], shape, x, dtype="i64", axis=axes[0], keepdims=keepdim)
        wide = self._at_least_32_bits(x) if op in ("sum", "prod") else x
        return self.cast(self.node(RENAMED[op], shape, wide, self.integers(axes), keepdims=keepdim), x.dtype)

    def along(self, op: str, x: Array, axis: int) -> Array:
        if op == "cumsum":
            return self.cast(self.node("CumSum", x.shape, self._at_least_32_bits(x), self.number(axis, "i64")), x.dtype)
        return self.node(RENAMED.get(op, "Softmax"), x.shape, x, axis=axis)

    def sort(self, x: Array, axis: int, descending: bool, count: int) -> list[Array]:
        results = [self.fresh(dtype, with_size(x.shape, axis, count)) for dtype in (x.dtype, "i64")]
        return self.add(results, "TopK", x, self.integers([count]), axis=axis, largest=descending)

    def matmul(self, a: Array, b: Array, shape: Shape) -> Array:
        return self.node("MatMul", shape, self._at_least_32_bits(a), self._at_least_32_bits(b))

    def concatenate(self, parts: list[Array], axis: int) -> Array:
        shape = with_size(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
        return self.node("Concat", shape, *parts, axis=axis)

    def flip(self, x: Array, axes: list[int]) -> Array:
        starts, ends = [-1] * len(axes), [-(2**63)] * len(axes)
        return self.node("Slice", x.shape, x, *map(self.integers, (starts, ends, axes, starts))) if x.size else x

    def tile(self, x: Array, counts: list[int]) -> Array:
        return self.node(
            "Tile", [size * count for size, count in zip(x.shape, counts, strict=True)], x, self.integers(counts)
        )

    def pad(self, x: Array, amounts: list[tuple[int, int]], value: Array) -> Array:
        shape = [size + sum(ends) for size, ends in zip(x.shape, amounts, strict=True)]
        return self.node("Pad", shape, x, self.integers([ends[side] for side in (0, 1) for ends in amounts]), value)

    def replace(self, x: Array, axis: int, part: range, values: Array) -> Array:
        if part.step > 1 or self.choice("update"):
            return self.put(x, [*[None] * axis, self.integers(part)], values, False)
        before, after = range(part.start), range(part.stop, x.shape[axis])
        parts = [*(self.slice(x, axis, kept) for kept in [before] if kept), values]
        return self.concatenate([*parts, *(self.slice(x, axis, kept) for kept in [after] if kept)], axis)

    def take(self, x: Array, axis: int, index: Array) -> Array:
        return self.node("Gather", [*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]], x, index, axis=axis)

    def take_along(self, x: Array, axis: int, index: Array) -> Array:
        return self.node("GatherElements", index.shape, x, index, axis=axis)

    def put(self, x: Array, indices: list[Array | None], values: Array, adds: bool) -> Array:
        """ScatterND indexes the leading axes, so the indexed ones move there and back."""
        given = {axis: index for axis, index in enumerate(indices) if index}
        rest = [axis for axis in range(x.rank) if axis not in given]
        joint, sizes = joint_shape(*(index.shape for index in given.values())), [x.shape[axis] for axis in rest]
        # NumPy leaves the axes of neighbouring indices where they stood.
        first = min(given) if max(given) - min(given) < len(given) else 0
        values = self.broadcast(values, [*sizes[:first], *joint, *sizes[first:]])
        places = list(range(values.rank))
        values = self.permute(
            values, places[first : first + len(joint)] + places[:first] + places[first + len(joint) :]
        )
        columns = [
            self.reshape(self.broadcast(self.cast(index, "i64"), joint), [*joint, 1]) for index in given.values()
        ]
        points = self.concatenate(columns, len(joint)) if columns[1:] else columns[0]
        order = [*given, *rest]
        moved = self.permute(x, order)
        updated = self.node("ScatterND", moved.shape, moved, points, values, **({"reduction": '"add"'} if adds else {}))
        return self.permute(updated, [order.index(axis) for axis in range(x.rank)])

    def put_along(self, x: Array, axis: int, index: Array, values: Array, adds: bool) -> Array:
        reduction = '"add"' if adds else '"none"'
        return self.node("ScatterElements", x.shape, x, index, values, axis=axis, reduction=reduction)
