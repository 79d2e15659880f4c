"""The geometry of a convolution or a pool, with every default filled in."""

from dataclasses import dataclass
from typing import Any

from fuseproof.functional.arrays import Array, Arrays, Shape
from fuseproof.functional.rows import listed
from fuseproof.program import Type

CONVOLUTIONS = [f"conv{axes}d" for axes in (1, 2, 3)]
TRANSPOSED_CONVOLUTIONS = [f"conv_transpose{axes}d" for axes in (1, 2)]
MAX_POOLS = [f"max_pool{axes}d" for axes in (1, 2, 3)]
AVERAGE_POOLS = [f"avg_pool{axes}d" for axes in (1, 2, 3)]


@dataclass
class Windows:
    input: Array  # It has a batch axis, and at least 32 bits.
    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape
    output_padding: Shape
    result: Shape  # This has the batch axis too.


def windows_of(to: Arrays, op: str, args: dict[str, Any], result: Type) -> Windows:
    axes = int(op[-2])

    def per_axis(name: str, default: Shape) -> Shape:
        given = listed(args.get(name)) or default
        return given * axes if len(given) == 1 else given

    x = to.widened(args.get("input") or args["self"])
    batch = [1] * (axes + 2 - x.rank)
    kernel = args["weight"].shape[2:] if "weight" in args else per_axis("kernel_size", [])
    return Windows(
        to.reshape(x, batch + x.shape),
        kernel,
        per_axis("stride", kernel),
        per_axis("padding", [0]),
        per_axis("dilation", [1]),
        per_axis("output_padding", [0]),
        batch + result.shape,
    )
