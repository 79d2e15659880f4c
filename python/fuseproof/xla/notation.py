"""Operations on arrays, as JAX expressions."""

from collections.abc import Sequence

from fuseproof.emit.literals import Scalar, nested_text, shortest_text
from fuseproof.functional.arrays import COMPARISONS, FLOATS, HALVES, Array, Arrays, Shape, joint_shape, with_size
from fuseproof.functional.script import NUMPY_DTYPES
from fuseproof.program import DTYPE_BYTES

INFIX = {"add": "+", "sub": "-", "mul": "*", "floor_divide": "//", "remainder": "%"} | dict(
    zip(COMPARISONS, ("==", "!=", "<", "<=", ">", ">="), strict=True)
)
# Any other operator is the function of that name in `jnp`.
FORMS = {op: f"({{}} {symbol} {{}})" for op, symbol in INFIX.items()} | {
    "neg": "(-{})",
    "rsqrt": "lax.rsqrt({})",
    "erf": "lax.erf({})",
    "sigmoid": "lax.logistic({})",
    "relu": "jnp.maximum({}, 0)",
    "gelu": "jax.nn.gelu({}, approximate=False)",
    "gelu_by_tanh": "jax.nn.gelu({})",
    "clamp": "jnp.minimum(jnp.maximum({}, {}), {})",
    "over_root": "({} * lax.rsqrt({}))",
}


def dtype_text(dtype: str) -> str:
    return f"jnp.{NUMPY_DTYPES[dtype]}"


def subscript(axis: int, part: range) -> str:
    return ":, " * axis + f"{part.start}:{part.stop}" + f":{part.step}" * (part.step != 1)


def reduced_shape(shape: Shape, axes: list[int], keepdim: bool) -> Shape:
    return [1 if axis in axes else size for axis, size in enumerate(shape) if keepdim or axis not in axes]


class JaxNotation(Arrays):
    def constant(self, numbers: Sequence[Scalar], dtype: str, shape: Shape) -> Array:
        if not numbers:
            return Array(f"jnp.zeros({shape}, {dtype_text(dtype)})", dtype, shape)
        items = nested_text([shortest_text(number, dtype) for number in numbers], shape)
        return Array(
            f"jnp.array({items}, {dtype_text(dtype)})" if shape else f"{dtype_text(dtype)}({items})", dtype, shape
        )

    def iota(self, count: int) -> Array:
        return Array(f"jnp.arange({count})", "i64", [count])

    def _cast(self, x: Array, dtype: str) -> Array:
        return Array(f"{x.text}.astype({dtype_text(dtype)})", dtype, x.shape)

    def bitcast(self, x: Array, dtype: str, shape: Shape) -> Array:
        if "bool" in (x.dtype, dtype):
            return self.cast(
                self.bitcast(self.cast(x, "u8") if x.dtype == "bool" else x, dtype.replace("bool", "u8"), shape), dtype
            )
        ratio = DTYPE_BYTES[dtype] // DTYPE_BYTES[x.dtype]
        x = self.reshape(x, [*shape, ratio]) if ratio > 1 else x
        text = f"lax.bitcast_convert_type({x.text}, {dtype_text(dtype)})"
        return Array(text if ratio else f"{text}.reshape({shape})", dtype, shape)

    def _reshape(self, x: Array, shape: Shape) -> Array:
        return Array(f"{x.text}.reshape({shape})", x.dtype, shape)

    def _broadcast(self, x: Array, shape: Shape) -> Array:
        return Array(f"jnp.broadcast_to({x.text}, {shape})", x.dtype, shape)

    def _permute(self, x: Array, order: list[int]) -> Array:
        return Array(f"{x.text}.transpose({order})", x.dtype, [x.shape[axis] for axis in order])

    def _slice(self, x: Array, axis: int, part: range) -> Array:
        return Array(f"{x.text}[{subscript(axis, part)}]", x.dtype, with_size(x.shape, axis, len(part)))

    def apply(self, op: str, *operands: Array) -> Array:
        shape, texts = joint_shape(*(x.shape for x in operands)), [x.text for x in operands]
        dtype = "bool" if op in (*COMPARISONS, "isnan", "isinf") else operands[-1].dtype
        if op == "div" and dtype in FLOATS:
            return Array("({} / {})".format(*texts), dtype, shape)
        if op == "div":
            return Array(f"lax.div({', '.join(self.broadcast(x, shape).text for x in operands)})", dtype, shape)
        return Array(FORMS[op].format(*texts) if op in FORMS else f"jnp.{op}({', '.join(texts)})", dtype, shape)

    def reduce(self, op: str, x: Array, axes: list[int], keepdim: bool) -> Array:
        finds = op.startswith("arg")
        options = [str(axes[0] if finds else tuple(axes)), *["keepdims=True"] * keepdim]
        options += [f"dtype={dtype_text(x.dtype)}"] * (op in ("sum", "prod") and x.dtype not in (*FLOATS, "i64"))
        text = f"jnp.{op}({x.text}, {', '.join(options)})"
        return Array(text, "i64" if finds else x.dtype, reduced_shape(x.shape, axes, keepdim))

    def along(self, op: str, x: Array, axis: int) -> Array:
        function = "lax.cumsum" if op == "cumsum" else f"jax.nn.{op}"
        return Array(f"{function}({x.text}, {axis})", x.dtype, x.shape) if x.size else x

    def sort(self, x: Array, axis: int, descending: bool, count: int) -> list[Array]:
        arguments = f"({x.text}, {axis}{', descending=True' * descending})"
        found = [Array(f"jnp.sort{arguments}", x.dtype, x.shape), Array(f"jnp.argsort{arguments}", "i64", x.shape)]
        return [self.slice(each, axis, range(count)) for each in found]

    def matmul(self, a: Array, b: Array, shape: Shape) -> Array:
        if a.dtype in HALVES:
            return Array(f"jnp.matmul({a.text}, {b.text}, preferred_element_type=jnp.float32)", "f32", shape)
        return Array(f"({a.text} @ {b.text})", a.dtype, shape)

    def concatenate(self, parts: list[Array], axis: int) -> Array:
        shape = with_size(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
        return Array(f"jnp.concatenate([{', '.join(part.text for part in parts)}], {axis})", parts[0].dtype, shape)

    def flip(self, x: Array, axes: list[int]) -> Array:
        return Array(f"jnp.flip({x.text}, {axes})", x.dtype, x.shape)

    def tile(self, x: Array, counts: list[int]) -> Array:
        shape = [size * count for size, count in zip(x.shape, counts, strict=True)]
        return Array(f"jnp.tile({x.text}, {counts})", x.dtype, shape)

    def pad(self, x: Array, amounts: list[tuple[int, int]], value: Array) -> Array:
        shape = [size + sum(ends) for size, ends in zip(x.shape, amounts, strict=True)]
        return Array(f"lax.pad({x.text}, {value.text}, {[(*ends, 0) for ends in amounts]})", x.dtype, shape)

    def replace(self, x: Array, axis: int, part: range, values: Array) -> Array:
        if part.step == 1 and self.choice("update"):
            text = f"lax.dynamic_update_slice_in_dim({x.text}, {values.text}, {part.start}, {axis})"
        else:
            text = f"{x.text}.at[{subscript(axis, part)}].set({values.text})"
        return Array(text, x.dtype, x.shape)

    def take(self, x: Array, axis: int, index: Array) -> Array:
        shape = [*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]]
        text = (
            f"jnp.take({x.text}, {index.text}, {axis})"
            if self.choice("take")
            else f"{x.text}[{':, ' * axis}{index.text}]"
        )
        return Array(text, x.dtype, shape)

    def take_along(self, x: Array, axis: int, index: Array) -> Array:
        for other, size in enumerate(index.shape):
            x = x if other == axis else self.slice(x, other, range(size))
        return Array(f"jnp.take_along_axis({x.text}, {index.text}, {axis})", x.dtype, index.shape)

    def put(self, x: Array, indices: list[Array | None], values: Array, adds: bool) -> Array:
        places = ", ".join(index.text if index else ":" for index in indices)
        return Array(f"{x.text}.at[{places}].{'add' if adds else 'set'}({values.text})", x.dtype, x.shape)

    def put_along(self, x: Array, axis: int, index: Array, values: Array, adds: bool) -> Array:
        grid = [index if each == axis else self.ramp(size, each, x.rank) for each, size in enumerate(index.shape)]
        return self.put(x, [*grid], values, adds)
