"""What a training step changes besides the bytes of tensors: gradients, autograd's history and optimizers' state."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

BACKWARD = (torch.Tensor.backward, torch.autograd.backward)


def is_leaf(tensor: torch.Tensor) -> bool:
    # Asking some views for their history raises once their base has been written.
    return (tensor._base is None or not tensor._base.requires_grad) and bool(tensor.is_leaf)


def leaves_under(roots: list[torch.Tensor]) -> list[torch.Tensor]:
    """The tensors whose `.grad` a backward pass from these would change."""
    pending = [root.grad_fn for root in roots if root.grad_fn]
    seen = dict.fromkeys(pending)
    while pending:
        for node, _ in pending.pop().next_functions:
            if node is not None and node not in seen:
                seen[node] = None
                pending.append(node)
    return [node.variable for node in seen if hasattr(node, "variable")]


@dataclass
class Leaf:
    tensor: torch.Tensor
    requires_grad: bool
    grad: torch.Tensor | None

    def restore(self) -> None:
        tensor = self.tensor
        # A tensor gets a history when a value that has one is written to it, as to a cache of keys and values.
        if not is_leaf(tensor) and tensor._base is None:
            tensor.detach_()
        elif not is_leaf(tensor):
            # A view cannot be detached in place, and cannot be swapped while a graph of the user's still holds it.
            with suppress(RuntimeError):
                torch.utils.swap_tensors(tensor, tensor.detach())
        if is_leaf(tensor) and tensor.requires_grad != self.requires_grad:
            tensor.requires_grad_(self.requires_grad)
        if is_leaf(tensor) and tensor.grad is not self.grad:
            tensor.grad = self.grad


class TrainingState:
    """Each part is saved when the code first touches it."""

    def __init__(self) -> None:
        self._leaves: dict[int, Leaf] = {}
        self._optimizers: dict[torch.optim.Optimizer, dict[torch.Tensor, dict[str, Any]]] = {}

    def see(self, func: object, tensors: list[torch.Tensor]) -> None:
        bases = [tensor._base for tensor in tensors if tensor._base is not None]
        for tensor in bases + tensors + (leaves_under(tensors) if func in BACKWARD else []):
            if id(tensor) not in self._leaves and is_leaf(tensor):
                self._leaves[id(tensor)] = Leaf(tensor, tensor.requires_grad, tensor.grad)

    @contextmanager
    def watching_optimizers(self) -> Iterator[None]:
        def save(optimizer: torch.optim.Optimizer, *_: object) -> None:
            self._optimizers.setdefault(optimizer, {param: dict(state) for param, state in optimizer.state.items()})

        with register_optimizer_step_pre_hook(save):
            yield

    def gradients(self) -> dict[int, torch.Tensor]:
        """By the id of the tensor that has it now."""
        leaves = {key: leaf.tensor for key, leaf in self._leaves.items() if is_leaf(leaf.tensor)}
        return {key: tensor.grad for key, tensor in leaves.items() if tensor.grad is not None}

    def optimizer_states(self) -> list[object]:
        return [optimizer.state for optimizer in self._optimizers]

    def restore(self) -> None:
        for optimizer, states in self._optimizers.items():
            optimizer.state.clear()
            optimizer.state.update(states)
        for leaf in self._leaves.values():
            leaf.restore()
