"""After four ordinary layers, the alpha of an add that follows a product is dropped."""

import torch

torch.manual_seed(0)
layers = torch.nn.Sequential(*(part for _ in range(4) for part in (torch.nn.Linear(128, 128), torch.nn.LayerNorm(128))))
layers.requires_grad_(False)


def fn(x, w):
    hidden = layers(x)
    return (hidden @ w).add(hidden, alpha=2)


def calls():
    torch.manual_seed(1)
    return [(torch.randn(4, 128), torch.randn(128, 128) / 11)]
