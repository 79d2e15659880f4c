from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp


@dataclass
class Program:
    name: str
    function: Callable[..., Any]
    arguments: Sequence[Any]
    donated: Sequence[int] = ()
    # These go to XLA when it compiles for a GPU.
    gpu_options: dict[str, object] = field(default_factory=dict)
    jit_options: dict[str, Any] = field(default_factory=dict)


def floats(*shape: int, dtype: Any = jnp.float32) -> Any:
    return jax.ShapeDtypeStruct(shape, dtype)


def integers(*shape: int, dtype: Any = jnp.int32) -> Any:
    return jax.ShapeDtypeStruct(shape, dtype)
