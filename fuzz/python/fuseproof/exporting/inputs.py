"""The tensors that the code did not make itself, as they were before it ran."""

from dataclasses import dataclass

import torch

from fuseproof import UnsupportedError
from fuseproof.exporting.writer import BlockWriter, Name, is_row_major


def storage_id(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def whole_storage(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(tensor.untyped_storage())


@dataclass
class Kept:
    name: Name
    dtype: torch.dtype
    live: torch.Tensor
    saved: torch.Tensor


class Inputs:
    def __init__(self) -> None:
        self._block = BlockWriter()
        self._storages: dict[int, Kept] = {}
        self._arguments: list[Name] = []

    def add(self, tensor: torch.Tensor, wish: str) -> None:
        if tensor.layout != torch.strided or tensor.is_meta or type(tensor.data) is not torch.Tensor:
            raise UnsupportedError(f"{wish} is not a plain tensor with data")
        shape = list(tensor.shape)
        fills_it = is_row_major(tensor) and tensor.nbytes == tensor.untyped_storage().nbytes()
        is_new = storage_id(tensor) not in self._storages
        if is_new:
            data = tensor if fills_it else whole_storage(tensor, tensor.dtype)
            name = self._block.add_data(data, wish if fills_it else f"{wish}_storage", may_draw=True)
            live = whole_storage(tensor, torch.uint8)
            self._storages[storage_id(tensor)] = Kept(name, tensor.dtype, live, live.clone())
        kept = self._storages[storage_id(tensor)]
        argument = kept.name
        if kept.dtype != tensor.dtype:
            argument = self._block.add("view", self._block.add("view", argument, [-1]), dtype=tensor.dtype)
        if not (is_new and fills_it):
            argument = self._block.add(
                "as_strided", argument, shape, tensor.stride(), tensor.storage_offset(), wish=wish
            )
        self._arguments.append(argument)

    def restore(self) -> None:
        for kept in self._storages.values():
            if not torch.equal(kept.live, kept.saved):
                kept.live.copy_(kept.saved)

    def text(self) -> str:
        return self._block.text("inputs", self._arguments)
