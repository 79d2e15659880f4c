"""The state of the random generators of PyTorch, Python and NumPy."""

import pickle
import random
import sys
from collections.abc import Callable, Iterable
from typing import Any

import torch

# A way to get a generator's state, and a way to set it.
Access = tuple[Callable[[], Any], Callable[[Any], object]]


def access_to(thing: Any) -> Access | None:  # noqa: ANN401
    if isinstance(thing, torch.Generator):
        return thing.get_state, thing.set_state
    if isinstance(thing, random.Random) and not isinstance(thing, random.SystemRandom):
        return thing.getstate, thing.setstate
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random and isinstance(thing, numpy_random.RandomState):
        return thing.get_state, thing.set_state
    if numpy_random and isinstance(thing, numpy_random.Generator):
        return lambda: thing.bit_generator.state, lambda state: setattr(thing.bit_generator, "state", state)
    return None


def pytorchs_generators() -> list[torch.Generator]:
    return [torch.default_generator, *(torch.cuda.default_generators if torch.cuda.is_initialized() else ())]


def other_generators() -> list[object]:
    numpy = sys.modules.get("numpy")
    return [vars(random)["_inst"], *([numpy.random.mtrand._rand] if numpy else [])]


def fingerprint(generators: Iterable[object]) -> list[bytes]:
    """This changes when any of them draws a number."""
    states = [access[0]() for generator in generators if (access := access_to(generator))]
    return [bytes(state.tolist()) if isinstance(state, torch.Tensor) else pickle.dumps(state) for state in states]
