"""Inductor returns a view of an operand of `cat` that lies inside the result of that `cat`.

The two results are separate in eager mode. Compiled, a write to one changes the other.

Likely cause: `ConcatKernel.realize_into` in `ir.py` builds the operand in its place in the result, although a view of
the operand is an output too.
"""

import torch


def f(x):
    y = torch.arange(1.0, 2.0)
    return torch.cat([y, x]), y.reshape(1, 1)


joined, view = torch.compile(f)(torch.ones(1))
joined.zero_()
torch.testing.assert_close(view, torch.ones(1, 1))
