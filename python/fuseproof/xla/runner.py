"""How JAX runs a function at each stage. A `repro.py` holds this text too."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax  # noqa: F401

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
VERSION = f"jax {jax.__version__}"
STAGES = ["JAX op by op", "XLA"]
printed: list[np.ndarray] = []


def show(x: jax.Array) -> None:
    jax.debug.callback(lambda seen: printed.append(np.array(seen)), x, ordered=True)


def run(function: object, inputs: list[jax.Array]) -> list[np.ndarray]:
    """Returns the results, and after them what was shown."""
    printed.clear()
    results = [np.array(result) for result in function(*inputs)]  # type: ignore[operator]
    jax.effects_barrier()
    return results + printed


def copies_of(inputs: list[np.ndarray]) -> list[jax.Array]:
    return [jnp.array(x) for x in inputs]
