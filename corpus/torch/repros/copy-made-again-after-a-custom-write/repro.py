"""Inductor makes a copy again after a custom operator has overwritten its source.

`reshape` must copy here, so both calls should see the old values. Compiled, the second call sees zeros.

Likely cause: the operator is made to write `x` in place. The copy is made once for each use, and is not realised before
that write.
"""

import torch


@torch.library.custom_op("repro::sum_then_clear", mutates_args=["target"])
def sum_then_clear(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    total = source.sum()
    target.zero_()
    return total


sum_then_clear.register_fake(lambda source, target: source.new_empty([]))


def f(x):
    copy = x.reshape(4)
    return sum_then_clear(copy, x), sum_then_clear(copy, x)


def inputs():
    return [torch.ones(2, 3)[:, :2]]


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
