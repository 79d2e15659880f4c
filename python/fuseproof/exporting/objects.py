"""Finds the tensors in what the user's code takes and returns."""

import types
from collections import deque
from collections.abc import Mapping

import torch
from torch.utils import _pytree as pytree

# These lead to the whole program.
OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType)


def tensors_in(tree: object) -> list[torch.Tensor]:
    """Those in containers that PyTorch knows, such as tuples and dictionaries."""
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def parts_of(thing: object) -> list[object]:
    if isinstance(thing, list | tuple | deque | set | frozenset):
        return list(thing)
    values = list(thing.values()) if isinstance(thing, Mapping) else []
    slots = [slot for kind in type(thing).__mro__ for slot in vars(kind).values()]
    slots = [slot.__name__ for slot in slots if isinstance(slot, types.MemberDescriptorType)]
    return [*values, *getattr(thing, "__dict__", {}).values(), *(getattr(thing, slot, None) for slot in slots)]


def tensors_held_by(*roots: object) -> list[torch.Tensor]:
    """Also those in the attributes of any object, such as a cache of keys and values. Each comes once."""
    # The objects are kept, so that no other takes the id of one.
    seen: dict[int, object] = {}
    pending = list(reversed(roots))
    while pending:
        thing = pending.pop()
        if id(thing) not in seen and not isinstance(thing, (*OPAQUE, str, bytes, int, float)):
            seen[id(thing)] = thing
            pending += [] if isinstance(thing, torch.Tensor) else reversed(parts_of(thing))
    return [thing for thing in seen.values() if isinstance(thing, torch.Tensor)]
