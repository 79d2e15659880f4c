"""Inductor writes past the end of its output in a vectorised, tiled reduction on a CPU.

The results are wrong, or the process dies of a corrupted heap. With `torch._inductor.config.cpp.simdlen = 1` they are
right.

Likely cause: the store at the tail of a two-dimensional tile is too long.
"""

import torch


def f(grid):
    act = (1 + torch.erf(grid * 0.7)) * (0.5 * grid)
    matrices = torch.constant_pad_nd(act, [0, 0, 0, 0, 0, 58], 0.25)
    return matrices @ torch.constant_pad_nd(act.permute(3, 2, 1, 0), [0, 0, 0, 58], 0.25)


def inputs():
    return [torch.linspace(-1, 1, 66 * 66 * 8).reshape(1, 66, 66, 8).permute(0, 3, 1, 2)]


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()), atol=1e-3, rtol=1e-3)
