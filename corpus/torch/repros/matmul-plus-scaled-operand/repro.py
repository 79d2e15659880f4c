"""Inductor drops the `alpha` of an `add` that follows a matrix product.

The result should be `a @ b + 2 * c`, and is `a @ b + c`.

Likely cause: the pattern `addmm` in `fx_passes/post_grad.py` matches an `add` with any keyword arguments, and its
replacement has none.
"""

import torch


def f(a, b, c):
    return (a @ b).add(c, alpha=2)


def inputs():
    return torch.ones(2, 2), torch.ones(2, 2), torch.ones(2, 2)


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
