"""Replaces an attribute of PyTorch for the length of a `with` block."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any


class NotUnderstoodError(Exception):
    """The compiler made something that cannot be described, so a proof that left it out would be worthless."""


@contextlib.contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = vars(owner)[name]
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def wrapped(owner: object, name: str, around: Callable[..., Any]) -> contextlib.AbstractContextManager[None]:
    """`around` is called with the original function, and then with the arguments."""
    found = vars(owner)[name]
    original = found.__func__ if isinstance(found, classmethod) else found

    @functools.wraps(original)
    def call(*args: object, **kwargs: object) -> object:
        return around(original, *args, **kwargs)

    return replaced(owner, name, classmethod(call) if isinstance(found, classmethod) else call)
