"""`fuseproof.verify` on jitted functions. props/cli/test_array_compilers.py runs these in a Python that has JAX."""

import json

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import fuseproof

jax.config.update("jax_num_cpu_devices", 2)


def step(weights, x):
    return weights - 0.1 * jax.grad(lambda w: jnp.tanh(x @ w).sum())(weights)


def shift(a):
    a = (a[None] % 1)[0]
    return a.at[1:].set(-a[:-1])


def test_a_training_step_is_safe_and_its_donated_argument_survives(tmp_path):
    weights = jnp.ones((8, 8))
    calls = (weights, jnp.ones((4, 8))), (weights, jax.ShapeDtypeStruct((16, 8), jnp.float32))
    proof = fuseproof.verify(jax.jit(step, donate_argnums=0), *calls)
    assert proof
    assert (proof.checked["modules"], proof.calls, proof.jax_version) == (2, 2, jax.__version__)
    assert len(json.loads(proof.to_json())["assumed"]) == 2
    assert weights.sum() == 64
    proof.write_html(tmp_path / "proof.html")
    assert "<svg" in (tmp_path / "proof.html").read_text()


def test_a_sharded_step_is_safe():
    mesh = jax.make_mesh((2,), ("batch",), axis_types=(jax.sharding.AxisType.Auto,))
    x = jax.device_put(jnp.ones((4, 8)), NamedSharding(mesh, P("batch")))
    assert "all-reduce" in jax.jit(step).lower(jnp.ones((8, 8)), x).compile().as_text()
    assert fuseproof.verify(jax.jit(step), (jnp.ones((8, 8)), x))


def test_a_miscompiled_function_is_unsafe_and_its_line_is_named():
    proof = fuseproof.verify(jax.jit(shift, donate_argnums=0), (jnp.ones(3),))
    assert (bool(proof), proof.verdict, proof.witness["hazard"]) == (False, "unsafe", "race")
    assert proof.witness["lines"] == [f"{__file__}:{shift.__code__.co_firstlineno + 2}"]
    x = jnp.array([0.25, 0.5, 0.75])
    assert shift(x).tolist() != jax.jit(shift, donate_argnums=0)(x).tolist()


def test_a_function_that_was_compiled_before_is_proved_again():
    jitted, call = jax.jit(step), (jnp.ones((8, 8)), jnp.ones((4, 8)))
    jitted(*call)
    assert [fuseproof.verify(jitted, call).checked["modules"] for _ in range(2)] == [1, 1]


def test_a_gpu_without_the_plugin_is_an_error_that_names_it():
    with pytest.raises(fuseproof.UnsupportedError, match="CUDA plugin"):
        fuseproof.verify(jax.jit(step), (jnp.ones((8, 8)), jnp.ones((4, 8))), device="cuda")


def test_a_function_that_is_not_jitted_is_an_error_that_says_so():
    with pytest.raises((TypeError, fuseproof.UnsupportedError), match=r"jax\.jit"):
        fuseproof.verify(step, (jnp.ones((8, 8)), jnp.ones((4, 8))))
