"""The tensors that the code did not make itself, as they were before it ran."""

from dataclasses import dataclass

import torch

from fuseproof import UnsupportedError
from fuseproof.exporting.data import MOST_LISTED, add_listed, numbers_to_list
from fuseproof.exporting.memory import Snapshot, fills_its_storage
from fuseproof.exporting.statements import Line, Name, lines_of
from fuseproof.exporting.writer import Writer
from fuseproof.storages import place_of, storage_id, whole_storage

# A number takes at most 26 bytes, so this many stay under the 32 MiB that a case may take.
MOST_LISTED_WITHOUT_A_FILE = 1 << 20
MOST_LISTED_BESIDE_A_FILE = 1 << 16


def add_window(writer: Writer, base: Name, dtype: torch.dtype, tensor: torch.Tensor, wish: str = "") -> Name:
    """The tensor, as a view of `base`, which has that dtype and the same storage."""
    if dtype != tensor.dtype:
        elements = tensor.untyped_storage().nbytes() // dtype.itemsize
        base = writer.add("view", writer.add("as_strided", base, [elements], [1], 0), dtype=tensor.dtype)
    return writer.add("as_strided", base, list(tensor.shape), tensor.stride(), tensor.storage_offset(), wish=wish)


@dataclass
class Argument:
    name: Name
    tensor: torch.Tensor
    # The code may give the tensor another shape or storage, and this view keeps the first.
    as_passed: torch.Tensor


class Inputs:
    def __init__(self) -> None:
        self.arguments: list[Argument] = []
        self._first_in: dict[int, Argument] = {}
        self.snapshot = Snapshot()

    def add(self, tensor: torch.Tensor, name: Name) -> None:
        self.arguments.append(Argument(name, tensor, tensor.data))
        self._first_in.setdefault(storage_id(tensor), self.arguments[-1])
        self.snapshot.keep(tensor)

    def storages(self) -> set[int]:
        return set(self._first_in)

    def moved(self) -> list[torch.Tensor]:
        """Those that the code gave another shape or storage."""
        return [each.tensor for each in self.arguments if place_of(each.tensor) != place_of(each.as_passed)]

    def restore(self) -> None:
        for each in reversed(self.arguments):
            if place_of(each.tensor) != place_of(each.as_passed):
                each.tensor.data = each.as_passed
        self.snapshot.restore()

    def _to_load(self, data: dict[int, torch.Tensor], has_file: bool) -> set[int]:
        """The storages that are too large to list."""
        counts = {storage: numbers_to_list(values) for storage, values in data.items()}
        if not has_file and sum(counts.values()) > MOST_LISTED_WITHOUT_A_FILE:
            largest = self._first_in[max(counts, key=counts.__getitem__)].name[1:]
            raise UnsupportedError(
                f"the inputs have {sum(counts.values()):,} numbers, most of them in {largest}, and the text of a case "
                f"can list {MOST_LISTED_WITHOUT_A_FILE:,}. Give export a path, and it writes them to a file beside it"
            )
        loaded, room = set(), MOST_LISTED_BESIDE_A_FILE
        for storage in sorted(counts, key=counts.__getitem__):
            room -= counts[storage]
            if has_file and (counts[storage] > MOST_LISTED or room < 0):
                loaded.add(storage)
        return loaded

    def block(self, data_file: str | None) -> tuple[list[Line], dict[str, torch.Tensor]]:
        """The `inputs` block, and the tensors that it loads from that file. The tensors must have been restored."""
        data = {
            storage: x if fills_its_storage(x := first.as_passed) else whole_storage(x, x.dtype)
            for storage, first in self._first_in.items()
        }
        to_load = self._to_load(data, data_file is not None)
        writer = Writer()
        bases: dict[int, Name] = {}
        loaded: dict[str, torch.Tensor] = {}
        for each in self.arguments:
            storage = storage_id(each.as_passed)
            values = data[storage]
            is_base = each is self._first_in[storage] and fills_its_storage(each.as_passed)
            wish = each.name[1:] + "_storage" * (not is_base)
            writer.origin = f"cannot export the input {each.name[1:]}"
            if storage not in bases and storage in to_load:
                key = f"{wish}.{len(loaded)}" if wish in loaded else wish
                loaded[key] = values
                bases[storage] = writer.add("load", data_file, key, list(values.shape), dtype=values.dtype, wish=wish)
            elif storage not in bases:
                bases[storage] = add_listed(writer, values, wish)
            base = bases[storage]
            writer.block.results.append(
                base if is_base else add_window(writer, base, values.dtype, each.as_passed, each.name)
            )
        return lines_of("inputs", writer.block), loaded
