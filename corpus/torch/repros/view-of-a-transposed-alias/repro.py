"""torch.compile loses the transposition of an input when it returns a view of it.

`b` is `a.t()`, and the result should be too. Compiled, also with `backend="aot_eager"`, it is `a`.

Likely cause: the returned view is replayed on the synthetic base of the two inputs, and not on `b`.
"""

import torch


def f(a, b):
    a.neg_()
    return b[:]


def inputs():
    a = torch.tensor([[1, 2], [3, 4]])
    return a, a.t()


torch.testing.assert_close(torch.compile(f)(*inputs()), f(*inputs()))
