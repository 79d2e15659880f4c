"""Inductor fuses a flip of a tensor into the copy back to it, after an indexed write.

`x` should end up reversed. Compiled, the second half is read after the first half has been overwritten. A copy between
two overlapping inputs goes wrong in the same way.

Likely cause: the indexed write is made in place, so the flip reads the buffer of `x`. The scheduler then fuses it with
the final `copy_`, which writes that buffer at other positions.
"""

import torch


def f(x, index, values):
    x.index_add_(0, index, values)
    x.copy_(x.flip(0))


def inputs():
    return torch.arange(2.0), torch.arange(2), torch.ones(2)


actual, expected = inputs(), inputs()
torch.compile(f)(*actual)
f(*expected)
torch.testing.assert_close(actual, expected)
