"""torch.compile computes a write through `expand` as `x + (new - x)`.

Nothing overlaps here, and `x` should be all ones. Compiled, also with `backend="aot_eager"`, it has 0 where it held
1e8, and NaN where it held infinity.

Likely cause: functionalisation inverts `expand` by adding the difference to the base, even if no axis was expanded.
"""

import torch


def f(x):
    x.expand(2).fill_(1)


def inputs():
    return [torch.tensor([1e8, float("inf")])]


actual, expected = inputs(), inputs()
torch.compile(f)(*actual)
f(*expected)
torch.testing.assert_close(actual, expected)
