#!/usr/bin/env python3
"""Has XLA compile a set of JAX programs into one dump folder, for `fuseproof verify`. It needs JAX.

jax_dumps.py FOLDER
"""

import os
import sys
from collections.abc import Callable
from typing import Any

os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_dump_to={sys.argv[1]}"

import jax  # noqa: E402  It reads the flags as it loads.
import jax.numpy as jnp  # noqa: E402
from jax import Array, lax  # noqa: E402


def adam(weight: Array, mean: Array, variance: Array, gradient: Array) -> tuple[Array, ...]:
    mean = 0.9 * mean + 0.1 * gradient
    variance = 0.999 * variance + 0.001 * gradient**2
    return weight - 1e-3 * mean / (jnp.sqrt(variance) + 1e-8), mean, variance


def conv_gradient(images: Array, filters: Array) -> Array:
    def loss(filters: Array) -> Array:
        features = jax.nn.relu(lax.conv(images, filters, (1, 1), "SAME"))
        return lax.reduce_window(features, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID").mean()

    return jax.grad(loss)(filters)


def scanned_gradient(weight: Array, inputs: Array) -> Array:
    def loss(weight: Array) -> Array:
        def step(state: Array, given: Array) -> tuple[Array, Array]:
            return jnp.tanh(state @ weight + given), state.sum()

        return lax.scan(jax.checkpoint(step), inputs[0], inputs)[1].sum()

    return jax.grad(loss)(weight)


def greedy_decode(table: Array, tokens: Array) -> Array:
    def step(i: Array, tokens: Array) -> Array:
        return tokens.at[i + 1].set(jnp.argmax(table @ table[tokens[i]]))

    return lax.fori_loop(0, tokens.size - 1, step, tokens)


def stencil(grid: Array) -> Array:
    def step(_: Array, grid: Array) -> Array:
        return grid.at[1:-1, 1:-1].set((grid[:-2, 1:-1] + grid[2:, 1:-1] + jnp.roll(grid, 1, 1)[1:-1, 1:-1]) / 3)

    return lax.fori_loop(0, 5, step, grid)


def elimination(matrix: Array) -> Array:
    def column(i: Array, matrix: Array) -> Array:
        def row(j: Array, matrix: Array) -> Array:
            return lax.cond(j == i, lambda: matrix, lambda: matrix.at[j].add(-matrix[j, i] * matrix[i]))

        return lax.fori_loop(0, len(matrix), row, matrix.at[i].divide(matrix[i, i]))

    return lax.fori_loop(0, len(matrix), column, matrix)


def spectrum(signal: Array) -> Array:
    return jnp.fft.ifft2(jnp.fft.fft2(signal) * jnp.exp(1j * signal)).real[::-1]


def factorisations(matrix: Array) -> tuple[Array, ...]:
    q, r = jnp.linalg.qr(matrix)
    return jnp.linalg.solve(q, r), jnp.linalg.eigh(matrix @ matrix.T)[0], jnp.linalg.svd(matrix, compute_uv=False)


def dropout(x: Array, seed: Array) -> tuple[Array, ...]:
    first, second = jax.random.split(jax.random.key(seed))
    return jnp.where(jax.random.bernoulli(first, 0.9, x.shape), x, 0), jax.random.permutation(second, len(x))


def routing(tokens: Array, gate: Array) -> tuple[Array, ...]:
    weights, experts = lax.top_k(jax.nn.softmax(tokens @ gate), 2)
    loads = jax.ops.segment_sum(tokens * weights[:, :1], experts[:, 0], gate.shape[1])
    return loads, tokens[jnp.argsort(experts[:, 0])], jnp.cumsum(jnp.bincount(experts.ravel(), length=gate.shape[1]))


def attention(q: Array, k: Array, v: Array) -> Array:
    q, k, v = (x.astype(jnp.bfloat16) for x in (q, k, v))
    return jax.nn.dot_product_attention(q, k, v, is_causal=True).astype(jnp.float32)


def swap_halves(x: Array, y: Array) -> tuple[Array, ...]:
    return jnp.concatenate([y[:8] * 2, x[8:]]), x.at[:8].set(y[8:]).reshape(4, 64).T.reshape(16, 16)


def floats(*shape: int) -> Any:  # noqa: ANN401  JAX is not installed where types are checked.
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def integers(*shape: int) -> Any:  # noqa: ANN401
    return jax.ShapeDtypeStruct(shape, jnp.int32)


# Each with its arguments, and those that are donated.
PROGRAMS: list[tuple[Callable[..., object], list[object], list[int]]] = [
    (adam, [floats(64, 48)] * 4, [0, 1, 2]),
    (conv_gradient, [floats(2, 3, 12, 12), floats(4, 3, 3, 3)], [1]),
    (scanned_gradient, [floats(16, 16), floats(6, 4, 16)], []),
    (greedy_decode, [floats(50, 16), integers(12)], [1]),
    (stencil, [floats(24, 24)], [0]),
    (elimination, [floats(8, 8)], [0]),
    (spectrum, [floats(16, 16)], [0]),
    (factorisations, [floats(12, 12)], [0]),
    (dropout, [floats(20, 32), integers()], [0]),
    (routing, [floats(32, 16), floats(16, 8)], [0]),
    (attention, [floats(2, 16, 4, 8)] * 3, [0]),
    (swap_halves, [floats(16, 16)] * 2, [0, 1]),
]

for function, arguments, donated in PROGRAMS:
    jax.jit(function, donate_argnums=donated).lower(*arguments).compile()
