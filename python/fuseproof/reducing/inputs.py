"""The arguments of a program under reduction, as values that can be changed, and spelled as Python."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from fuseproof import UnsupportedError
from fuseproof.checking.tensors import fills_its_storage, is_plain
from fuseproof.storages import storage_id, whole_storage

MOST_ELEMENTS_LISTED = 48
DATA = "DATA"


@dataclass(frozen=True, eq=False)
class Block:
    """A storage, as a contiguous tensor."""

    data: torch.Tensor
    # With a scale, the data are replaced by seeded random numbers of that size.
    scale: float | None = None


@dataclass(frozen=True, eq=False)
class Input:
    """A tensor. Inputs that have one block share their storage."""

    block: Block
    # These are the method calls that lead from the block to the tensor.
    view: str = ""
    requires_grad: bool = False
    is_parameter: bool = False

    @property
    def can_be_resized(self) -> bool:
        return "as_strided" not in self.view

    def tensor(self) -> torch.Tensor:
        tensor: torch.Tensor = eval(f"data{self.view}", {"torch": torch, "data": self.block.data})
        return tensor


Calls = tuple[tuple[object, ...], ...]


def inputs_in(calls: object) -> list[Input]:
    return list(dict.fromkeys(leaf for leaf in pytree.tree_leaves(calls) if isinstance(leaf, Input)))


def with_inputs(calls: Calls, changes: Mapping[Input, Input]) -> Calls:
    mapped: Calls = pytree.tree_map_only(Input, lambda each: changes.get(each, each), calls)
    return mapped


def _memory_order(tensor: torch.Tensor) -> list[int]:
    axes = range(tensor.dim())
    return list(axes) if tensor.is_contiguous() else sorted(axes, key=lambda axis: -tensor.stride(axis))


def _view_of(block: Block, tensor: torch.Tensor) -> str:
    order = _memory_order(tensor)
    view = ".conj()" if tensor.is_conj() else ""
    if (
        tensor.dtype == block.data.dtype
        and fills_its_storage(tensor)
        and tensor.permute(order).shape == block.data.shape
    ):
        inverse = [order.index(axis) for axis in range(tensor.dim())]
        return (f".permute({', '.join(map(str, inverse))})" if order != sorted(order) else "") + view
    cast = f".flatten().view({tensor.dtype})" if tensor.dtype != block.data.dtype else ""
    return f"{cast}.as_strided({tuple(tensor.shape)}, {tensor.stride()}, {tensor.storage_offset()}){view}"


def described(values: Sequence[object]) -> tuple[Any, ...]:
    """Copies the values, with an `Input` for each tensor. Tensors that share a storage still do."""
    tensors = {id(leaf): leaf for leaf in pytree.tree_leaves(list(values)) if isinstance(leaf, torch.Tensor)}
    blocks: dict[int, Block] = {}
    inputs = {}
    for tensor in tensors.values():
        if not is_plain(tensor):
            raise UnsupportedError("a script cannot hold a sparse, nested or quantized tensor, or a tensor subclass")
    # A tensor that covers its storage gives the block its shape.
    for tensor in sorted(tensors.values(), key=lambda tensor: not fills_its_storage(tensor)):
        if storage_id(tensor) not in blocks:
            data = whole_storage(tensor, tensor.dtype).clone()
            shape = tensor.permute(_memory_order(tensor)).shape if fills_its_storage(tensor) else data.shape
            blocks[storage_id(tensor)] = Block(data.view(shape))
        block = blocks[storage_id(tensor)]
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        inputs[id(tensor)] = Input(block, _view_of(block, tensor), tensor.requires_grad, is_parameter)
    return tuple(pytree.tree_map_only(torch.Tensor, lambda tensor: inputs[id(tensor)], list(values)))


def literal(value: object, spell_input: Callable[[Input], str] | None = None) -> str:
    if isinstance(value, Input) and spell_input:
        return spell_input(value)
    if type(value) is float and not math.isfinite(value):
        return f'float("{value}")'
    if type(value) in (bool, int, float, complex, str, bytes, type(None), type(...), torch.dtype, torch.Size):
        return repr(value)
    if isinstance(value, torch.device):
        return f'torch.device("{value}")'
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(part, spell_input)}" for key, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        parts = ", ".join(literal(part, spell_input) for part in value)
        return f"[{parts}]" if isinstance(value, list) else f"({parts}{',' * (len(value) == 1)})"
    raise UnsupportedError(f"a script that needs only torch cannot make a {type(value).__name__}")


def _random(block: Block) -> str:
    data = block.data
    where = f', device="{data.device}"' * (not data.is_cpu)
    if data.dtype == torch.bool:
        return f"(torch.rand({tuple(data.shape)}{where}) < 0.5)"
    if not (data.is_floating_point() or data.is_complex()):
        least, most = (int(data.min()), int(data.max())) if data.numel() else (0, 0)
        kind = f", dtype={data.dtype}" * (data.dtype != torch.int64)
        return f"torch.randint({least}, {most + 1}, {tuple(data.shape)}{kind}{where})"
    kind = f", dtype={data.dtype}" * (data.dtype != torch.float32)
    scaling = f".mul_({block.scale:g})" * (block.scale != 1)
    return f"torch.randn({', '.join(map(str, data.shape)) or '()'}{kind}{where}){scaling}"


class Setup:
    """The statements that make the arguments, and the data that are too large to be listed in them."""

    def __init__(self, parameters: Sequence[str], calls: Calls) -> None:
        self.lines: list[str] = []
        self.data: dict[str, torch.Tensor] = {}
        self._names: dict[Input | Block, str] = {}
        self._taken: set[str] = set()
        self._users = Counter(each.block for each in inputs_in(calls))
        self.calls = [
            [self._argument(name, value) for name, value in zip(parameters, call, strict=True)] for call in calls
        ]

    def _argument(self, name: str, value: object) -> str:
        return literal(value, lambda each: self._names.get(each) or self._make(each, name))

    def _fresh(self, name: str) -> str:
        def candidates() -> Iterator[str]:
            yield name
            yield from (f"{name}_{number}" for number in range(2, len(self._taken) + 3))

        self._taken.add(fresh := next(each for each in candidates() if each not in self._taken))
        return fresh

    def _block(self, block: Block, name: str) -> str:
        data = block.data
        if block.scale is not None:
            return _random(block)
        if 0 < data.numel() <= MOST_ELEMENTS_LISTED and not data.is_complex():
            kind = f", dtype={data.dtype}" * (data.dtype not in (torch.float32, torch.int64, torch.bool))
            where = f', device="{data.device}"' * (not data.is_cpu)
            return f"torch.tensor({literal(data.tolist())}{kind}{where})"
        self.data[name] = data
        return f'{DATA}["{name}"].clone()'

    def _make(self, each: Input, name: str) -> str:
        name = self._names[each] = self._fresh(name)
        if self._users[each.block] > 1 and each.block not in self._names:
            base = self._names[each.block] = self._fresh(f"{name}_base")
            self.lines.append(f"{base} = {self._block(each.block, base)}")
        text = (self._names.get(each.block) or self._block(each.block, name)) + each.view
        if each.is_parameter:
            text = f"torch.nn.Parameter({text}{', requires_grad=False' * (not each.requires_grad)})"
        elif each.requires_grad:
            text += ".detach()" * (each.block in self._names or bool(each.view)) + ".requires_grad_()"
        self.lines.append(f"{name} = {text}")
        return name
