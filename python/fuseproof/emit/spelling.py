"""The ways to write one statement. Bugs depend on which is used, so a case's `spelling` picks among them."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fuseproof.emit.literals import Source, device_text, dtype_text, number_text, tensor_text
from fuseproof.emit.workarounds import worked_round
from fuseproof.operator_table import OPERATORS, names_in
from fuseproof.program import DTYPE_BYTES, DType, Formula, Number, Statement, Value
from fuseproof.target import Target

INFIX = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "remainder": "%", "floor_divide": "//"},
    **{"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "matmul": "@"}
PREFIX = {"neg": "-", "bitwise_not": "~"}
ONLY_METHODS = {"to", "contiguous", "view", "expand", "unfold", "repeat"}
ONLY_FUNCTIONS = {"where", "cat", "constant_pad_nd", "zeros_like", "ones_like", "full_like"}
CREATORS = {name for name in names_in("Create") if "size" in OPERATORS[name].params}
IN_NN_FUNCTIONAL = {"gelu", "silu", "leaky_relu", "hardtanh", "layer_norm", "rms_norm"}
# These derived operators are not in the `torch` namespace, or have other arguments there.
DERIVED_IN_NN_FUNCTIONAL = {
    *("linear", "scaled_dot_product_attention", "elu", "elu_", "softplus", "mish", "relu6", "hardsigmoid", "hardswish"),
    *("avg_pool2d", "avg_pool3d", "adaptive_avg_pool2d"),
}
DERIVED_ONLY_IN_ATEN = {"log_sigmoid", "mish_", "hardsigmoid_", "hardswish_"}
DERIVED_WITHOUT_METHOD = names_in("Window", "ViewCopy", "Foreach") | {"stack", "rsub", "threshold", "group_norm"}
FORMULAS = {
    **{"size": "{}.size({})", "int": "int({})", "float": "float({})", "min": "min({}, {})", "max": "max({}, {})"},
    **{op: f"({{}} {INFIX[op]} {{}})" for op in ("add", "sub", "mul", "div", "floor_divide", "remainder")},
}
# These change nothing in the language.
IGNORED = {"non_blocking", "implicit", "sparse_grad", "cudnn_enable", "cudnn_enabled"}
KEYWORDS = {
    *("alpha", "rounding_mode", "decimals", "approximate", "negative_slope", "min_val", "max_val", "min", "max"),
    *("keepdim", "dtype", "unbiased", "correction", "weight", "bias", "eps", "copy", "accumulate", "storage_offset"),
    *("out", "descending", "stable"),
}


def flattened(data: object) -> list[Any]:
    return [leaf for item in data for leaf in flattened(item)] if isinstance(data, list) else [data]


def rank_of(value: Value) -> int | None:
    """None if it differs from call to call."""
    ranks = {len(type_.shape) for type_ in value.types}
    return ranks.pop() if len(ranks) == 1 else None


class Speller:
    def __init__(self, spelling: int, target: Target, name_of: Callable[[Value | Number], str]) -> None:
        self._spelling = spelling
        self._device = target.device
        self._has_workarounds = target.workarounds
        self._name_of = name_of

    def pick(self, op: str, forms: list[str]) -> str:
        """It depends on the operator and not on its place, so a reduction that removes other statements keeps it."""
        return forms[zlib.crc32(f"{self._spelling} {op}".encode()) // 7 % len(forms) if self._spelling else 0]

    def text(self, arg: object) -> str:
        match arg:
            case Value() | Number():
                return self._name_of(arg)
            case Formula(op, operands):
                return FORMULAS[op].format(*map(self.text, operands))
            case Source(text):
                return text
            case DType(name):
                return dtype_text(name)
            case list(items):
                return "[" + ", ".join(map(self.text, items)) + "]"
            case bool() | int() | float():
                return number_text(arg)
        return repr(arg)

    def expression(self, statement: Statement) -> str:
        statement = self._worked_round(statement)
        info = OPERATORS[statement.op.removesuffix("_")]
        forms = self._derived_forms(statement) if info.is_derived else self._special_forms(statement)
        return self.pick(statement.op, forms or self._forms(statement))

    def subscript(self, view: Statement) -> str | None:
        """`x[:, 1:]`, for a view that can be written so."""
        if view.op not in ("slice", "select") or not isinstance(dim := view.args["dim"], int):
            return None
        view = self._worked_round(view)
        if view.op == "select":
            index = self.text(view.args["index"])
        else:
            start, end, step = (
                self.text(view.args[key]) if key not in view.defaults else "" for key in ("start", "end", "step")
            )
            index = f"{start}:{end}:{step}".removesuffix(":") if not step else f"{start}:{end}:{step}"
        parts = [":"] * dim + [index] if dim >= 0 else ["...", index] + [":"] * (-dim - 1)
        return f"{self.text(view.args['self'])}[{', '.join(parts)}]"

    def assignment(self, write: Statement, target: str, is_subscript: bool) -> str | None:
        """`x += y` or `x[1:] = y`, for a write that can be written so."""
        op, args = write.op.removesuffix("_"), write.args
        if op in INFIX and self._has_only_operands(write):
            return f"{target} {INFIX[op]}= {self.text(list(args.values())[1])}"
        if op in ("copy", "fill", "zero"):
            source = self.text(args.get("src", args.get("value", 0)))
            return f"{target if is_subscript else target + '[...]'} = {source}"
        if op == "index_put" and not args["accumulate"] and not is_subscript:
            indices = [index for index in args["indices"] if index is not None]
            # An index of rank 0 would be read as an integer.
            if all(rank_of(index) for index in indices):
                subscript = ", ".join(":" if index is None else self.text(index) for index in args["indices"])
                return f"{target}[{subscript}] = {self.text(args['values'])}"
        return None

    def _worked_round(self, statement: Statement) -> Statement:
        return worked_round(statement, self.text, self._device) if self._has_workarounds else statement

    @staticmethod
    def _has_only_operands(statement: Statement) -> bool:
        return statement.defaults.issuperset(list(statement.args)[2:])

    def _arguments(self, statement: Statement) -> list[str]:
        words = []
        by_keyword = False
        for name, arg in statement.args.items():
            if name in statement.defaults or name in IGNORED:
                by_keyword = True
                # These forms exist only with a `dim`.
                if (
                    name == "dim"
                    and statement.op in ("sum", "mean", "var", "any", "all")
                    and (statement.args["keepdim"] or "out" in statement.args)
                ):
                    words.append("dim=None")
                continue
            # The language takes one integer for any list, and PyTorch only for `dim`.
            kind = OPERATORS[statement.op.removesuffix("_")].params.get(name)
            is_lone = kind == "ints" and name != "dim" and not isinstance(arg, list)
            text = self.text([arg] if is_lone else arg)
            by_keyword = (
                by_keyword or (name in KEYWORDS and statement.op not in ("to", "view", "view_copy")) or name == "copy"
            )
            words.append(f"{name}={text}" if by_keyword else text)
        return words

    def _forms(self, statement: Statement) -> list[str]:
        op = statement.op
        words = self._arguments(statement)
        function = f"torch.{op}({', '.join(words)})"
        if op in CREATORS:
            return [f"{function[:-1]}{device_text(self._device)})"]
        if op.removesuffix("_") in IN_NN_FUNCTIONAL:
            is_missing = op in ("gelu_", "silu_") or op.startswith("hardtanh") and len(words) > 1
            return [function.replace("torch.", "torch.ops.aten." if is_missing else "F.", 1)]
        if "out" in statement.args and op.startswith("bitwise_") and not isinstance(statement.args["self"], Value):
            return [function.replace("torch.", "torch.ops.aten.", 1)]
        if op in ONLY_FUNCTIONS or "out" in statement.args:
            return [function]

        first_is_tensor = isinstance(statement.args["self"], Value | Source)
        forms = []
        if op in PREFIX:
            forms.append(PREFIX[op] + words[0])
        # With the number first, the other operators are other arithmetic: 2 / x is x.reciprocal() * 2.
        may_be_infix = self._has_only_operands(statement) and (first_is_tensor or op in ("add", "sub", "mul"))
        if op in INFIX | COMPARISONS and may_be_infix:
            forms.append(f"{words[0]} {(INFIX | COMPARISONS)[op]} {words[1]}")
        if first_is_tensor:
            forms.append(f"{words[0]}.{op}({', '.join(words[1:])})")
        if op not in ONLY_METHODS and not statement.is_in_place:
            forms.append(function)
        return forms

    def _derived_forms(self, statement: Statement) -> list[str]:
        op = statement.op
        base = op.removesuffix("_")
        if op == "batch_norm":
            return [f"torch.batch_norm({', '.join(map(self.text, statement.args.values()))})"]
        if op == "std" and statement.args["correction"] is not None:
            statement = replace(statement, defaults=statement.defaults | {"unbiased"})
        if base == "scatter_reduce":
            statement = replace(
                statement, args=statement.args | {"index": Source(f"{self.text(statement.args['index'])}.long()")}
            )
        words = []
        for name, arg in statement.args.items():
            kind = OPERATORS[base].params.get(name)
            text = self.text(
                [arg]
                if kind == "ints"
                and name != "dim"
                and isinstance(arg, int | Number | Formula)
                and "pool" not in op
                and "conv" not in op
                else arg
            )
            is_required = name != "out" and name not in OPERATORS[base].optional
            if is_required or (name not in statement.defaults and name not in IGNORED) or (op, name) == ("std", "dim"):
                words.append(text if is_required else f"{name}={text}")
        call = f"{op}({', '.join(words)})"
        if op in DERIVED_ONLY_IN_ATEN:
            return [f"torch.ops.aten.{call}"]
        if op in DERIVED_IN_NN_FUNCTIONAL:
            return [f"F.{call}"]
        method = f"{words[0]}.{op}({', '.join(words[1:])})"
        if base in DERIVED_WITHOUT_METHOD or "out" in statement.args:
            return [f"torch.{call}"]
        return [method] if statement.is_in_place else [f"torch.{call}", method]

    def _special_forms(self, statement: Statement) -> list[str]:
        """For the statements that PyTorch does not take as the language writes them."""
        op, args = statement.op, statement.args
        x = self.text(args.get("self"))

        def changed(**new: object) -> list[str]:
            defaults = statement.defaults - set(new) | {name for name, arg in new.items() if arg is None}
            return self._forms(Statement(op, args | new, defaults, statement.results))

        if op == "tensor" and statement.results:
            type_ = statement.results[0].types[0]
            return [tensor_text(list(map(self.text, flattened(args["data"]))), type_.dtype, type_.shape, self._device)]
        if op == "tensor":
            return ["None"]
        if op == "arange":
            bounds = [args[key] for key in ("start", "end") if args[key] is not None]
            bounds = bounds if "step" in statement.defaults else [0, *bounds, args["step"]][-3:]
            dtype = f", dtype={self.text(args['dtype'])}" if args["dtype"] else ""
            return [f"torch.arange({', '.join(map(self.text, bounds))}{dtype}{device_text(self._device)})"]
        if op in ("slice", "select"):
            in_aten = f"torch.ops.aten.{op}({', '.join(map(self.text, args.values()))})"
            return [self.subscript(statement) or in_aten, *(self._forms(statement) if op == "select" else [])]
        if op == "split":
            return [f"{x}.split({self.text(args['split_size'])}, {self.text(args['dim'])})"]
        if op == "view" and args["dtype"]:
            return [self._dtype_view(args["self"], args["dtype"])]
        if op == "view_copy" and args["dtype"]:
            return [f"torch.view_copy({x}.clone(memory_format=torch.contiguous_format), {self.text(args['dtype'])})"]
        if op == "sort":
            options = ", ".join(f"{key}={self.text(args[key])}" for key in ("dim", "descending", "stable"))
            return [f"{x}.sort({options})", f"torch.sort({x}, {options})"]
        if op == "prod" and args["dim"] is None and args["keepdim"]:
            return [f"{form}.reshape([1] * {x}.dim())" for form in changed(keepdim=None)]
        if op == "var" and args["correction"] is not None:
            return changed(unbiased=None)
        if op.startswith("index_put") and None in args["indices"]:
            return [f"torch.ops.aten.{op}({', '.join(self._arguments(statement))})"]
        if op.startswith("index_copy") and any(type_.dtype == "i32" for type_ in args["index"].types):
            return changed(index=Source(f"{self.text(args['index'])}.long()"))
        return []

    def _dtype_view(self, value: Value, dtype: DType) -> str:
        """PyTorch also checks the strides of empty tensors and of axes of size 1, which mean nothing."""
        type_ = value.types[0]
        x, plain = self.text(value), f".view({self.text(dtype)})"
        ratio = DTYPE_BYTES[dtype.name] / DTYPE_BYTES[type_.dtype]
        if ratio == 1 or any(other.shape != type_.shape for other in value.types):
            return x + plain
        if 0 in type_.shape:
            return f"{x}.as_strided({type_.shape}, {[8] * (len(type_.shape) - 1) + [1]}, 0){plain}"
        if type_.shape[-1] == 1:
            x += ".squeeze(-1).unsqueeze(-1)"
        units = [axis for axis, size in enumerate(type_.shape[:-1]) if size == 1] if ratio > 1 else []
        return x + (f".squeeze({units})" if units else "") + plain + "".join(f".unsqueeze({axis})" for axis in units)
