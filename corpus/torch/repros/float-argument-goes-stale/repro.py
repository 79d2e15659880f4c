"""torch.compile reuses a graph that was specialised on another value of a float argument.

The axis follows from `k`. From the third call on, it keeps the value that it had in the second.

Likely cause: the graph that is specialised on the float has the same key in the cache of compiled graphs for every
value.
"""

import torch


def f(x, k):
    return (x * k).cumsum(int(k) % 2)


compiled = torch.compile(f)
x = torch.arange(4.0).reshape(2, 2)
for k in (0.5, 1.5, 2.5, 3.5):
    torch.testing.assert_close(compiled(x, k), f(x, k))
