"""Inductor returns two `split`s of one intermediate as separate tensors.

Both results are views of `y` in eager mode, so a write to one shows in the other. Compiled, it does not.

Likely cause: a pointwise result is not realised when a view of it is taken, so each view that is returned gets a buffer
of its own.
"""

import torch


def f(x):
    y = -x
    return y.split(3)[0], y.split(3)[0]


first, second = torch.compile(f)(torch.ones(3))
first.zero_()
torch.testing.assert_close(second, torch.zeros(3))
