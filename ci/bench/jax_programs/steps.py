"""Training and decoding steps for one device. Each donates the state that it replaces."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from bench.jax_programs import models
from bench.jax_programs.models import Weights, language_loss
from bench.jax_programs.program import Program, floats, integers

State = tuple[Weights, Weights, Weights, Array]
Optimiser = Callable[[State, Weights], State]


def adamw(state: State, gradients: Weights) -> State:
    weights, means, variances, count = state
    norm = jnp.sqrt(sum(jnp.vdot(g, g) for g in jax.tree.leaves(gradients)))
    gradients = jax.tree.map(lambda g: g / jnp.maximum(norm, 1), gradients)
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
    variances = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, variances, gradients)
    rate = 1e-3 * jnp.sqrt(1 - 0.99 ** (count + 1)) / (1 - 0.9 ** (count + 1))
    weights = jax.tree.map(lambda w, m, v: w - rate * (m / (jnp.sqrt(v) + 1e-8) + 0.01 * w), weights, means, variances)
    return weights, means, variances, count + 1


def lion_with_average(state: State, gradients: Weights) -> State:
    weights, means, averages, count = state
    weights = jax.tree.map(lambda w, m, g: w - 1e-4 * jnp.sign(0.9 * m + 0.1 * g), weights, means, gradients)
    means = jax.tree.map(lambda m, g: 0.99 * m + 0.01 * g, means, gradients)
    return weights, means, jax.tree.map(lambda a, w: 0.999 * a + 0.001 * w, averages, weights), count + 1


def lamb(state: State, gradients: Weights) -> State:
    def trusted(w: Array, moved: Array) -> Array:
        return w + (moved - w) * jnp.linalg.norm(w) / (jnp.linalg.norm(moved - w) + 1e-6)

    moved, *rest = adamw(state, gradients)
    return jax.tree.map(trusted, state[0], moved), rest[0], rest[1], rest[2]


def unless_overflowed(state: State, gradients: Weights) -> Any:
    is_finite = jnp.stack([jnp.isfinite(g).all() for g in jax.tree.leaves(gradients)]).all()
    return lax.cond(is_finite, adamw, lambda state, _: state, state, gradients)


def state_for(weights: Weights) -> Any:
    return weights, weights, weights, integers()


def training(loss: Callable[..., Array], optimiser: Optimiser = adamw) -> Callable[..., Any]:
    def step(state: State, batch: Any) -> tuple[State, Array]:
        value, gradients = jax.value_and_grad(loss)(state[0], batch)
        return optimiser(state, gradients), value

    return step


def accumulated(state: State, batches: Array) -> State:
    def add(total: Weights, batch: Array) -> tuple[Weights, None]:
        return jax.tree.map(jnp.add, total, jax.grad(language_loss)(state[0], batch)), None

    return adamw(state, lax.scan(add, jax.tree.map(jnp.zeros_like, state[0]), batches)[0])


def sample(weights: Weights, cache: Any, tokens: Array, seed: Array) -> Any:
    def step(carried: Any) -> Any:
        at, cache, tokens = carried
        cache, logits = models.decode_step(weights, cache, tokens[:, at], at)
        best, choices = lax.top_k(logits, 8)
        drawn = jax.random.categorical(jax.random.fold_in(jax.random.key(seed), at), best)
        return at + 1, cache, tokens.at[:, at + 1].set(jnp.take_along_axis(choices, drawn[:, None], 1)[:, 0])

    return lax.while_loop(lambda c: (c[0] < 15) & c[2][:, c[0]].any(), step, (0, cache, tokens))[1:]


def beam_step(weights: Weights, cache: Any, scores: Array, token: Array, at: Array) -> Any:
    cache, logits = models.decode_step(weights, cache, token, at)
    scores, chosen = lax.top_k((scores[:, None] + jax.nn.log_softmax(logits)).ravel(), len(scores))
    beams, token = jnp.divmod(chosen, models.VOCABULARY)
    return jax.tree.map(lambda c: c[:, beams], cache), scores, token


TRANSFORMER = models.transformer_weights()
TOKENS = integers(4, 16)
CACHE = (floats(models.LAYERS, 4, 16, models.HEADS, models.WIDTH // models.HEADS),) * 2
LANGUAGE = [state_for(TRANSFORMER), TOKENS]
SAVING_PRODUCTS = jax.checkpoint(models.block, policy=jax.checkpoint_policies.dots_saveable)

PROGRAMS = [
    Program("unrolled_transformer", training(partial(language_loss, over=models.unrolled)), LANGUAGE, [0]),
    Program("scanned_transformer", training(language_loss, lion_with_average), LANGUAGE, [0]),
    Program("rematerialised", training(partial(language_loss, step=jax.checkpoint(models.block))), LANGUAGE, [0]),
    Program("saved_products", training(partial(language_loss, step=SAVING_PRODUCTS), lamb), LANGUAGE, [0]),
    Program("mixed_precision", training(partial(language_loss, dtype=jnp.bfloat16), unless_overflowed), LANGUAGE, [0]),
    Program("accumulated_gradients", accumulated, [state_for(TRANSFORMER), integers(3, 4, 16)], [0]),
    Program(
        "convolutional",
        training(models.image_loss, lamb),
        [state_for(models.convolutional_weights()), (floats(4, 3, 16, 16), integers(4))],
        [0],
    ),
    Program(
        "lstm",
        training(models.recurrent_loss),
        [state_for({"gates": floats(64, 128), "bias": floats(128)}), floats(10, 4, 32)],
        [0],
    ),
    Program("decode_step", models.decode_step, [TRANSFORMER, CACHE, integers(4), integers()], [1]),
    Program("sampling", sample, [TRANSFORMER, CACHE, TOKENS, integers()], [1, 2]),
    Program("beam_search", beam_step, [TRANSFORMER, CACHE, floats(4), integers(4), integers()], [1, 2, 3]),
]
