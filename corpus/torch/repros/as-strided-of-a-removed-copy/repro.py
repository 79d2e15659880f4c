"""Inductor drops `x - 0` although `as_strided` depends on its layout.

In eager mode the difference is dense, whatever the strides of `x`. Compiled, `as_strided` is applied to `x`, and so
reads other elements, which may lie outside its storage.

Likely cause: `remove_no_ops` in `fx_passes/joint_graph.py` compares shapes, dtypes and devices, but not strides.
"""

import torch


def f(x):
    return -(x - 0).as_strided([3], [1])


def inputs():
    return [torch.arange(6.0)[::2]]


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
