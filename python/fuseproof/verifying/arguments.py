"""The arguments of one run of a compiled graph, without their data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fuseproof.storages import storage_id
from fuseproof.verifying.dry import Layout, Memory


@dataclass(frozen=True)
class Argument:
    layout: Layout
    # Storages and tensors are numbered in the order of their first appearance.
    storage: int
    identity: int
    requires_grad: bool
    is_leaf: bool
    # AOTAutograd rebuilds arguments that overlap from the tensor that they are views of.
    base: "Argument | None"


def described(inputs: Sequence[object]) -> tuple[object, ...]:
    """Two runs whose descriptions are equal have one proof."""
    storages: dict[int, int] = {}
    identities: dict[int, int] = {}

    def describe(tensor: Tensor) -> Argument:
        layout = Layout.of(tensor)
        storage = storages.setdefault(storage_id(tensor), len(storages))
        identity = identities.setdefault(id(tensor), len(identities))
        base = None if tensor._base is None else describe(tensor._base)
        return Argument(layout, storage, identity, tensor.requires_grad, tensor.is_leaf, base)

    return tuple(describe(each) if isinstance(each, Tensor) else each for each in inputs)


def users_name(node: torch.fx.Node) -> str:
    """Dynamo calls an argument L['self']._modules['fc']._parameters['weight'], and the user self.fc.weight."""
    source = getattr(node, "_dynamo_source", None) or getattr(node.meta.get("grapharg"), "source", None)
    if source is None:
        return str(node.name)
    name = re.sub(r"\._(?:modules|parameters|buffers)\['(\w+)'\]", r".\1", source.name)
    return re.sub(r"\b[LG]\['(\w+)'\]", r"\1", name)


class StandIns:
    """Makes dry tensors with the layouts, the sharing and the autograd roles of the arguments, once for each trace."""

    def __init__(self, arguments: tuple[object, ...], names: list[str], memory: Memory) -> None:
        self._arguments = arguments
        self._wholes: dict[int, Tensor] = {}
        for argument, name in zip(arguments, names, strict=True):
            if isinstance(argument, Argument) and argument.storage not in self._wholes:
                size = argument.layout.storage_bytes
                layout = Layout(torch.uint8, (size,), (1,), 0, size, argument.layout.device)
                self._wholes[argument.storage] = memory.new(layout, name)

    def _plain(self, argument: Argument) -> Tensor:
        layout, whole = argument.layout, self._wholes[argument.storage]
        typed = whole[: layout.storage_bytes - layout.storage_bytes % layout.dtype.itemsize].view(layout.dtype)
        return typed.as_strided(layout.shape, layout.strides, layout.offset).detach()

    def make(self) -> tuple[list[Any], list[tuple[int, Tensor]]]:
        """Also returns the leaves at which gradients arrive, each with the position of its argument."""
        made: dict[int, Tensor] = {}
        leaves: list[tuple[int, Tensor]] = []

        def stand_in(argument: Argument, position: int) -> Tensor:
            if argument.identity in made:
                return made[argument.identity]
            layout, base = argument.layout, argument.base
            is_own_leaf = argument.requires_grad and argument.is_leaf
            if (
                base
                and base.layout.dtype == layout.dtype
                and base.requires_grad == argument.requires_grad
                and not is_own_leaf
            ):
                tensor = stand_in(base, position).as_strided(layout.shape, layout.strides, layout.offset)
            elif argument.requires_grad:
                leaves.append((position, self._plain(argument).requires_grad_()))
                tensor = leaves[-1][1] if argument.is_leaf else _Computed.apply(leaves[-1][1], self._plain(argument))
            else:
                tensor = self._plain(argument)
            return made.setdefault(argument.identity, tensor)

        with torch.enable_grad():
            given = [stand_in(x, i) if isinstance(x, Argument) else x for i, x in enumerate(self._arguments)]
        return given, leaves


class _Computed(torch.autograd.Function):
    """Gives a tensor a history that ends at a leaf, so that it may be written in place as the argument could."""

    @staticmethod
    def forward(context: Any, leaf: Tensor, tensor: Tensor) -> Tensor:
        return tensor.detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None
