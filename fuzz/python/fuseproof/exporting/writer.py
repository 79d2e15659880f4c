"""The text of a case."""

import math
import re

import torch

from fuseproof import UnsupportedError
from fuseproof.emit.literals import shortest_text
from fuseproof.program import TORCH_DTYPES

OUR_DTYPES = {getattr(torch, theirs): ours for ours, theirs in TORCH_DTYPES.items()}
# Floats beyond this many in one storage are not listed, but drawn with the same spread.
MOST_LISTED = 1 << 18


class Name(str):
    """A value, with its %."""


def dtype_name(dtype: torch.dtype) -> str:
    if dtype not in OUR_DTYPES:
        raise UnsupportedError(f"the dtype {dtype} is not supported")
    return OUR_DTYPES[dtype]


def argument_text(arg: object) -> str:
    match arg:
        case Name():
            return arg
        case None | bool():
            return str(arg).lower()
        case int() | float():
            return repr(arg)
        case str():
            return f'"{arg}"'
        case torch.dtype():
            return dtype_name(arg)
        case list() | tuple():
            return "[" + ", ".join(map(argument_text, arg)) + "]"
    raise UnsupportedError(f"the argument {arg!r} is not supported")


def is_row_major(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_contiguous())


class BlockWriter:
    """The statements of the graph, or of the `inputs` block."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._taken: set[str] = set()

    def new_name(self, wish: str) -> Name:
        stem = name = re.sub(r"\W+", "_", wish, flags=re.ASCII).strip("_") or "x"
        for number in range(1, len(self._taken) + 2):
            if name not in self._taken:
                break
            name = f"{stem}_{number}"
        self._taken.add(name)
        return Name(f"%{name}")

    def add_all(self, count: int, op: str, *args: object, wish: str = "", **keywords: object) -> list[Name]:
        names = [self.new_name(wish or op) for _ in range(count)]
        words = [*map(argument_text, args), *(f"{key}={argument_text(arg)}" for key, arg in keywords.items())]
        self.lines.append(f"{', '.join(names)}{' = ' * (count > 0)}{op}({', '.join(words)})")
        return names

    def add(self, op: str, *args: object, wish: str = "", **keywords: object) -> Name:
        return self.add_all(1, op, *args, wish=wish, **keywords)[0]

    def add_data(self, data: torch.Tensor, wish: str, may_draw: bool = False) -> Name:
        """A fresh, contiguous tensor with those values."""
        shape, dtype = list(data.shape), data.dtype
        flat = data.detach().cpu().flatten()
        if flat.numel() > 1 and len(set(map(repr, flat[:2].tolist()))) == 1 and bool((flat == flat[0]).all()):
            return self.add("full", shape, flat[0].item(), dtype=dtype, wish=wish)
        if may_draw and dtype.is_floating_point and flat.numel() > MOST_LISTED:
            self.lines.append("# Too many to list: random numbers of the same spread stand in for them.")
            drawn = self.add("randn", shape, dtype=dtype, seed=len(self.lines), wish=wish)
            spread = flat.double().nan_to_num(0, 0, 0).square().mean().sqrt().item()
            self.add_all(0, "mul_", drawn, spread if math.isfinite(spread) else 1.0)
            if bool((flat >= 0).all()):
                self.add_all(0, "abs_", drawn)
            return drawn
        texts = [shortest_text(n, dtype_name(dtype)) if math.isfinite(n) else repr(n) for n in flat.tolist()]
        return self.add("tensor", Name(f"[{', '.join(texts).lower()}]"), shape=shape, dtype=dtype, wish=wish)

    def with_strides_of(self, fresh: Name, tensor: torch.Tensor) -> Name:
        """Our fresh results are contiguous. A later view sees PyTorch's choice of strides, so that is copied."""
        if is_row_major(tensor) and tensor.storage_offset() == 0:
            return fresh
        order = sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis))
        if is_row_major(tensor.permute(order)) and tensor.storage_offset() == 0:
            laid_out = self.add("clone", self.add("permute", fresh, order))
            return self.add("permute", laid_out, [order.index(axis) for axis in range(tensor.dim())])
        storage = self.add("zeros", [tensor.untyped_storage().nbytes() // tensor.element_size()], dtype=tensor.dtype)
        spread = self.add("as_strided", storage, list(tensor.shape), tensor.stride(), tensor.storage_offset())
        self.add_all(0, "copy_", spread, fresh)
        return spread

    def text(self, heading: str, results: list[Name]) -> str:
        lines = [*self.lines, f"return {', '.join(results)}".rstrip()]
        return "\n".join([f"{heading} {{", *(f"  {line}" for line in lines), "}\n"])
