"""Inductor recomputes an index in the backward pass from a counter that the forward pass has since advanced.

The gradient of `new` should come from the rows that it was written to. Compiled, it comes from the next rows, or the
backward pass aborts on an index out of bounds. A Llama with a `StaticCache` does this. The gradient of a layer under
`spectral_norm` in training seems to be wrong for the same reason.

Likely cause: the partitioner saves the input `length` instead of the index, although the forward graph mutates it.
"""

import torch


def f(new, cache, length):
    rows = torch.arange(2) + length
    length.add_(2)
    return cache.index_copy(0, rows, new)


def gradient(function):
    new = torch.ones(2, requires_grad=True)
    function(new, torch.zeros(6), torch.tensor(0)).backward(torch.arange(6.0))
    return new.grad


torch.testing.assert_close(gradient(torch.compile(f)), gradient(f))
