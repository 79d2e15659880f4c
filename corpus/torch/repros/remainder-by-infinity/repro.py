"""Inductor gives NaN for `remainder` by infinity in vector code.

A finite number is its own remainder by an infinity of its sign. The tensors must be at least as long as one vector.

Likely cause: `CppVecOverrides.remainder` computes `a - floor_divide(a, b) * b`, and 0 times infinity is NaN.
"""

import torch


def f(a, b):
    return a % b


def inputs():
    return torch.ones(64), torch.full([64], float("inf"))


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
