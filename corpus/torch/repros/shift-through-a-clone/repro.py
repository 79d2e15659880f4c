"""Inductor makes `x[1:] = x[:-1].clone()` read what it has written.

The elements should move up by one. Compiled, early elements are smeared over later ones. The tensor must be longer than
one vector.

Likely cause: the clone is removed as a no-op, and `fx_passes/reinplace.py` then makes the scatter in place without
asking whether its source overlaps its destination.
"""

import torch


def f(x):
    x[1:] = x[:-1].clone()


def inputs():
    return [torch.arange(200.0)]


actual, expected = inputs(), inputs()
torch.compile(f)(*actual)
f(*expected)
torch.testing.assert_close(actual, expected)
