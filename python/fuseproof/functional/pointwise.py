"""The pointwise statements: PyTorch's promotion, and the operators that are several steps in any notation."""

from typing import Any

from fuseproof.functional.arrays import COMPARISONS, FLOATS, HALVES, Array, Arrays, RefusedError, held_as
from fuseproof.operator_table import OPERATORS
from fuseproof.program import DTYPE_BYTES, Type

# These are one rounding, so they may be left to the compiler's own arithmetic in 16 bits.
SINGLE_STEPS = {
    *("neg", "abs", "sign", "floor", "ceil", "relu", "exp", "log", "tanh", "sqrt", "add", "sub", "mul", "div"),
    *("maximum", "minimum", "clamp", "hardtanh", "where", "masked_fill", *COMPARISONS),
}
# These take a number as an f32 even in 16 bits.
WIDE_NUMBERS = {"add", "sub", "mul", "div", "floor_divide", "leaky_relu"}
ON_BOOLS = {f"bitwise_{name}": f"logical_{name}" for name in ("and", "or", "xor", "not")}


def promoted(operands: list[Any]) -> str:
    """The highest category wins. Within it tensors with axes count most and numbers least, and then the widest."""

    def claim(operand: Any) -> tuple[int, int, int, str]:
        is_tensor = isinstance(operand, Array)
        dtype = operand.dtype if is_tensor else {bool: "bool", int: "i64", float: "f32"}[type(operand)]
        category = 2 if dtype in FLOATS else int(dtype != "bool")
        return category, 1 + bool(operand.shape) if is_tensor else 0, DTYPE_BYTES[dtype], dtype

    claims = [claim(operand) for operand in operands]
    winners = {each[3] for each in claims if each[:3] == max(claims)[:3]}
    return "f32" if winners == set(HALVES) else max(claims)[3]


def computed_dtype(op: str, args: dict[str, Any], result: str) -> str:
    if op in COMPARISONS:
        return promoted(list(args.values()))
    return str(args["self"].dtype) if op in ("isnan", "isinf", "frexp") else result


def working_dtype(op: str, args: dict[str, Any], dtype: str) -> str:
    if dtype == "bool":
        return dtype if op.startswith(("logical_", "bitwise_")) else "i32"
    numbers = [arg for arg in args.values() if isinstance(arg, int | float)]
    loses_digits = op in WIDE_NUMBERS and any(held_as(number, dtype) != number for number in numbers)
    has_steps = op not in SINGLE_STEPS or args.get("alpha", 1) != 1 or args.get("rounding_mode")
    return "f32" if dtype in HALVES and (has_steps or loses_digits) else dtype


def integer_power(to: Arrays, base: Any, exponent: Any, x: Array, y: Array) -> Array:
    """Neither ONNX nor JAX promises that an integer power wraps, so it is spelled with products."""
    if isinstance(exponent, Array) and base == 2:
        is_kept = to.apply(
            "logical_and",
            to.apply("ge", y, to.number(0, y.dtype)),
            to.apply("lt", y, to.number(8 * DTYPE_BYTES[y.dtype], y.dtype)),
        )
        powers = to.constant([held_as(1 << bit, y.dtype) for bit in range(64)], y.dtype, [64])
        zero = to.number(0, y.dtype)
        return to.apply("where", is_kept, to.take(powers, 0, to.cast(to.apply("where", is_kept, y, zero), "i64")), zero)
    if isinstance(exponent, Array) or exponent > 255:
        raise RefusedError("it has no integer power that wraps")
    power = to.full(1, x.dtype, x.shape) if exponent == 0 else x
    for bit in f"{int(exponent):b}"[1:]:
        power = to.apply("square", power)
        power = to.apply("mul", power, x) if bit == "1" else power
    return power


def steps_of(to: Arrays, op: str, args: dict[str, Any], operands: list[Any]) -> Array:
    x, y, z = [*operands, None, None][:3]
    is_float = x.dtype in FLOATS

    def number(value: float) -> Array:
        return to.number(value, x.dtype)

    match op:
        case "add" | "sub":
            return to.apply(op, x, y if args["alpha"] == 1 else to.apply("mul", y, number(args["alpha"])))
        case "div" if args["rounding_mode"] == "floor":
            return to.apply("floor_divide", x, y)
        case "div" if args["rounding_mode"] and is_float:
            return to.apply("trunc", to.apply("div", x, y))
        case "pow" if not is_float:
            return integer_power(to, args["self"], args["exponent"], x, y)
        case "floor" | "ceil" | "round" | "trunc" if not is_float:
            return operands[0]  # type: ignore[no-any-return]
        case "round" if args["decimals"]:
            there, back = ("mul", "div") if args["decimals"] > 0 else ("div", "mul")
            scale = number(10.0 ** abs(args["decimals"]))
            return to.apply(back, to.apply("round", to.apply(there, x, scale)), scale)
        case "sign" if is_float:
            return to.apply("where", to.apply("isnan", x), number(0), to.apply("sign", x))
        case "isnan" | "isinf" if not is_float:
            return to.full(False, "bool", x.shape)
        case "gelu":
            return to.apply("gelu" if args["approximate"] == "none" else "gelu_by_tanh", x)
        case "silu":
            return to.apply("mul", x, to.apply("sigmoid", x))
        case "leaky_relu":
            return to.apply(
                "where", to.apply("gt", x, number(0)), x, to.apply("mul", x, number(args["negative_slope"]))
            )
        case "clamp" | "hardtanh" if y and z and not y.shape and not z.shape:
            return to.apply("clamp", x, y, z)
        case "clamp" | "hardtanh":
            raised = to.apply("maximum", x, y) if y else x
            return to.apply("minimum", raised, z) if z else raised
        case "masked_fill":
            return to.apply("where", y, z, x)
    return to.apply(ON_BOOLS.get(op, op) if x.dtype == "bool" else op, *operands)


def lower_pointwise(to: Arrays, op: str, args: dict[str, Any], result: Type) -> Array:
    dtype = computed_dtype(op, args, result.dtype)
    working = working_dtype(op, args, dtype)

    def converted(arg: Any, kind: str) -> Array | None:
        if arg is None or kind == "Mask":
            return arg  # type: ignore[no-any-return]
        if isinstance(arg, Array):
            return to.cast(to.cast(arg, dtype), working)
        return to.number(arg if op in WIDE_NUMBERS and dtype in HALVES else held_as(arg, dtype), working)

    if dtype == "bool" and "alpha" in args:
        args = args | {"alpha": bool(args["alpha"])}
    kinds = ("Tensor", "Operand", "Mask", "number") if op == "hardtanh" else ("Tensor", "Operand", "Mask")
    operands = [converted(args[name], kind) for name, kind in OPERATORS[op].params.items() if kind in kinds]
    return to.cast(steps_of(to, op, args, operands), result.dtype)
