"""From the third value on, an axis computed from a float argument keeps the second call's value (pytorch#197889)."""

import torch


def fn(rows, scale):
    return (rows * scale).cumsum(int(scale) % 2)


def calls():
    torch.manual_seed(1)
    return [(torch.randn(4, 4), scale) for scale in (0.5, 1.5, 2.5, 3.5, 4.5)]
