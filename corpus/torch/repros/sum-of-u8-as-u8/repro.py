"""Inductor gets a `sum` of uint8 with `dtype=torch.uint8` wrong on a CPU.

Each sum should be 51, and is 99. With `torch._inductor.config.cpp.simdlen = 1` it is right.

Likely cause: the loop loads 8 bytes into a vector of 32 and adds all of its lanes, although the load does not leave the
other 24 at 0.
"""

import torch


def f(x):
    return x.sum(1, dtype=torch.uint8)


def inputs():
    return [torch.full([17, 17], 3, dtype=torch.uint8)]


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
