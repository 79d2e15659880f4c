"""The layers for which ONNX has operators of its own, and which its compilers fuse."""

import math
from typing import Any

from fuseproof.functional import rows, windows
from fuseproof.functional.arrays import FLOATS, Array, RefusedError, held_as
from fuseproof.onnx_models.notation import OnnxNotation
from fuseproof.program import Type

WINDOWS = [*windows.CONVOLUTIONS, *windows.TRANSPOSED_CONVOLUTIONS, *windows.MAX_POOLS, *windows.AVERAGE_POOLS]
WHOLE = [*WINDOWS, "linear", "batch_norm", "topk", "tril", "triu", "isnan", "isinf", "fmod"]


def _ceil_mode(w: windows.Windows) -> bool:
    """PyTorch drops a last window that starts in the padding, and ONNX does so only from opset 22 on."""
    axes = zip(w.input.shape[2:], w.padding, w.dilation, w.kernel, w.stride, strict=True)
    steps = [(size + 2 * pad - dilation * (kernel - 1) - 1) / stride for size, pad, dilation, kernel, stride in axes]
    for ceil_mode, rounded in ((False, math.floor), (True, math.ceil)):
        if [rounded(each) + 1 for each in steps] == w.result[2:]:
            return ceil_mode
    raise RefusedError("it cannot drop a window that starts in the padding of only some axes")


def windowed(to: OnnxNotation, op: str, args: dict[str, Any], result: Type) -> Array:
    w = windows.windows_of(to, op, args, result)
    geometry: dict[str, Any] = {"kernel_shape": w.kernel, "strides": w.stride, "pads": w.padding * 2}
    if op in windows.AVERAGE_POOLS:
        if args.get("divisor_override"):
            raise RefusedError("it has no divisor_override")
        geometry |= {"ceil_mode": _ceil_mode(w), "count_include_pad": args["count_include_pad"]}
        return to.node("AveragePool", w.result, w.input, **geometry)
    geometry["dilations"] = w.dilation
    if op in windows.MAX_POOLS:
        return to.node("MaxPool", w.result, w.input, ceil_mode=_ceil_mode(w), **geometry)
    operands = [w.input, *(to.widened(args[name]) for name in ("weight", "bias") if args[name])]
    if op in windows.CONVOLUTIONS:
        return to.node("Conv", w.result, *operands, group=args["groups"], **geometry)
    return to.node(
        "ConvTranspose", w.result, *operands, group=args["groups"], output_padding=w.output_padding, **geometry
    )


def linear(to: OnnxNotation, args: dict[str, Any], result: Type) -> Array:
    x, weight, *bias = (to.widened(args[name]) for name in ("input", "weight", "bias") if args[name])
    if x.rank == 2:
        return to.node("Gemm", result.shape, x, weight, *bias, transB=1)
    product = to.matmul(x, to.permute(weight, [1, 0]), result.shape)
    return to.apply("add", product, *bias) if bias else product


def parameter(to: OnnxNotation, given: Array | None, default: int, dtype: str, shape: list[int]) -> Array:
    return to.cast(given, dtype) if given else to.full(default, dtype, shape)


def batch_norm(to: OnnxNotation, args: dict[str, Any]) -> Array:
    x = to.widened(args["input"])
    if args["training"]:
        axes = [0, *range(2, x.rank)]
        deviations = to.apply("square", rows.centred(to, x, axes))
        statistics = [to.reduce("mean", each, axes, False) for each in (x, deviations)]
    else:
        statistics = [to.widened(args[name]) for name in ("running_mean", "running_var")]
    affine = [parameter(to, args[name], name == "weight", x.dtype, [x.shape[1]]) for name in ("weight", "bias")]
    return to.node("BatchNormalization", x.shape, x, *affine, *statistics, epsilon=float(args["eps"]))


def layer_norm(to: OnnxNotation, args: dict[str, Any]) -> Array:
    x, shape = to.widened(args["input"]), rows.listed(args["normalized_shape"])
    affine = [
        parameter(to, args["weight"], 1, x.dtype, shape),
        *([to.cast(args["bias"], x.dtype)] if args["bias"] else []),
    ]
    return to.node("LayerNormalization", x.shape, x, *affine, axis=-len(shape), epsilon=float(args["eps"]))


def layer_of(to: OnnxNotation, op: str, args: dict[str, Any], result: Type) -> Array | None:
    """An attribute is an f32, so an operator that takes its number as one cannot stand for a statement in f64."""
    is_narrow = result.dtype in FLOATS and result.dtype != "f64"
    if op in WINDOWS:
        return windowed(to, op, args, result)
    if op == "linear":
        return linear(to, args, result)
    if op == "batch_norm":
        if not is_narrow and held_as(args["eps"], "f32") != args["eps"]:
            raise RefusedError("it has no epsilon in f64")
        return batch_norm(to, args)
    if op == "layer_norm" and is_narrow and not to.choice("norm") and args["input"].size:
        return layer_norm(to, args)
    if op == "leaky_relu" and is_narrow and 1e-30 < abs(args["negative_slope"]) < 1e30:
        return to.node("LeakyRelu", result.shape, to.widened(args["self"]), alpha=float(args["negative_slope"]))
    if op in ("tril", "triu"):
        x = to.cast(args["self"], "i32") if result.dtype in ("u8", "i8") else args["self"]
        return to.node("Trilu", x.shape, x, to.number(args["diagonal"], "i64"), upper=op == "triu")
    return None
