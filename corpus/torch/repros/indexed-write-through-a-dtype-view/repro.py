"""Inductor converts the value of an indexed write through a dtype view, instead of storing its bits.

The integer is the bit pattern of 1.0, so `x` should hold 1.0. Compiled, it holds 1065353216.0.

Likely cause: the write is made in place on the view, and the generated store takes its type from the buffer underneath.
"""

import torch


def f(x, index, bits):
    x.view(torch.int32)[index] = bits


def inputs():
    return torch.zeros(1), torch.tensor([0]), torch.tensor([0x3F800000], dtype=torch.int32)


actual, expected = inputs(), inputs()
torch.compile(f)(*actual)
f(*expected)
torch.testing.assert_close(actual, expected)
