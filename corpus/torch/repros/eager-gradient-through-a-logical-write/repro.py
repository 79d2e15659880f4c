"""Autograd lets a gradient through `logical_xor_` on a float tensor.

After the write `y` holds only truth values, so the gradient should be 0, as it is after `ne_`. It is that of `-x`. No
compiler is involved.

Likely cause: the in-place logical operators have no derivative, and so leave the history of the tensor as it was.
"""

import torch


def gradient(write):
    x = torch.ones(3, requires_grad=True)
    y = -x
    write(y, torch.ones(3))
    y.sum().backward()
    return x.grad


torch.testing.assert_close(gradient(torch.Tensor.logical_xor_), gradient(torch.Tensor.ne_))
