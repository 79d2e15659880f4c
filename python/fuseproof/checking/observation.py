"""All that the caller can see after a call: its result, what it changed, and which tensors share memory."""

import dataclasses
import enum
import functools
import inspect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch

from fuseproof.checking.objects import SCALARS, as_tensor, holders_of, is_users_object, path_to
from fuseproof.checking.report import SourceLine
from fuseproof.checking.state import KeptStorage, KeptTensor, State, is_same
from fuseproof.checking.tensors import address_range, is_plain
from fuseproof.storages import whole_storage

RESULT = "result"


class Role(enum.Enum):
    RESULT = enum.auto()
    # The bytes of an argument, a parameter, a buffer or a captured tensor.
    STORAGE = enum.auto()
    # What the call put in an object, such as a cache or a counter.
    STATE = enum.auto()
    GRADIENT = enum.auto()


@dataclass
class Value:
    role: Role
    # A number is held as a tensor, and anything else as its description.
    data: torch.Tensor | str
    # The tensor that the code gave, or for a gradient the tensor whose gradient it is.
    source: torch.Tensor | None = None
    # PyTorch keeps notes of its own in objects, so a value that only the compiled code gives may not count.
    counts_alone: bool = True
    storage: KeptStorage | None = None
    lines: list[SourceLine] = field(default_factory=list)


@dataclass
class Observation:
    values: dict[str, Value] = field(default_factory=dict)
    # The pairs of tensors whose ranges of bytes overlap.
    sharing: set[tuple[str, str]] = field(default_factory=set)
    error: Exception | None = None
    is_error_in_backward: bool = False
    # These are values that cannot be compared.
    opaque: list[str] = field(default_factory=list)

    def freeze(self, is_last: bool, state: State) -> None:
        """Copies what a later call or the restoring of the state would change."""
        for value in self.values.values():
            if isinstance(value.data, torch.Tensor) and value.role != Role.GRADIENT:
                is_of_state = value.data.untyped_storage()._cdata in state.storages
                value.data = value.data.clone() if is_of_state or not is_last else value.data


def _dense(tensor: torch.Tensor) -> torch.Tensor | None:
    tensor = tensor.detach()
    if tensor.is_nested:
        return torch.cat([part.flatten() for part in tensor.unbind()])
    if tensor.is_quantized:
        return tensor.int_repr()
    if tensor._is_zerotensor():
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    dense = tensor if tensor.layout == torch.strided else tensor.to_dense()
    return dense.as_subclass(torch.Tensor).resolve_conj().resolve_neg() if is_plain(dense) else None


def _number(thing: object) -> torch.Tensor | None:
    if isinstance(thing, bool | enum.Enum) or not isinstance(thing, int | float | complex):
        return None
    if isinstance(thing, int):
        return torch.tensor(thing, device="cpu") if abs(thing) < 1 << 63 else None
    return torch.tensor(thing, dtype=torch.float64 if isinstance(thing, float) else torch.complex128, device="cpu")


class Observer:
    """Observes the calls of one run."""

    def __init__(self, state: State) -> None:
        self._state = state
        # The results of earlier calls stay alive, so that a buffer which is handed out twice shows as shared.
        self._earlier: dict[str, torch.Tensor] = {}
        self._calls = 0

    def _add(
        self, seen: Observation, path: str, thing: object, role: Role, is_plain_data: bool, inside: set[int]
    ) -> None:
        """In a library's objects only numbers and tensors count, since their flags may tell if they are compiled."""
        if (tensor := as_tensor(thing)) is not None:
            if (dense := _dense(tensor)) is not None:
                seen.values[path] = Value(role, dense, tensor, is_plain_data)
            elif hasattr(tensor, "__tensor_flatten__"):
                for name in tensor.__tensor_flatten__()[0]:
                    self._add(seen, f"{path}.{name}", getattr(tensor, name), role, is_plain_data, inside)
            else:
                seen.opaque.append(path)
        elif (number := _number(thing)) is not None:
            seen.values[path] = Value(role, number, None, is_plain_data)
        elif isinstance(thing, SCALARS):
            if is_plain_data and role == Role.RESULT:
                seen.values[path] = Value(role, repr(thing))
        elif isinstance(thing, set | frozenset):
            if is_plain_data and all(isinstance(part, SCALARS) and not isinstance(part, float) for part in thing):
                seen.values[path] = Value(role, f"{{{', '.join(sorted(map(repr, thing)))}}}")
        elif inspect.isroutine(thing) or isinstance(thing, type | functools.partial) or id(thing) in inside:
            return
        elif id(thing) not in self._state.objects or (role == Role.RESULT and isinstance(thing, list | tuple | dict)):
            is_record = dataclasses.is_dataclass(thing) or is_users_object(thing)
            for holder in holders_of(thing):
                for position, (key, part) in enumerate(holder.read().items()):
                    # The outputs of `transformers` have each entry as an item and as an attribute.
                    if holder.is_container or not (isinstance(thing, dict) and key in thing):
                        name = path_to(holder, path, key, position)
                        is_data = is_plain_data and (holder.is_container or is_record)
                        self._add(seen, name, part, role, is_data, inside | {id(thing)})
        elif is_plain_data and role == Role.RESULT:
            seen.values[path] = Value(role, self._state.objects[id(thing)][0])

    def _add_changes(self, seen: Observation) -> None:
        for kept in self._state.holders:
            if not kept.has_changed():
                continue
            now = kept.holder.read()
            for position, (key, thing) in enumerate(now.items()):
                was_there = key in kept.contents
                if not (was_there and is_same(kept.contents[key], thing)):
                    was_data = was_there and isinstance(kept.contents[key], int | float | torch.Tensor)
                    path = path_to(kept.holder, kept.owner, key, position)
                    self._add(seen, path, thing, Role.STATE, was_data, set())
                    if kept.is_users and was_there and isinstance(thing, bool | str):
                        seen.values[path] = Value(Role.STATE, repr(thing))
            if kept.holder.is_container and len(now) != len(kept.contents) and not kept.owner.endswith("hooks"):
                self._add(seen, f"len({kept.owner})", len(now), Role.STATE, True, set())
        for each in self._state.tensors.values():
            if each.has_moved():
                self._add(seen, f"{each.name} as it is left", each.tensor, Role.STATE, True, set())
            if each.is_leaf and each.tensor.grad_fn is None and each.tensor.grad is not each.grad:
                self._add(seen, f"{each.name}.grad", each.tensor.grad, Role.GRADIENT, True, set())
                if value := seen.values.get(f"{each.name}.grad"):
                    value.data, value.source = value.data.clone(), each.tensor  # type: ignore[union-attr]

    def after_forward(self, returned: object) -> Observation:
        seen = Observation()
        self._add(seen, RESULT, returned, Role.RESULT, True, set())
        self._add_changes(seen)
        return seen

    def add_gradient(self, seen: Observation, of: KeptTensor, gradient: torch.Tensor | None) -> None:
        path = f"the gradient of {of.name}"
        self._add(seen, path, gradient, Role.GRADIENT, True, set())
        if path in seen.values:
            seen.values[path].source = of.tensor

    def finish(self, seen: Observation, is_thorough: bool) -> None:
        self._add_sharing(seen)
        for storage in self._state.storages.values():
            storage.is_written = storage.is_written or (is_thorough and storage.has_changed())
            if storage.is_written:
                numbers = storage.as_numbers(whole_storage(storage.tensor, torch.uint8))
                seen.values[storage.label] = Value(Role.STORAGE, numbers, storage.tensor, storage=storage)

    def _add_sharing(self, seen: Observation) -> None:
        given = {
            path: value.source
            for path, value in seen.values.items()
            if value.source is not None and value.role != Role.GRADIENT and is_plain(value.source)
        }
        found = {kept.name: kept.as_found for kept in self._state.tensors.values() if is_plain(kept.as_found)}
        pairs = _overlapping(found | self._earlier | given)
        seen.sharing = {(a, b) if a in given else (b, a) for a, b in pairs if a in given or b in given}
        self._calls += 1
        # CUDA graphs hand out the same buffers again, by design.
        self._earlier |= {
            f"{path} of call {self._calls}": tensor.detach() for path, tensor in given.items() if tensor.is_cpu
        }


def _overlapping(tensors: dict[str, torch.Tensor]) -> Iterator[tuple[str, str]]:
    spans = [(str(tensor.device), address_range(tensor), name) for name, tensor in tensors.items() if tensor.numel()]
    spans.sort(key=lambda span: (span[0], span[1].start))
    for position, (device, span, name) in enumerate(spans):
        for other_device, other_span, other in itertools.islice(spans, position + 1, None):
            if other_device != device or other_span.start >= span.stop:
                break
            yield min(name, other), max(name, other)
