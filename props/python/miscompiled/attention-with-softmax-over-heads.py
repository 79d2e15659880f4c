"""Attention whose softmax is over the heads is fused as if it were over the keys (pytorch#196468)."""

import torch


def fn(query, key, value):
    scores = (query @ key.transpose(2, 3)) / 3.0
    return scores.softmax(1) @ value


def calls():
    torch.manual_seed(1)
    return [(torch.randn(2, 3, 5, 4), torch.randn(2, 3, 6, 4), torch.randn(2, 3, 6, 4))]
