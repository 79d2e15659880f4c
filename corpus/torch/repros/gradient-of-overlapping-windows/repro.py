"""torch.compile gets the gradient wrong when a function returns overlapping windows.

Each element of the incoming gradient should count once. Compiled, also with `backend="aot_eager"`, those that belong to
one element of the base overwrite each other.

Likely cause: AOTAutograd copies the incoming gradient into a tensor with the strides of the result. It checks those for
a stride of 0, but for no other overlap.
"""

import torch


def f(x):
    return (-x).unfold(0, 3, 1)


def gradient(function):
    x = torch.zeros(6, requires_grad=True)
    function(x).backward(torch.arange(12.0).reshape(4, 3))
    return x.grad


torch.testing.assert_close(gradient(torch.compile(f)), gradient(f))
