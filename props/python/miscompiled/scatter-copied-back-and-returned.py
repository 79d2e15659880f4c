"""A fresh result shares the storage of the input that it was copied to (pytorch#195451)."""

import torch


def fn(row, part):
    patched = row.slice_scatter(part, 0, 1, 3)
    row.copy_(patched)
    return patched


def calls():
    torch.manual_seed(1)
    return [(torch.randn(5), torch.randn(2))]
