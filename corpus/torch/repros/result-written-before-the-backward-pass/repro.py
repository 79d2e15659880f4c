"""Inductor gets a gradient wrong when a result is written between the forward and the backward pass.

Eager mode keeps `-product` for the backward pass, so `product` may be written. The compiled backward pass computes it
again from `product`, and raises no error although that has changed.

Likely cause: the partitioner saves a result of the graph in order to recompute from it, and the check of its version
misses the write.
"""

import torch


def f(x):
    product = x @ x
    return product, torch.nn.functional.softplus(-product)


def gradient(function):
    x = torch.ones(1, 1, requires_grad=True)
    product, loss = function(x)
    product.zero_()
    loss.backward()
    return x.grad


torch.testing.assert_close(gradient(torch.compile(f)), gradient(f))
