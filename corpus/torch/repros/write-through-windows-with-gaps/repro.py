"""torch.compile zeroes the elements between the windows of an `unfold` that is written.

Only the windows should change. Compiled, also with `backend="aot_eager"`, the gaps become 0.

Likely cause: functionalisation inverts `unfold` with `unfold_backward`, which starts from zeros instead of the base.
"""

import torch


def f(x):
    x.unfold(0, 1, 2).neg_()


def inputs():
    return [torch.ones(4)]


actual, expected = inputs(), inputs()
torch.compile(f)(*actual)
f(*expected)
torch.testing.assert_close(actual, expected)
