"""Steps that run on four devices."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from bench.jax_programs import models, steps
from bench.jax_programs.models import language_loss
from bench.jax_programs.program import Program, floats, integers

DEVICES = 4
RING = [(i, (i + 1) % DEVICES) for i in range(DEVICES)]
OVERLAPPING: dict[str, object] = {"xla_gpu_enable_latency_hiding_scheduler": True}
# NCCL's buffers then get a colour of their own.
REGISTERED: dict[str, object] = {"xla_gpu_enable_nccl_user_buffers": True}


def ring_attention(q: Array, k: Array, v: Array) -> Array:
    def step(_: Array, carried: Any) -> Any:
        total, weight, k, v = carried
        scores = jnp.exp(q @ k.T)
        return total + scores @ v, weight + scores.sum(1, keepdims=True), *lax.ppermute((k, v), "data", RING)

    total, weight, _, _ = lax.fori_loop(0, DEVICES, step, (q * 0, q[:, :1] * 0, k, v))
    return total / weight


def experts(tokens: Array, weights: Array) -> Array:
    def loss(weights: Array) -> Array:
        sent = lax.all_to_all(tokens, "data", 0, 0, tiled=True)
        return ((lax.all_to_all(jax.nn.relu(sent @ weights), "data", 0, 0, tiled=True) - tokens) ** 2).sum()

    return weights - 0.1 * jax.grad(loss)(weights)


def pipeline(batches: Array, weights: Array) -> Array:
    def tick(held: Array, batch: Array) -> tuple[Array, Array]:
        done = jnp.tanh(jnp.where(lax.axis_index("data") == 0, batch, held) @ weights)
        return lax.ppermute(done, "data", RING), done

    return lax.scan(tick, batches[0], batches.reshape(4, -1, batches.shape[-1])[:, 0])[1]


def sharded_optimiser(inputs: Array, shard: Array) -> Array:
    gradient = jax.grad(lambda w: jnp.tanh(inputs @ w).sum())(lax.all_gather(shard, "data", tiled=True))
    return shard - 0.1 * lax.psum_scatter(gradient, "data", tiled=True)


def programs(devices: list[Any]) -> list[Program]:
    line = Mesh(np.array(devices), ("data",))
    square = Mesh(np.reshape(devices, (2, 2)), ("data", "model"))

    def placed(tree: Any, mesh: Mesh, spec_of: Any) -> Any:
        return jax.tree.map(lambda x: x.update(sharding=NamedSharding(mesh, spec_of(x.shape))), tree)

    def by_rows(shape: tuple[int, ...]) -> Any:
        return P("data")

    def along_last(axis: str) -> Any:
        return lambda shape: P(*[None] * (len(shape) - 1), axis) if shape else P()

    def training(name: str, mesh: Mesh, spec_of: Any, loss: Any = language_loss, **gpu_options: object) -> Program:
        state = placed(steps.state_for(steps.TRANSFORMER), mesh, spec_of)
        kept = {"out_shardings": (jax.tree.map(lambda x: x.sharding, state), None)}
        return Program(name, steps.training(loss), [state, placed(steps.TOKENS, mesh, by_rows)], [0], gpu_options, kept)

    def manual(function: Any, arguments: list[Any], donated: list[int], **gpu_options: object) -> Program:
        mapped = jax.shard_map(function, mesh=line, in_specs=P("data"), out_specs=P("data"), check_vma=False)
        return Program(function.__name__, mapped, placed(arguments, line, by_rows), donated, gpu_options)

    rematerialised = partial(language_loss, step=jax.checkpoint(models.block), dtype=jnp.bfloat16)
    decoding = [
        placed(steps.TRANSFORMER, square, along_last("model")),
        placed(steps.CACHE, square, lambda _: P(None, "data", None, "model")),
        placed(integers(4), square, by_rows),
        placed(integers(), square, lambda _: P()),
    ]
    return [
        training("data_parallel", line, lambda _: P()),
        training("data_parallel_registered", line, lambda _: P(), **REGISTERED),
        training("fully_sharded", line, along_last("data"), **OVERLAPPING),
        training("tensor_parallel", square, along_last("model")),
        training("tensor_parallel_rematerialised", square, along_last("model"), rematerialised, **OVERLAPPING),
        Program("sharded_decode_step", models.decode_step, decoding, [1]),
        manual(ring_attention, [floats(64, 32)] * 3, [0], **OVERLAPPING),
        manual(experts, [floats(64, 32), floats(128, 32)], [1]),
        manual(pipeline, [floats(64, 32), floats(128, 32)], []),
        manual(sharded_optimiser, [floats(64, 32), floats(32, 16)], [1], **REGISTERED),
        Program("sharded_sort", lambda x: jnp.cumsum(jnp.sort(x.T), 0), [placed(floats(32, 32), line, by_rows)], [0]),
    ]
