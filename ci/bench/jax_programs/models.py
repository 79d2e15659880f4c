"""A transformer, a convolutional network and an LSTM, as functions of their weights."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bench.jax_programs.program import floats

WIDTH, HEADS, LAYERS, VOCABULARY = 64, 4, 2, 128
Weights = dict[str, Any]


def transformer_weights() -> Weights:
    shapes = {"qkv": (WIDTH, 3 * WIDTH), "out": (WIDTH, WIDTH), "up": (WIDTH, 4 * WIDTH), "down": (4 * WIDTH, WIDTH)}
    layers = {name: floats(LAYERS, *shape) for name, shape in (shapes | {"gain": (WIDTH,)}).items()}
    return {"embedding": floats(VOCABULARY, WIDTH), "layers": layers}


def normalised(x: Array, gain: Array) -> Array:
    wide = x.astype(jnp.float32)
    return (wide * lax.rsqrt((wide**2).mean(-1, keepdims=True) + 1e-6)).astype(x.dtype) * gain


def heads_of(layer: Weights, x: Array) -> list[Array]:
    return [
        part.reshape(*x.shape[:2], HEADS, -1) for part in jnp.split(normalised(x, layer["gain"]) @ layer["qkv"], 3, -1)
    ]


def mixed(layer: Weights, x: Array, attended: Array) -> Array:
    x = x + attended.reshape(x.shape) @ layer["out"]
    return x + jax.nn.gelu(normalised(x, layer["gain"]) @ layer["up"]) @ layer["down"]


def block(x: Array, layer: Weights) -> tuple[Array, None]:
    return mixed(layer, x, jax.nn.dot_product_attention(*heads_of(layer, x), is_causal=True)), None


def unrolled(step: Callable[..., Any], x: Array, layers: Weights) -> tuple[Array, None]:
    for i in range(LAYERS):
        x, _ = step(x, {name: stacked[i] for name, stacked in layers.items()})
    return x, None


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits.astype(jnp.float32)), labels[..., None], -1).mean()


def language_loss(
    weights: Weights, tokens: Array, over: Callable[..., Any] = lax.scan, step: Any = block, dtype: Any = jnp.float32
) -> Array:
    weights = jax.tree.map(lambda w: w.astype(dtype), weights)
    x, _ = over(step, weights["embedding"][tokens], weights["layers"])
    return cross_entropy(x @ weights["embedding"].T, jnp.roll(tokens, -1, 1))


def decode_step(weights: Weights, cache: tuple[Array, Array], token: Array, at: Array) -> tuple[Any, Array]:
    """The cache has the keys and the values of each layer, batch row, position and head."""

    def cached_block(x: Array, given: tuple[Weights, Array, Array]) -> tuple[Array, Any]:
        layer, keys, values = given
        q, k, v = heads_of(layer, x)
        keys, values = (lax.dynamic_update_slice_in_dim(old, new, at, 1) for old, new in ((keys, k), (values, v)))
        visible = (jnp.arange(keys.shape[1]) <= at)[None, None, None]
        return mixed(layer, x, jax.nn.dot_product_attention(q, keys, values, mask=visible)), (keys, values)

    x, cache = lax.scan(cached_block, weights["embedding"][token][:, None], (weights["layers"], *cache))
    return cache, x[:, 0] @ weights["embedding"].T


def convolutional_weights() -> Weights:
    return {"stem": floats(8, 3, 3, 3), "inner": floats(8, 8, 3, 3), "gain": floats(8, 1, 1), "head": floats(8, 10)}


def image_loss(weights: Weights, batch: tuple[Array, Array]) -> Array:
    x = lax.conv(batch[0], weights["stem"], (1, 1), "SAME")
    x = jax.nn.relu(jax.nn.standardize(x, (0, 2, 3)) * weights["gain"])
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    x = x + jax.nn.relu(lax.conv(x, weights["inner"], (1, 1), "SAME"))
    return cross_entropy(x.mean((2, 3)) @ weights["head"], batch[1])


def recurrent_loss(weights: Weights, inputs: Array) -> Array:
    def cell(state: tuple[Array, Array], x: Array) -> tuple[Any, Array]:
        i, f, g, o = jnp.split(jnp.concatenate([x, state[0]], -1) @ weights["gates"] + weights["bias"], 4, -1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    return ((lax.scan(cell, (inputs[0], inputs[0]), inputs)[1] - inputs) ** 2).mean()
