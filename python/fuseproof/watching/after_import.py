"""Waits for the program to import a module, since the program may first set variables that the module reads."""

import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType


class _Waiter(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name = name
        self._action = action

    def find_spec(self, fullname: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if fullname != self._name:
            return None
        specs = (finder.find_spec(fullname, None) for finder in sys.meta_path if not isinstance(finder, _Waiter))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_act(module: ModuleType) -> None:
                load(module)
                # A program may look for a module and not import it, so the waiter stays until now.
                if module.__name__ == self._name and self in sys.meta_path:
                    sys.meta_path.remove(self)
                    self._action()

            spec.loader.exec_module = load_and_act  # type: ignore[method-assign]
        return spec


def after_import(name: str, action: Callable[[], None]) -> None:
    """The name is that of a top-level module."""
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Waiter(name, action))
