"""Inductor delays a read through a dtype view until after a write to the same bytes.

The result should be computed from the old contents of `x`. Compiled, it shows the later `fill_`.

Likely cause: a value that is reached through a dtype view is not realised before its source is mutated.
"""

import torch


def f(x):
    y = x.view(torch.int32) * 5
    y.add_(2)
    x[:, 1:3].fill_(9)
    return y.view(torch.int64)


def inputs():
    return [torch.arange(1, 9).reshape(2, 4).clone()]


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
