"""Inductor makes an in-place foreach operator read what it has written.

The flip is a copy in eager mode. Compiled, later rows are multiplied by rows that are already products.

Likely cause: `fx_passes/reinplace.py` makes the operator in place, and the flip is then inlined into the loop that
writes `x`.
"""

import torch


def f(x):
    torch._foreach_mul_([x], [x.flip(0)])


def inputs():
    return [torch.arange(8.0).reshape(2, 4).clone()]


actual, expected = inputs(), inputs()
torch.compile(f)(*actual)
f(*expected)
torch.testing.assert_close(actual, expected)
