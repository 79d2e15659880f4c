"""Inductor gets the gradient of average pooling wrong with `ceil_mode=True`.

A window that hangs over the edge is divided by the elements that it covers. The compiled backward pass divides by the
whole kernel. One and three dimensions are affected too.

Likely cause: the lowering of `avg_pool2d_backward` takes the divisor for constant when there is no padding.
"""

import torch


def f(x):
    return torch.nn.functional.avg_pool2d(x, 2, ceil_mode=True)


def gradient(function):
    x = torch.ones(1, 1, 3, 3).requires_grad_()
    function(x).sum().backward()
    return x.grad


torch.testing.assert_close(gradient(torch.compile(f)), gradient(f))
