"""How the operators that PyTorch dispatches are said in the language."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from fuseproof import UnsupportedError
from fuseproof.exporting import rules
from fuseproof.exporting.layers import LAYERS
from fuseproof.exporting.statements import Name
from fuseproof.exporting.values import Values
from fuseproof.operator_table import OPERATORS, names_in

# PyTorch decomposes these before we see them, or they draw other random numbers than ours.
NOT_DISPATCHED = {"tensor", "randn", "randint", "load", "to", "contiguous", "reshape"}
# PyTorch decomposes or renames the other derived operators, or gives them arguments that ours lack.
KEPT_DERIVED = {"frac", "exp2", "log2", "log10", "tan", "isinf", "nan_to_num", "fmod", "fmax", "fmin", "logical_xor"}
KEPT_DERIVED |= {"softplus", "mish", "hardsigmoid", "hardswish", "threshold"}
DERIVED = {name for name, info in OPERATORS.items() if info.is_derived} - KEPT_DERIVED
# These have ATen's names and arguments. So do their in-place forms, where the language has one.
SAME = names_in("Create", "Pointwise", "Reduce", "Scan", "View", "Move", "Indexed") - NOT_DISPATCHED - DERIVED
ONLY_IN_PLACE = {f"{name}_" for name in names_in("Write")}
RENAMED = {"_unsafe_view": "view", "_unsafe_index_put": "index_put"}
# These change the shape of their operand, which becomes another view.
RESHAPING = {"squeeze_", "unsqueeze_", "transpose_", "t_", "as_strided_", "detach_"}
# The result's own dtype and strides say all that these do.
DROPPED = {"layout", "device", "pin_memory", "memory_format", "non_blocking", "implicit", "sparse_grad"}


class Operation:
    """One dispatched call, with its arguments by name and values in place of tensors."""

    def __init__(
        self, values: Values, tensors: dict[str, Any], args: dict[str, Any], results: list[torch.Tensor]
    ) -> None:
        self.add = values.writer.add
        self.graph = values.writer
        self.constant = values.constant
        self.tensors = tensors
        self.args = args
        self.results = results

    def filled(self, value: object) -> Name:
        return self.add("full", list(self.results[0].shape), value, dtype=self.results[0].dtype)

    def scaled(self, x: Name, factor: object) -> Name:
        return x if factor in (1, None) else self.add("mul", x, factor)

    def plus_scaled(self, term: Name, factor: object) -> Name:
        return self.add("add", self.args["self"], term, alpha=1 if factor is None else factor)

    def product(self, left: str, right: str) -> Name:
        rules.require_few_products(self.tensors[left], self.results[0])
        return self.add("matmul", self.args[left], self.args[right])


def guarded_cast(o: Operation, operand: str) -> Name | None:
    """Casts floats of which some do not fit the result's integers, as T5 does with log(0). Otherwise it gives None.

    Such a cast is undefined, and an error in the language. So those elements are given what eager mode made of them.
    """
    x, dtype = o.tensors[operand], o.results[0].dtype
    if not x.is_floating_point() or dtype.is_floating_point or dtype.is_complex or dtype == torch.bool:
        return None
    low, high = float(torch.iinfo(dtype).min), float(torch.iinfo(dtype).max + 1)
    whole = x.double().trunc()
    misfits = ~((whole >= low) & (whole < high))
    if not misfits.any():
        return None
    # The bounds may be too large for 16 bits.
    wide = o.args[operand] if x.element_size() > 2 else o.add("to", o.args[operand], torch.float32)
    rounded = o.add("trunc", wide)
    fits = o.add("logical_and", o.add("ge", rounded, low), o.add("lt", rounded, high))
    cast = x.to(dtype)
    made = cast[misfits].unique()
    stand_in = made.item() if len(made) == 1 else o.constant(cast)
    return o.add("where", fits, o.add("to", o.add("where", fits, wide, 0.0), dtype), stand_in)


def convert(o: Operation) -> Name:
    return guarded_cast(o, "self") or o.add("to", o.args["self"], o.results[0].dtype, copy=True)


def detach(o: Operation) -> Name:
    # Autograd detaches each result that it saves.
    with o.graph.spare():
        return o.add("detach", o.args["self"])


def softmax(op: str) -> Callable[[Operation], Name]:
    return lambda o: o.add(
        op, o.args["self"], o.args["dim"], **({"dtype": torch.float32} if o.args["half_to_float"] else {})
    )


def add_product(left: str, right: str) -> Callable[[Operation], Name]:
    def translate(o: Operation) -> Name:
        product = o.scaled(o.product(left, right), o.args.get("alpha"))
        beta = o.args.get("beta")
        return product if beta == 0 else o.add("add", product, o.scaled(o.args["self"], beta))

    return translate


def lerp(o: Operation) -> Name:
    step = o.add("mul", o.add("sub", o.args["end"], o.args["self"]), o.args["weight"])
    return o.add("add", o.args["self"], step)


def split(o: Operation) -> list[Name]:
    sizes = o.args.get("split_size", o.args.get("split_sizes"))
    return o.graph.add_all(len(o.results), "split", o.args["self"], sizes, o.args.get("dim", 0))


def rows_of(o: Operation, table: Name, dim: int, index: Name, index_rank: int) -> Name:
    rows = o.add("index_select", table, dim, index if index_rank == 1 else o.add("reshape", index, [-1]))
    return rows if index_rank == 1 else o.add("view", rows, list(o.results[0].shape))


def index(o: Operation) -> Name:
    """The indexed axes go first and become one, so that one `index_select` does it."""
    x = o.tensors["self"]
    axes = [axis for axis, each in enumerate(o.tensors["indices"]) if each is not None]
    given = [o.tensors["indices"][axis] for axis in axes]
    if any(each.dtype in (torch.bool, torch.uint8) for each in given):
        raise UnsupportedError("indexing by a boolean mask is not supported")
    flat = None
    for axis, each in zip(axes, given, strict=True):
        position = o.args["indices"][axis]
        position = o.add("remainder", position, x.shape[axis]) if bool((each < 0).any()) else position
        flat = position if flat is None else o.add("add", o.add("mul", flat, x.shape[axis]), position)
    assert flat is not None
    rank = max(each.dim() for each in given)
    if len(axes) == 1:
        return rows_of(o, o.args["self"], axes[0], flat, rank)
    rest = [axis for axis in range(x.dim()) if axis not in axes]
    at = axes[0] if axes == list(range(axes[0], axes[-1] + 1)) else 0
    sizes = [x.shape[axis] for axis in rest]
    sizes.insert(at, math.prod(x.shape[axis] for axis in axes))
    table = o.add("reshape", o.add("permute", o.args["self"], rest[:at] + axes + rest[at:]), sizes)
    return rows_of(o, table, at, flat, rank)


def fill_where(op: str, o: Operation) -> list[Name]:
    """`x[mask] = number` is the one use of a mask whose shapes do not depend on the data."""
    mask, *others = o.tensors["indices"]
    if others or o.tensors["values"].dim() > 0 or o.args.get("accumulate"):
        raise UnsupportedError("indexing by a boolean mask is not supported")
    shape = [*mask.shape] + [1] * (o.tensors["self"].dim() - mask.dim())
    spread = o.add("reshape", o.args["indices"][0], shape)
    name = "masked_fill" + "_" * op.endswith("_")
    return o.graph.add_all(0 if op.endswith("_") else 1, name, o.args["self"], spread, o.args["values"])


def extreme(values: str, positions: str) -> Callable[[Operation], Name | list[Name]]:
    def translate(o: Operation) -> Name | list[Name]:
        if "dim" not in o.args:
            return o.add(values, o.args["self"])
        x, axis = o.args["self"], (o.args["dim"], o.args.get("keepdim", False))
        ranked = o.add("to", x, torch.uint8) if o.tensors["self"].dtype == torch.bool else x
        return [o.add(values, x, *axis), o.add(positions, ranked, *axis)]

    return translate


def layer_norm(o: Operation) -> list[Name]:
    result = o.add("layer_norm", *(o.args[key] for key in ("input", "normalized_shape", "weight", "bias", "eps")))
    # The other two results are for the backward pass.
    with o.graph.spare():
        x, axes = o.args["input"], list(range(-len(o.args["normalized_shape"]), 0))
        x = x if o.tensors["input"].element_size() > 2 else o.add("to", x, torch.float32)
        variance = o.add("var", x, axes, keepdim=True, correction=0)
        statistics = o.add("mean", x, axes, keepdim=True), o.add("rsqrt", o.add("add", variance, o.args["eps"]))
        is_narrow = o.results[1].element_size() <= 2
        return [result, *(o.add("to", each, o.results[1].dtype) if is_narrow else each for each in statistics)]


def variance_and_mean(o: Operation) -> list[Name]:
    x, dim, keepdim = o.args["self"], o.args.get("dim"), o.args.get("keepdim", False)
    variance = o.add("var", x, dim, keepdim=keepdim, correction=o.args.get("correction"))
    return [variance, o.add("mean", x, dim, keepdim=keepdim)]


def dropout(o: Operation) -> list[Name]:
    if o.args["train"] is not False and o.args["p"] != 0:
        raise UnsupportedError("dropout is random; call eval() on the module")
    with o.graph.spare():
        mask = o.add("ones", list(o.results[1].shape), dtype=torch.bool)
    return [o.add("clone", o.args["input"]), mask]


REWRITTEN: dict[str, Callable[[Operation], Name | list[Name]]] = {
    "t": lambda o: o.add("transpose", o.args["self"], 0, -1),
    "_reshape_alias": lambda o: o.add("view", o.args["self"], o.args["size"]),
    "detach": detach,
    "alias": detach,
    "_to_copy": convert,
    "mm": lambda o: o.product("self", "mat2"),
    "bmm": lambda o: o.product("self", "mat2"),
    "mv": lambda o: o.product("self", "vec"),
    "dot": lambda o: o.product("self", "tensor"),
    "var_mean": variance_and_mean,
    "_softmax": softmax("softmax"),
    "_log_softmax": softmax("log_softmax"),
    "native_layer_norm": layer_norm,
    "native_dropout": dropout,
    "addmm": add_product("mat1", "mat2"),
    "addmv": add_product("mat", "vec"),
    "baddbmm": add_product("batch1", "batch2"),
    "addcmul": lambda o: o.plus_scaled(o.add("mul", o.args["tensor1"], o.args["tensor2"]), o.args.get("value")),
    "addcdiv": lambda o: o.plus_scaled(o.add("div", o.args["tensor1"], o.args["tensor2"]), o.args.get("value")),
    "lerp": lerp,
    "rsub": lambda o: o.add("sub", o.args["other"], o.scaled(o.args["self"], o.args.get("alpha"))),
    "clamp_min": lambda o: o.add("clamp", o.args["self"], min=o.args["min"]),
    "clamp_max": lambda o: o.add("clamp", o.args["self"], max=o.args["max"]),
    "isnan": lambda o: o.add("ne", o.args["self"], o.args["self"]),
    "max": extreme("amax", "argmax"),
    "min": extreme("amin", "argmin"),
    "split": split,
    "unsafe_split": split,
    "split_with_sizes": split,
    "unbind": lambda o: [o.add("select", o.args["self"], o.args.get("dim", 0), i) for i in range(len(o.results))],
    "embedding": lambda o: rows_of(o, o.args["weight"], 0, o.args["indices"], o.tensors["indices"].dim()),
    "index": index,
    "_unsafe_index": index,
    "scalar_tensor": lambda o: o.filled(o.args["s"]),
    "new_full": lambda o: o.filled(o.args["fill_value"]),
    "new_ones": lambda o: o.filled(1),
    # Memory that nothing has written may hold anything, zeros too.
    **dict.fromkeys(
        ("new_zeros", "empty", "new_empty", "empty_like", "empty_strided", "new_empty_strided"), lambda o: o.filled(0)
    ),
}


def is_known(op: str) -> bool:
    return op in SAME or op in RENAMED or op in REWRITTEN or op in LAYERS or op in ONLY_IN_PLACE


def translate(op: str, o: Operation) -> Sequence[Name | None]:
    """Adds the statements of a functional operator, or of an in-place one that the language has."""
    if op in LAYERS:
        return LAYERS[op](o)
    if op in REWRITTEN:
        names = REWRITTEN[op](o)
        return names if isinstance(names, list) else [names]
    args = {key: arg for key, arg in o.args.items() if key not in DROPPED and not (key == "dtype" and arg is None)}
    if "reduce" in args:
        raise UnsupportedError("its argument reduce= is not supported")
    if "index_put" in op and any(x is not None and x.dtype == torch.bool for x in o.tensors["indices"]):
        return fill_where(op, o)
    if op == "copy_":
        args["src"] = guarded_cast(o, "src") or args["src"]
    if op in ("zeros", "ones", "full", "arange"):
        args["dtype"] = o.results[0].dtype
    is_keyword = {"alpha", "rounding_mode", "decimals", "approximate", "dtype", "correction", "keepdim", "step"}
    is_keyword -= {"step"} if op == "unfold" else set()
    positional = [arg for key, arg in args.items() if key not in is_keyword]
    keywords = {key: arg for key, arg in args.items() if key in is_keyword}
    return o.graph.add_all(0 if op.endswith("_") else len(o.results), RENAMED.get(op, op), *positional, **keywords)
