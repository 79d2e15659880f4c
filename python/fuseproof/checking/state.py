"""All that a call can change, as it was before the first call, so that each run starts from the same state.

The state is found in two ways. A walk from the function and its arguments finds objects and tensors, and gives them
the names that the user knows. Any other tensor is adopted when an operator first uses it.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from fuseproof.checking import generators
from fuseproof.checking.objects import SCALARS, Contents, Holder, as_tensor, holders_of, is_users_object, path_to
from fuseproof.checking.tensors import fills_its_storage, is_float, is_plain, same_bytes
from fuseproof.checking.unsharing import make_private
from fuseproof.storages import place_of, storage_id, whole_storage

# A larger storage that is neither an argument nor a parameter, such as a data set, is copied only once it is used.
MOST_BYTES_COPIED_UNUSED = 16 << 20


def is_same(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, SCALARS) and a == b)


@dataclass
class KeptHolder:
    owner: str
    holder: Holder
    contents: Contents
    # A library may keep flags that tell whether it is being compiled, so only the user's own flags are compared.
    is_users: bool

    def has_changed(self) -> bool:
        now = self.holder.read()
        return len(now) != len(self.contents) or not all(
            key in now and is_same(now[key], value) for key, value in self.contents.items()
        )


class KeptTensor:
    def __init__(self, name: str, tensor: torch.Tensor) -> None:
        self.name = name
        self.tensor = tensor
        # The code may give the tensor another shape or storage, and this view keeps the first.
        self.as_found = tensor.detach()
        self.requires_grad = tensor.requires_grad
        self.is_leaf = tensor.is_leaf
        self.grad = tensor.grad if tensor.is_leaf else None
        self.sparse_data = tensor.detach().clone() if tensor.is_sparse else None
        self.version = None if tensor.is_inference() else tensor._version

    def has_moved(self) -> bool:
        return is_plain(self.as_found) and place_of(self.tensor) != place_of(self.as_found)

    def forget_history(self) -> None:
        """A write of a value that needs gradients has made the tensor a part of that run's autograd graph."""
        if self.is_leaf and self.tensor._base is None and self.tensor.grad_fn is not None:
            self.tensor.detach_()

    def restore(self) -> None:
        tensor = self.tensor
        if self.has_moved():
            tensor.data = self.as_found
        if self.sparse_data is not None and self.version is not None and tensor._version != self.version:
            with torch.no_grad():
                tensor.copy_(self.sparse_data)
        if self.is_leaf and tensor.is_leaf:
            if tensor.requires_grad != self.requires_grad:
                tensor.requires_grad_(self.requires_grad)
            if tensor.grad is not self.grad:
                tensor.grad = self.grad
        # Autograd refuses to use a tensor that the user's own graph has saved, if its version has changed since.
        if self.version is not None and tensor._version != self.version:
            torch._C._autograd._unsafe_set_version_counter((tensor,), (self.version,))


class KeptStorage:
    def __init__(self, name: str, tensor: torch.Tensor) -> None:
        self.name = name
        self.tensor = tensor.detach()
        self.saved: torch.Tensor | None = None
        # A run wrote to it, though perhaps only what it held already.
        self.is_written = False
        self.is_trained = tensor.requires_grad

    def save(self) -> None:
        if self.saved is None:
            make_private(self.tensor.untyped_storage())
            self.saved = whole_storage(self.tensor, torch.uint8).clone()

    def has_changed(self) -> bool:
        return self.saved is not None and not same_bytes(whole_storage(self.tensor, torch.uint8), self.saved)

    @property
    def label(self) -> str:
        return self.name if fills_its_storage(self.tensor) else f"the storage of {self.name}"

    def as_numbers(self, data: torch.Tensor) -> torch.Tensor:
        """Reads these bytes as the storage's tensor does, or as a flat array if that covers only a part."""
        whole = whole_storage(data, self.tensor.dtype)
        if fills_its_storage(self.tensor) and whole.numel() == self.tensor.numel():
            return whole.as_strided(self.tensor.shape, self.tensor.stride())
        return whole

    def restore(self) -> None:
        assert self.saved is not None
        if self.tensor.untyped_storage().nbytes() != self.saved.numel():
            self.tensor.untyped_storage().resize_(self.saved.numel())
        whole_storage(self.tensor, torch.uint8).copy_(self.saved)


class State:
    def __init__(self, arguments: list[tuple[str, object]], function: object) -> None:
        self.holders: list[KeptHolder] = []
        self.tensors: dict[int, KeptTensor] = {}
        self.storages: dict[int, KeptStorage] = {}
        self.generators: list[object] = [*generators.pytorchs_generators(), *generators.other_generators()]
        # The objects are kept with their names, so that no other takes the id of one.
        self.objects: dict[int, tuple[str, object]] = {}
        self._names: set[str] = set()
        self._walk(arguments, is_argument=True)
        self._walk([("self", function)], is_argument=False)
        accesses = filter(None, map(generators.access_to, self.generators))
        self._generator_states = [(put, get()) for get, put in accesses]

    def _unique(self, name: str) -> str:
        while name in self._names:
            name += "'"
        self._names.add(name)
        return name

    def _walk(self, roots: list[tuple[str, object]], is_argument: bool) -> None:
        """It goes breadth first, so that each object gets its shortest name."""
        pending = deque(roots)
        while pending:
            name, thing = pending.popleft()
            if isinstance(thing, SCALARS) or id(thing) in self.objects:
                continue
            self.objects[id(thing)] = name, thing
            if (tensor := as_tensor(thing)) is not None:
                self.adopt(tensor, name, is_used=is_argument or isinstance(tensor, torch.nn.Parameter))
                hooks = (tensor._backward_hooks, tensor._post_accumulate_grad_hooks)
                pending.extend((f"a hook of {name}", hook) for table in hooks if table for hook in table.values())
            elif generators.access_to(thing):
                self.generators.append(thing)
            else:
                for holder in holders_of(thing):
                    self.holders.append(kept := KeptHolder(name, holder, holder.read(), is_users_object(thing)))
                    pending.extend(
                        (path_to(holder, name, key, position), value)
                        for position, (key, value) in enumerate(kept.contents.items())
                        if not isinstance(value, SCALARS)
                    )

    def adopt(self, tensor: torch.Tensor, name: str, is_used: bool) -> None:
        if torch.nn.parameter.is_lazy(tensor):
            raise ValueError(f"{name} is not initialised yet; call the module once before it is checked")
        if id(tensor) in self.tensors:
            return
        kept = self.tensors[id(tensor)] = KeptTensor(self._unique(name), tensor)
        if is_plain(tensor):
            storage = self.storages.setdefault(storage_id(tensor), KeptStorage(kept.name, tensor))
            # Floats that are read as integers would be held to their last bit.
            if is_float(tensor) and not is_float(storage.tensor):
                storage.name, storage.tensor = kept.name, tensor.detach()
            if is_used or tensor.untyped_storage().nbytes() <= MOST_BYTES_COPIED_UNUSED:
                storage.save()
        if tensor._base is not None:
            self.adopt(tensor._base, f"{name}._base", is_used)
        if kept.grad is not None:
            self.adopt(kept.grad, f"{name}.grad", is_used=False)

    def leaves(self) -> Iterator[KeptTensor]:
        """Yields the tensors at which gradients arrive."""
        return (kept for kept in self.tensors.values() if kept.is_leaf and kept.requires_grad and kept.tensor.is_leaf)

    def with_history(self) -> list[KeptTensor]:
        """Returns the tensors that belong to an autograd graph of the user's."""
        return [kept for kept in self.tensors.values() if not kept.is_leaf and kept.tensor.requires_grad]

    def forget_history(self) -> None:
        for kept in self.tensors.values():
            kept.forget_history()

    def restore(self, is_thorough: bool) -> None:
        """Reading all the weights is slow, so only a thorough restoration looks for writes that no run has shown."""
        self.forget_history()
        for storage in self.storages.values():
            if storage.is_written or (is_thorough and storage.has_changed()):
                storage.restore()
        for kept in self.tensors.values():
            kept.restore()
        for held in self.holders:
            if held.has_changed():
                held.holder.write(held.contents)
        for put, state in self._generator_states:
            put(state)
