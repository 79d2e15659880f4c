"""Inductor returns its input for `x + 0`.

In eager mode the sum is a new tensor. Compiled, it is `x` itself, so a later write to either changes both. The same
goes for `x - 0`, `x * 1` and `x / 1`.

Likely cause: `remove_no_ops` in `fx_passes/joint_graph.py` does not ask whether the node is an output of the graph.
"""

import torch


def f(x):
    return x + 0


x = torch.ones(3)
torch.compile(f)(x).zero_()
torch.testing.assert_close(x, torch.ones(3))
