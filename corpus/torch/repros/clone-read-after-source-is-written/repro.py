"""Inductor removes a clone whose source is written before the clone is read.

`a` should get the old value of `b`, and gets zeros. A swap of two inputs through a clone goes wrong in the same way.

Likely cause: `remove_noop_ops` in `fx_passes/post_grad.py` replaces the clone by `b`, although one of the final `copy_`
nodes writes `b` before another reads it.
"""

import torch


def f(b, a):
    old = b.clone()
    b.zero_()
    a.copy_(old)


def inputs():
    return torch.ones(3), torch.full([3], 2.0)


actual, expected = inputs(), inputs()
torch.compile(f)(*actual)
f(*expected)
torch.testing.assert_close(actual, expected)
