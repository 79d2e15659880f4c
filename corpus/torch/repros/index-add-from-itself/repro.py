"""Inductor computes `y.index_add(0, i, y)` in place, although `y` is also the source.

The program mutates nothing. Compiled, a repeated index adds a partial result instead of the old value.
`x.index_put_([i], x.clone(), accumulate=True)` goes wrong in the same way.

Likely cause: `can_inplace` in `fx_passes/reinplace.py` looks only at later uses of the destination, and not at the
other arguments of the same node.
"""

import torch


def f(x, index):
    y = -x
    return y.index_add(0, index, y)


def inputs():
    return torch.ones(200), torch.full([200], 199)


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
