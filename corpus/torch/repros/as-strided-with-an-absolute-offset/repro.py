"""Inductor counts the offset of `as_strided` from a slice, and not from its storage.

An explicit `storage_offset` is absolute, so the result should be 0. Compiled, it is 1.

Likely cause: the slice is given a buffer of its own before `as_strided` is lowered.
"""

import torch


def f():
    return torch.arange(3)[1:].as_strided([], [], 0)


torch.testing.assert_close(torch.compile(f)(), f())
