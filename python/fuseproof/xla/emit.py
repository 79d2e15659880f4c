"""A functional form as the source of a JAX function."""

from collections import Counter
from typing import Any

from fuseproof.emit.names import Names
from fuseproof.functional import windows
from fuseproof.functional.arrays import Array
from fuseproof.functional.lowering import Lowering
from fuseproof.program import Block, Case, Statement, Type, Value
from fuseproof.xla.notation import JaxNotation

WHOLE = [*windows.CONVOLUTIONS, *windows.MAX_POOLS, "isnan", "isinf", "fmod", "tril", "triu"]
IMPORTS = ("jax", "jnp", "lax", "np", "show", "carried")


def tuple_text(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def unbracketed(text: str) -> str:
    depth = 0
    for character in text[:-1]:
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return text
    return text[1:-1] if text[1:] and "," not in text[-2:] else text


class Function(JaxNotation, Lowering):
    """`source` defines `f`. It calls `show` for each `print`."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._names = Names(IMPORTS)
        self._lines: list[str] = []
        self._depth = 0
        self._define("f", self._declare(case.graph.params), case.graph, is_graph=True)
        self.source = "\n".join(self._lines)

    def donated(self) -> list[int]:
        """A parameter can be donated only to a result of its own type."""
        graph = self.case.graph
        wanted = Counter((value.types[0].dtype, *value.types[0].shape) for value in graph.results)
        order = list(enumerate(graph.params))
        positions = []
        for position, param in [order, order, order[::-1], []][self.choice("donation", 4)]:
            if wanted[key := (param.types[0].dtype, *param.types[0].shape)]:
                wanted[key] -= 1
                positions.append(position)
        return sorted(positions)

    def _line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    def _declare(self, values: list[Value]) -> list[str]:
        for value in values:
            self.arrays[value] = Array(self._names.of(value, value.name), value.types[0].dtype, value.types[0].shape)
        return [self.arrays[value].text for value in values]

    def named(self, value: Value, array: Array) -> Array:
        [name] = self._declare([value])
        if name != array.text:
            self._line(f"{name} = {unbracketed(array.text)}")
        return self.arrays[value]

    def _define(
        self, name: str, params: list[str], block: Block, first: str = "", form: str = "{}", is_graph: bool = False
    ) -> None:
        """`form` makes what is returned of the tuple of the block's results."""
        self._line(f"def {name}({', '.join(params)}):")
        self._depth += 1
        if first:
            self._line(first)
        if is_graph:
            self.constant_inputs()
        self._line("return " + form.format(tuple_text([array.text for array in self.block(block)])))
        self._depth -= 1

    def _branch(self, statement: Statement, args: dict[str, Any]) -> str:
        arms = [
            self._names.of(id(block), wish) for block, wish in zip(statement.blocks, ("then", "otherwise"), strict=True)
        ]
        for name, block in zip(arms, statement.blocks, strict=True):
            self._define(name, [], block)
        return f"lax.cond({self.reshape(args['condition'], []).text}, {', '.join(arms)})"

    def _loop(self, statement: Statement, args: dict[str, Any]) -> str:
        [block] = statement.blocks
        step = self._names.of(statement, "step")
        counter, *params = self._declare(block.params)
        initial = [array.text for array in args["carried"]]
        if statement.op == "while":
            unpacking = f"{counter}, {tuple_text(['_', *params])} = carried"
            self._define(step, ["carried"], block, unpacking, f"{counter} + 1, {{}}")
            wanted = block.results[0].types[0].shape
            start = tuple_text([self.reshape(args["condition"], wanted).text, *initial])
            goes_on = f"lambda carried: (carried[0] < {args['limit']}) & carried[1][0].reshape(())"
            return f"lax.while_loop({goes_on}, {step}, (jnp.int64(0), {start}))[1][1:]"
        unpacking = f"{tuple_text(params)} = carried"
        if self.choice("loop", 3) == 2:
            self._define(step, [counter, "carried"], block, unpacking)
            return f"lax.fori_loop(jnp.int64(0), jnp.int64({args['trips']}), {step}, {tuple_text(initial)})"
        self._define(step, ["carried", counter], block, unpacking, "{}, None")
        unroll = ", unroll=2" * self.choice("loop", 3)
        return f"lax.scan({step}, {tuple_text(initial)}, jnp.arange({args['trips']}){unroll})[0]"

    def control(self, statement: Statement, args: dict[str, Any]) -> list[Array]:
        if statement.op == "print":
            self._line(f"show({args['self'].text})")
            return []
        call = self._branch(statement, args) if statement.op == "if" else self._loop(statement, args)
        self._line(f"{tuple_text(self._declare(statement.results))} = {call}" if statement.results else call)
        return [self.arrays[value] for value in statement.results]

    def _convolution(self, w: windows.Windows, args: dict[str, Any]) -> Array:
        padding = [(amount, amount) for amount in w.padding]
        geometry = f"{w.stride}, {padding}, rhs_dilation={w.dilation}, feature_group_count={args['groups']}"
        text = f"lax.conv_general_dilated({w.input.text}, {self.widened(args['weight']).text}, {geometry})"
        y = Array(text, w.input.dtype, w.result)
        if not args["bias"]:
            return y
        return self.apply("add", y, self.reshape(self.widened(args["bias"]), [w.result[1]] + [1] * len(w.kernel)))

    def _max_pool(self, w: windows.Windows) -> Array:
        padding = [(0, 0), (0, 0)]
        for axis, count in enumerate(w.result[2:]):
            reach = (count - 1) * w.stride[axis] + (w.kernel[axis] - 1) * w.dilation[axis] + 1
            padding.append((w.padding[axis], max(reach - w.padding[axis] - w.input.shape[2 + axis], 0)))
        geometry = f"{[1, 1, *w.kernel]}, {[1, 1, *w.stride]}, {padding}, window_dilation={[1, 1, *w.dilation]}"
        return Array(f"lax.reduce_window({w.input.text}, -jnp.inf, lax.max, {geometry})", w.input.dtype, w.result)

    def native(self, op: str, args: dict[str, Any], results: list[Type]) -> list[Array] | None:
        dtype, shape = results[0].dtype, results[0].shape
        if op in ("tril", "triu"):
            return [Array(f"jnp.{op}({args['self'].text}, {args['diagonal']})", dtype, shape)]
        if op == "frexp":
            both = f"jnp.frexp({args['self'].text})"
            return [Array(f"{both}[0]", dtype, shape), Array(f"{both}[1]", "i32", shape)]
        if op not in windows.CONVOLUTIONS + windows.MAX_POOLS:
            return None
        w = windows.windows_of(self, op, args, results[0])
        y = self._max_pool(w) if op in windows.MAX_POOLS else self._convolution(w, args)
        return [self.reshape(self.cast(y, dtype), shape)]
