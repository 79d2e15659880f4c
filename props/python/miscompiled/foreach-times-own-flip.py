"""An in-place foreach product with the tensor's own flip reads what it wrote (pytorch#198033)."""

import torch


def fn(grid):
    torch._foreach_mul_([grid], [grid.flip(0)])
    return grid + 1


def calls():
    torch.manual_seed(1)
    return [(torch.randn(6, 4),)]
