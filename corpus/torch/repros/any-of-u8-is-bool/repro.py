"""Inductor returns bool from `any` of a uint8 tensor.

In eager mode the result is uint8.

Likely cause: `reduce_any` in `lowering.py` casts to bool and does not cast back.
"""

import torch


def f(x):
    return x.any(dim=[])


def inputs():
    return [torch.tensor(3, dtype=torch.uint8)]


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
