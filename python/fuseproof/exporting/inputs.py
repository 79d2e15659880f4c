"""The tensors that the code did not make itself, as they were before it ran."""

import warnings
from dataclasses import dataclass

import torch

from fuseproof import UnsupportedError
from fuseproof.exporting.data import add_drawn, add_listed, is_like_a_mask, is_uniform
from fuseproof.exporting.writer import BlockWriter, Name, dtype_name, is_row_major

# How many floats are listed for one storage, and for all of them, which keeps a case under the 32 MiB that are read.
MOST_LISTED = 1 << 18
MOST_BYTES_LISTED = 24 << 20
BYTES_TO_LIST = {torch.float16: 12, torch.bfloat16: 11, torch.float32: 15, torch.float64: 24}


def storage_id(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def place_of(tensor: torch.Tensor) -> tuple[object, ...]:
    return storage_id(tensor), tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset()


def whole_storage(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(tensor.untyped_storage())


def fills_its_storage(tensor: torch.Tensor) -> bool:
    return is_row_major(tensor) and tensor.nbytes == tensor.untyped_storage().nbytes()


def add_window(block: BlockWriter, base: Name, dtype: torch.dtype, tensor: torch.Tensor, wish: str = "") -> Name:
    """The tensor, as a view of `base`, which has that dtype and the same storage."""
    if dtype != tensor.dtype:
        elements = tensor.untyped_storage().nbytes() // dtype.itemsize
        base = block.add("view", block.add("as_strided", base, [elements], [1], 0), dtype=tensor.dtype)
    return block.add("as_strided", base, list(tensor.shape), tensor.stride(), tensor.storage_offset(), wish=wish)


@dataclass
class Argument:
    name: str
    tensor: torch.Tensor
    # The code may give the tensor another shape or storage, and this view keeps the first.
    as_passed: torch.Tensor


class Inputs:
    def __init__(self) -> None:
        self._arguments: list[Argument] = []
        self._first_in: dict[int, Argument] = {}
        self._saved_bytes: dict[int, torch.Tensor] = {}

    def add(self, tensor: torch.Tensor, name: str) -> None:
        if tensor.layout != torch.strided or tensor.is_meta or tensor.is_neg() or type(tensor.data) is not torch.Tensor:
            raise UnsupportedError(f"{name} is not a plain tensor with data")
        dtype_name(tensor.dtype)
        self._arguments.append(Argument(name, tensor, tensor.data))
        if storage_id(tensor) not in self._first_in:
            self._first_in[storage_id(tensor)] = self._arguments[-1]
            self._saved_bytes[storage_id(tensor)] = whole_storage(tensor, torch.uint8).clone()

    def holds_storage_of(self, tensor: torch.Tensor) -> bool:
        return storage_id(tensor) in self._first_in

    def moved(self) -> list[torch.Tensor]:
        """Those that the code gave another shape or storage."""
        return [each.tensor for each in self._arguments if place_of(each.tensor) != place_of(each.as_passed)]

    def restore(self) -> None:
        for each in reversed(self._arguments):
            if place_of(each.tensor) != place_of(each.as_passed):
                each.tensor.data = each.as_passed
        for storage, saved in self._saved_bytes.items():
            live = whole_storage(self._first_in[storage].as_passed, torch.uint8)
            if not torch.equal(live, saved):
                live.copy_(saved)

    def _to_draw(self, data: dict[int, torch.Tensor]) -> list[int]:
        """The storages that are too large to list. Integers, masks and what is read as two dtypes are always listed."""
        views = [each.as_passed for each in self._arguments]
        reinterpreted = {storage_id(view) for view in views if view.dtype != data[storage_id(view)].dtype}
        floats = [key for key, x in data.items() if x.is_floating_point() and key not in reinterpreted]
        drawn, room = [], MOST_BYTES_LISTED
        for storage in sorted(floats, key=lambda key: data[key].numel()):
            x = data[storage]
            if not (is_uniform(x) or is_like_a_mask(x)):
                room -= x.numel() * BYTES_TO_LIST[x.dtype]
                drawn += [storage] * (x.numel() > MOST_LISTED or room < 0)
        return drawn

    def text(self) -> str:
        """The tensors must have been restored."""
        data = {
            storage: x if fills_its_storage(x := first.as_passed) else whole_storage(x, x.dtype)
            for storage, first in self._first_in.items()
        }
        drawn = self._to_draw(data)
        if drawn:
            names = [self._first_in[storage].name for storage in drawn]
            some = ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
            warnings.warn(
                f"too large to list: {some}. The case holds random numbers drawn from their values, "
                "so it does not give the results that your code gave",
                stacklevel=4,
            )
        block = BlockWriter()
        bases: dict[int, Name] = {}
        results = []
        for each in self._arguments:
            storage = storage_id(each.as_passed)
            is_base = each is self._first_in[storage] and fills_its_storage(each.as_passed)
            if storage not in bases:
                add = add_drawn if storage in drawn else add_listed
                bases[storage] = add(block, data[storage], each.name if is_base else f"{each.name}_storage")
            base = bases[storage]
            results.append(base if is_base else add_window(block, base, data[storage].dtype, each.as_passed, each.name))
        return block.text("inputs", results)
