"""Inductor fuses attention whose softmax is over the heads as if it were over the keys.

The compiled result is that of `softmax(-1)`.

Likely cause: the patterns of `fx_passes/fuse_attention.py` do not compare the axis of the softmax.
"""

import torch


def f(q, k, v):
    return (q @ k.transpose(-2, -1) / 2.0).softmax(1) @ v


def inputs():
    return torch.linspace(-1, 1, 72).reshape(3, 1, 2, 3, 4).clone().unbind()


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
