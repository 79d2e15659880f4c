"""Inductor returns one tensor for two separate copies of an intermediate.

Each `repeat` makes a new tensor in eager mode. Compiled, the two results share their storage, so a write to one changes
the other.

Likely cause: `remove_noop_ops` in `fx_passes/post_grad.py` collects the storages of the outputs once. After it has
removed the first copy, it does not know that the source has become an output.
"""

import torch


def f(x):
    y = -x
    return y.repeat(1), y.repeat(1)


first, second = torch.compile(f)(torch.ones(3))
first.zero_()
torch.testing.assert_close(second, -torch.ones(3))
