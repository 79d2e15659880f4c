"""Tensors that have a layout and a storage, and no data worth reading.

A proof holds for all data, so nothing needs to be computed. A view is made for real. Any other operator only gives
the layouts of its results, and memory that is never touched costs nothing, however wide the model is.
"""

import contextlib
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import _disable_current_modes

from fuseproof.checking.tensors import dtype_name, is_plain
from fuseproof.inductor.patching import NotUnderstoodError
from fuseproof.storages import storage_id, whole_storage

# Up to this size, running an operator on zeros is quicker than asking a fake tensor, and gives the true strides.
SMALL_BYTES = 1 << 15
MOST_BYTES_HASHED = 1 << 22
View = tuple[int, int, str, int, tuple[int, ...], tuple[int, ...]]


@dataclass(frozen=True)
class Layout:
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    storage_bytes: int
    device: torch.device

    @staticmethod
    def of(tensor: torch.Tensor) -> "Layout":
        if not isinstance(tensor, FakeTensor) and not is_plain(tensor):
            raise NotUnderstoodError("a tensor is sparse, nested, quantized, on the meta device or of a subclass")
        if tensor.is_conj() or tensor.is_neg():
            raise NotUnderstoodError("a tensor is a conjugate or negative view")
        size = tensor.untyped_storage().nbytes()
        return Layout(
            tensor.dtype, tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()), size, tensor.device
        )


def mapped(change: Callable[[Any], Any], kind: type, tree: Any) -> Any:
    """Changes the things of one kind among an operator's arguments or results."""
    if isinstance(tree, kind):
        return change(tree)
    if isinstance(tree, list | tuple):
        return (list if isinstance(tree, list) else tuple)(mapped(change, kind, part) for part in tree)
    return {key: mapped(change, kind, part) for key, part in tree.items()} if isinstance(tree, dict) else tree


def empty_with(layout: Layout) -> torch.Tensor:
    elements = -(-layout.storage_bytes // layout.dtype.itemsize)
    make = torch.zeros if layout.storage_bytes <= SMALL_BYTES else torch.empty
    whole = make(elements, dtype=layout.dtype, device=layout.device)
    return whole.as_strided(layout.shape, layout.strides, layout.offset).detach()


class Memory:
    """The storages of one run, which all of its traces number alike. It keeps them alive, so that no id is reused."""

    def __init__(self) -> None:
        self.rows: list[list[Any]] = []
        self._numbers: dict[int, int] = {}
        self._kept: list[torch.UntypedStorage] = []
        self._layouts: dict[str, object] = {}
        self._faker: FakeTensorMode | None = None

    def add(self, tensor: torch.Tensor, name: str = "", constant: str = "") -> torch.Tensor:
        if storage_id(tensor) not in self._numbers:
            self._numbers[storage_id(tensor)] = len(self.rows)
            self._kept.append(tensor.untyped_storage())
            self.rows.append([tensor.untyped_storage().nbytes(), name, constant])
        return tensor

    def new(self, layout: Layout, name: str = "") -> torch.Tensor:
        return self.add(empty_with(layout), name)

    def number_of(self, tensor: torch.Tensor) -> int:
        """A storage that was not made here is a constant of one of the programs, and has real data."""
        if storage_id(tensor) not in self._numbers:
            self.add(tensor, constant=_identity_of(tensor))
        return self._numbers[storage_id(tensor)]

    def is_constant(self, tensor: torch.Tensor) -> bool:
        return bool(self.rows[self.number_of(tensor)][2])

    def view_of(self, tensor: torch.Tensor) -> View:
        size = tensor.element_size()
        offset = int(tensor.storage_offset()) * size
        return self.number_of(tensor), offset, dtype_name(tensor.dtype), size, tuple(tensor.shape), tensor.stride()

    def layouts_of(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any], is_pure: bool) -> Any:
        """Returns the operator's results, with a `Layout` in the place of each tensor."""
        given: list[Layout] = []
        described = mapped(lambda x: given.append(Layout.of(x)) or given[-1], torch.Tensor, (args, kwargs))  # type: ignore[func-returns-value]
        if is_pure and given and all(each.storage_bytes <= SMALL_BYTES for each in given):
            # Zeros are not valid for every operator, as for an integer divisor.
            with contextlib.suppress(RuntimeError, IndexError, ZeroDivisionError):
                return mapped(Layout.of, torch.Tensor, operator(*args, **kwargs))
        key = f"{operator}{described}"
        if key not in self._layouts:
            self._faker = self._faker or FakeTensorMode()
            with self._faker:
                fake_args, fake_kwargs = mapped(empty_with, Layout, described)
                self._layouts[key] = mapped(Layout.of, torch.Tensor, operator(*fake_args, **fake_kwargs))
        return self._layouts[key]


def _identity_of(tensor: torch.Tensor) -> str:
    if tensor.untyped_storage().nbytes() > MOST_BYTES_HASHED:
        return f"storage {storage_id(tensor)}"
    with _disable_current_modes():
        return hashlib.sha256(bytes(whole_storage(tensor).tolist())).hexdigest()
