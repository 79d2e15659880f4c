"""A vectorised, tiled CPU reduction writes past its output and corrupts the heap (pytorch#196681)."""

import torch

N, C = 66, 8


def fn(grid):
    act = (1 + torch.erf(grid * 0.7)) * (0.5 * grid)
    matrices = torch.constant_pad_nd(act, [0, 0, 0, 0, 0, N - C], 0.25)
    vectors = torch.constant_pad_nd(act.permute(3, 2, 1, 0), [0, 0, 0, N - C], 0.25)
    return matrices @ vectors


def calls():
    torch.manual_seed(1)
    return [(torch.randn(1, N, N, C).permute(0, 3, 1, 2),)]
