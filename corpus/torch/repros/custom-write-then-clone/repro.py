"""Inductor returns an input in the place of a clone, after a custom operator has written that input.

The result should hold the negated values. Compiled, it is `x` itself, and so holds the zeros that were written later.

Likely cause: the clone is removed as a no-op. The operator is then made to write `x` in place, although its result is
an output and the final `copy_` stores something else.
"""

import torch


@torch.library.custom_op("repro::negate", mutates_args=["x"])
def negate(x: torch.Tensor) -> None:
    x.neg_()


def f(x):
    negate(x)
    y = x.clone()
    x.zero_()
    return y


def inputs():
    return [torch.ones(3)]


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
