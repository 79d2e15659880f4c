"""Small programs, each of which leads XLA to one kind of instruction."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bench.jax_programs.program import Program, floats, integers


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


def four_bit_weights(weights: Array, scales: Array, x: Array) -> tuple[Array, ...]:
    y = x @ (weights.astype(jnp.bfloat16) * scales)
    return jnp.clip(weights.astype(jnp.int8) + 1, -8, 7).astype(jnp.int4), y


def eight_bit_floats(x: Array, weights: Array) -> Array:
    product = jnp.dot(x.astype(jnp.float8_e4m3fn), weights, preferred_element_type=jnp.float32)
    return jax.nn.gelu(product).astype(jnp.bfloat16)


def conjugate_gradient(matrix: Array, target: Array) -> Array:
    return jax.scipy.sparse.linalg.cg(lambda x: matrix @ x, target, maxiter=20)[0]


def kalman_update(covariance: Array, sensor: Array) -> Array:
    factor = jax.scipy.linalg.cho_factor(sensor @ covariance @ sensor.T + jnp.eye(len(sensor)))
    return covariance - covariance @ sensor.T @ jax.scipy.linalg.cho_solve(factor, sensor @ covariance)


def linear_recurrence(decay: Array, inputs: Array) -> Array:
    return lax.associative_scan(lambda a, b: (a[0] * b[0], b[0] * a[1] + b[1]), (decay, inputs))[1]


def embedding_update(table: Array, moments: Array, rows: Array, gradient: Array) -> tuple[Array, ...]:
    moments = moments.at[rows].add(gradient**2)
    return table.at[rows].add(-0.1 * gradient * lax.rsqrt(moments[rows] + 1e-6)), moments


def _program(function: Callable[..., Any], arguments: list[Any], donated: list[int]) -> Program:
    return Program(function.__name__, function, arguments, donated)


PROGRAMS = [
    _program(adam, [floats(64, 48)] * 4, [0, 1, 2]),
    _program(conv_gradient, [floats(2, 3, 12, 12), floats(4, 3, 3, 3)], [1]),
    _program(scanned_gradient, [floats(16, 16), floats(6, 4, 16)], []),
    _program(greedy_decode, [floats(50, 16), integers(12)], [1]),
    _program(stencil, [floats(24, 24)], [0]),
    _program(elimination, [floats(8, 8)], [0]),
    _program(spectrum, [floats(16, 16)], [0]),
    _program(factorisations, [floats(12, 12)], [0]),
    _program(dropout, [floats(20, 32), integers()], [0]),
    _program(routing, [floats(32, 16), floats(16, 8)], [0]),
    _program(attention, [floats(2, 16, 4, 8)] * 3, [0]),
    _program(swap_halves, [floats(16, 16)] * 2, [0, 1]),
    _program(
        four_bit_weights, [integers(128, 64, dtype=jnp.int4), floats(64, dtype=jnp.bfloat16), floats(8, 128)], [0]
    ),
    _program(eight_bit_floats, [floats(32, 64, dtype=jnp.bfloat16), floats(64, 64, dtype=jnp.float8_e4m3fn)], [0]),
    _program(conjugate_gradient, [floats(48, 48), floats(48)], [1]),
    _program(kalman_update, [floats(12, 12), floats(6, 12)], [0]),
    _program(linear_recurrence, [floats(32, 16)] * 2, [1]),
    _program(embedding_update, [floats(500, 32), floats(500, 32), integers(24), floats(24, 32)], [0, 1]),
]
