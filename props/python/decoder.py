"""A small transformer with a cache, which needs nothing but torch."""

import torch
from torch import nn

WIDTH, HEADS, TOKENS = 16, 2, 8


def rotated(x):
    return x * 0.8 + x.flip(-1) * 0.6


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.before, self.after = nn.RMSNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x, keys, values, positions):
        q, k, v = self.qkv(self.before(x)).view(TOKENS, 3, HEADS, -1).permute(1, 2, 0, 3)
        # The keys are tried on a copy of their cache, and the values go into theirs after it is read.
        tried = keys.index_copy(1, positions, rotated(k))
        drift = values * 0.1
        values.index_copy_(1, positions, v)
        weights = (rotated(q) @ tried.mT / 3).softmax(-1)
        mixed = (weights @ (values + drift) + keys[:, :TOKENS]).transpose(0, 1).reshape(TOKENS, WIDTH)
        x = x + self.out(mixed)
        hidden = self.up(self.after(x))
        gate = x.sigmoid().exp()
        return x + self.down(nn.functional.gelu(hidden.flip(0))) * rotated(gate), gate, gate.flip(0) * 2, drift


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(32, WIDTH)
        self.layers = nn.ModuleList([Layer(), Layer()])

    def forward(self, tokens, keys, values, positions):
        x, observed = self.embed(tokens), []
        for layer, own_keys, own_values in zip(self.layers, keys, values, strict=True):
            x, *seen = layer(x, own_keys, own_values, positions)
            observed += seen
        return x, observed


def decoder():
    """Returns the model and a call of it."""
    torch.manual_seed(0)
    keys, values = ([torch.randn(HEADS, 2 * TOKENS, WIDTH // HEADS) for _ in range(2)] for _ in range(2))
    return Decoder(), (torch.randint(32, (TOKENS,)), keys, values, torch.arange(TOKENS) + 3)
