"""Inductor gives a mean of 0 from `std_mean` of an empty tensor.

In eager mode the mean is NaN.

Likely cause: Welford's reduction starts its mean at 0, and nothing divides by the count.
"""

import torch


def f(x):
    return torch.std_mean(x)[1]


def inputs():
    return [torch.empty(0)]


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()), equal_nan=True)
