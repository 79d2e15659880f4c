"""torch.compile reuses a graph for separate inputs when the inputs overlap.

In the second call `b` overlaps `a`, and so should show the zeros. Compiled, also with `backend="aot_eager"`, it has its
old values.

Likely cause: no guard says that inputs which were separate at compile time still are.
"""

import torch


def f(a, b):
    a.zero_()
    return -b


def overlapping():
    base = torch.ones(3)
    return base[:2], base[1:]


compiled = torch.compile(f)
compiled(torch.ones(2), torch.ones(2))
torch.testing.assert_close(compiled(*overlapping()), f(*overlapping()))
