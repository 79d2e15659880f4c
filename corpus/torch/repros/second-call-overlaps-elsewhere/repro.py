"""torch.compile reuses a graph for overlapping inputs at another offset.

The second call should read element 3 of the base. Compiled, also with `backend="aot_eager"`, it reads element 2, as the
first did.

Likely cause: the inputs are rebuilt from a synthetic base with constant offsets, and no guard checks those.
"""

import torch


def f(a, b):
    a.copy_(-b)


compiled = torch.compile(f)
for start in (2, 3):
    base = torch.arange(4.0)
    compiled(base, base[start : start + 1])
    torch.testing.assert_close(base, torch.full([4], -float(start)))
