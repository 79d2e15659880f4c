"""Python objects as holders of other objects, which can be read, and written back."""

import argparse
import dis
import enum
import functools
import glob
import os
import sys
import sysconfig
import types
from collections import ChainMap, OrderedDict, UserDict, UserList, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

SCALARS = (bool, int, float, complex, str, bytes, type(None), enum.Enum, torch.dtype, torch.device)
# Libraries may also be installed for one user, or with `pip --target`. The first folder of the path is the script's.
SITES = [os.path.abspath(folder) for folder in sys.path[1:] if glob.glob("*.dist-info", root_dir=folder or ".")]
INSTALLED = tuple({folder + os.sep for folder in (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), *SITES)})
OURS_AND_PYTORCHS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, os.path.dirname(torch.__file__) + os.sep)
# A module's parameters, buffers and children are reached as its attributes.
MODULE_TABLES = ("_parameters", "_buffers", "_modules")

# These classes of Python's library hold nothing but the user's data.
PLAIN_RECORDS = (types.SimpleNamespace, argparse.Namespace, UserDict, UserList, ChainMap)

Contents = dict[Hashable, object]


@dataclass
class Holder:
    """One mutable part of an object, such as the items of a list or the attributes of an instance."""

    read: Callable[[], Contents]
    write: Callable[[Contents], None]
    # This spells the path to an entry, from the `owner`'s path and the `key`.
    pattern: str

    @property
    def is_container(self) -> bool:
        return self.pattern.endswith("]")


def _of_dict(table: dict[Any, object], pattern: str) -> Holder:
    # A subclass may forbid writing, or do more than is asked.
    base: Any = OrderedDict if isinstance(table, OrderedDict) else dict

    def write(contents: Contents) -> None:
        base.clear(table)
        for key, value in contents.items():
            base.__setitem__(table, key, value)

    return Holder(lambda: dict(base.items(table)), write, pattern)


def _of_sequence(items: Any) -> Holder:  # noqa: ANN401
    def write(contents: Contents) -> None:
        items.clear()
        (items.update if isinstance(items, set) else items.extend)(contents.values())

    return Holder(lambda: dict(enumerate(items)), write, "{owner}[{key}]")


def _of_attributes(thing: object, names: list[str], pattern: str) -> Holder:
    def read() -> Contents:
        found: Contents = {}
        for name in names:
            try:
                found[name] = object.__getattribute__(thing, name)
            except (AttributeError, ValueError):
                continue
        return found

    def write(contents: Contents) -> None:
        for name, value in read().items():
            if name not in contents:
                object.__delattr__(thing, str(name))
            elif contents[name] is not value:
                object.__setattr__(thing, str(name), contents[name])
        for name in contents.keys() - read().keys():
            object.__setattr__(thing, str(name), contents[name])

    return Holder(read, write, pattern)


def _of_variables(table: dict[str, object], names: list[str]) -> Holder:
    def write(contents: Contents) -> None:
        for name in names:
            table.pop(name, None)
        table.update({str(name): value for name, value in contents.items()})

    return Holder(lambda: {name: table[name] for name in names if name in table}, write, "{key}")


def _of_class(kind: type) -> Holder:
    def read() -> Contents:
        return {name: value for name, value in vars(kind).items() if name == "__call__" or not name.startswith("__")}

    def write(contents: Contents) -> None:
        now = read()
        for name in now.keys() - contents.keys():
            delattr(kind, str(name))
        for name, value in contents.items():
            if name not in now or now[name] is not value:
                setattr(kind, str(name), value)

    return Holder(read, write, kind.__name__ + ".{key}")


def _fixed(contents: Contents, pattern: str) -> Holder:
    return Holder(lambda: contents, lambda _: None, pattern)


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


@functools.lru_cache(maxsize=4096)
def global_names(code: types.CodeType) -> list[str]:
    instructions = (each for part in codes_in(code) for each in dis.get_instructions(part))
    return list(dict.fromkeys(each.argval for each in instructions if each.opname.endswith("_GLOBAL")))


def is_users(module: object) -> bool:
    """Says whether a module is the user's own. A notebook's has no file."""
    file = getattr(module, "__file__", None)
    if file is None:
        return getattr(module, "__name__", "__main__") == "__main__"
    return not file.startswith(INSTALLED + OURS_AND_PYTORCHS)


def is_users_object(thing: object) -> bool:
    if isinstance(thing, types.FunctionType):
        return not thing.__code__.co_filename.startswith(INSTALLED + OURS_AND_PYTORCHS)
    return type(thing) in PLAIN_RECORDS or is_users(sys.modules.get(type(thing).__module__))


@functools.lru_cache(maxsize=4096)
def _slots_of(kind: type) -> list[str]:
    declaring = [base for base in kind.__mro__ if "__slots__" in vars(base)]
    return [name for base in declaring for name, slot in vars(base).items() if type(slot) is types.MemberDescriptorType]


def _holders_of_function(function: types.FunctionType) -> Iterator[Holder]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        yield _of_attributes(cell, ["cell_contents"], name)
    # The globals of a library lead to the whole program. Its tensors are found when an operator uses them.
    if not code.co_filename.startswith(INSTALLED + OURS_AND_PYTORCHS):
        names = global_names(code)
        yield _of_variables(function.__globals__, names)
        yield _fixed(dict(enumerate(function.__defaults__ or ())), function.__name__ + ".__defaults__[{key}]")
        yield _of_dict(vars(function), function.__name__ + ".{key}")
        attributes = sorted({name for part in codes_in(code) for name in part.co_names})
        for module in map(function.__globals__.get, names):
            if isinstance(module, types.ModuleType) and is_users(module):
                yield _of_variables(vars(module), attributes)


def holders_of(thing: object) -> Iterator[Holder]:
    kind = type(thing)
    if isinstance(thing, dict):
        yield _of_dict(thing, "{owner}[{key}]")
    elif isinstance(thing, list | deque | set):
        yield _of_sequence(thing)
    elif isinstance(thing, tuple):
        yield _fixed(dict(enumerate(thing)), "{owner}[{key}]")
    elif isinstance(thing, types.FunctionType):
        yield from _holders_of_function(thing)
    elif isinstance(thing, types.MethodType):
        yield _fixed({"self": thing.__self__, thing.__name__: thing.__func__}, "{key}")
    elif isinstance(thing, functools.partial):
        yield _fixed({"func": thing.func, "args": thing.args, "keywords": thing.keywords}, "{owner}.{key}")
    elif isinstance(thing, type):
        yield from (_of_class(base) for base in thing.__mro__ if is_users(sys.modules.get(base.__module__)))

    # Loggers, files, locks and the like must not be turned back.
    is_of_python = kind.__module__.partition(".")[0] in sys.stdlib_module_names
    if isinstance(thing, type | types.ModuleType) or (is_of_python and kind not in PLAIN_RECORDS):
        return
    # Compiling changes PyTorch's private objects, such as the caches of an operator.
    if kind.__module__.startswith("torch._") and not isinstance(thing, torch.nn.Module):
        return
    if isinstance(thing, torch.nn.Module):
        yield from (
            _of_dict(table, "{owner}.{key}") for table in map(vars(thing).get, MODULE_TABLES) if isinstance(table, dict)
        )
    if isinstance(attributes := getattr(thing, "__dict__", None) if kind.__dictoffset__ else None, dict):
        yield _of_dict(attributes, "{owner}.{key}")
    if slots := _slots_of(kind):  # type: ignore[arg-type]
        yield _of_attributes(thing, slots, "{owner}.{key}")
    if is_users(sys.modules.get(kind.__module__)):
        yield _fixed({kind.__name__: kind}, "{key}")


def path_to(holder: Holder, owner: str, key: Hashable, position: int) -> str:
    """An entry whose key is an object, as in an optimiser's state, is named by its position."""
    is_spelled = isinstance(key, SCALARS) or (isinstance(key, tuple) and all(isinstance(k, SCALARS) for k in key))
    spelled = (repr(key) if holder.is_container else str(key)) if is_spelled else f"#{position}"
    return holder.pattern.format(owner=owner, key=spelled)


def as_tensor(thing: object) -> torch.Tensor | None:
    """Returns a tensor as it is, and a NumPy array as a tensor on the same memory if PyTorch can make one."""
    if isinstance(thing, torch.Tensor):
        return thing
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(thing, numpy.ndarray | numpy.generic) or thing.dtype.kind not in "biufc":
        return None
    array = numpy.asarray(thing)
    is_shareable = array.flags.writeable and array.dtype.isnative and min(array.strides, default=0) >= 0
    return torch.from_numpy(array if is_shareable else array.astype(array.dtype.newbyteorder("="), order="C"))
