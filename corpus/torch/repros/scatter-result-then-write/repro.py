"""Inductor builds the result of a scatter in an input that is then overwritten.

The result should hold the scattered values, and holds zeros. `index_put` and `index_copy` are affected too.

Likely cause: `can_inplace` in `fx_passes/reinplace.py` takes any final `copy_` to the input as leave to write there,
even one that stores something else.
"""

import torch


def f(x, value):
    y = x.select_scatter(value, 0, 0)
    x.zero_()
    return y


def inputs():
    return torch.ones(1), torch.tensor(5.0)


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
