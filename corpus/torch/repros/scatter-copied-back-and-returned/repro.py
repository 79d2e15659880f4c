"""Inductor returns an input in the place of a scatter that was copied back to it.

The result is a tensor of its own in eager mode. Compiled, it shares the storage of `x`, so a later write to either
changes both.

Likely cause: `fx_passes/reinplace.py` makes the scatter in place and drops the copy, without asking whether the scatter
is also an output.
"""

import torch


def f(x, part):
    y = x.slice_scatter(part, 0, 1, 2)
    x.copy_(y)
    return y


x = torch.ones(3)
torch.compile(f)(x, torch.full([1], 5.0)).zero_()
torch.testing.assert_close(x, torch.tensor([1.0, 5.0, 1.0]))
