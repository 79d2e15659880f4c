"""The text of a case."""

import re
from collections import Counter

import torch

from fuseproof import UnsupportedError
from fuseproof.program import TORCH_DTYPES

OUR_DTYPES = {getattr(torch, theirs): ours for ours, theirs in TORCH_DTYPES.items()}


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
        self._last_numbers: Counter[str] = Counter()

    def new_name(self, wish: str) -> Name:
        stem = name = re.sub(r"\W+", "_", wish, flags=re.ASCII).strip("_") or "x"
        while name in self._taken:
            self._last_numbers[stem] += 1
            name = f"{stem}_{self._last_numbers[stem]}"
        self._taken.add(name)
        return Name(f"%{name}")

    def add_all(self, count: int, op: str, *args: object, wish: str = "", **keywords: object) -> list[Name]:
        names = [self.new_name(wish or op) for _ in range(count)]
        words = [*map(argument_text, args), *(f"{key}={argument_text(arg)}" for key, arg in keywords.items())]
        self.lines.append(f"{', '.join(names)}{' = ' * (count > 0)}{op}({', '.join(words)})")
        return names

    def add(self, op: str, *args: object, wish: str = "", **keywords: object) -> Name:
        return self.add_all(1, op, *args, wish=wish, **keywords)[0]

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
