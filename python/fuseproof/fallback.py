"""PyTorch runs eagerly, and without a word, what it does not compile. The results are then right and show nothing.

A script gets a copy of all that follows the imports, so that may use nothing of this package.
"""

import os

import torch

DIVERSIONS = ("TORCHDYNAMO_DEBUG_FUNCTION", "TORCH_COMPILE_OVERRIDE_BACKENDS", "TORCH_BISECT_BACKEND")

HARMLESS_CUTS = (
    "Data-dependent branching",
    "Call to `torch._dynamo.graph_break()`",
    "Skip calling `torch.compiler.disable()`d function",
)


def start_afresh() -> None:
    from torch._dynamo import config, utils

    torch.compiler.reset()
    utils.counters.clear()
    config.suppress_errors = False
    config.cache_size_limit = config.accumulated_cache_size_limit


def why_not_compiled(function: object) -> str | None:
    """Asked after the calls of a function that was compiled since `start_afresh`."""
    from torch._dynamo.utils import counters

    if isinstance(function, torch.jit.ScriptFunction):
        return None
    for name in DIVERSIONS:
        if os.environ.get(name):
            return f"{name} is set, which takes code away from the compiler"
    if not counters["frames"]["total"]:
        switches = [
            name for name in ("TORCH_COMPILE_DISABLE", "TORCHDYNAMO_DISABLE", "PYTORCH_JIT") if name in os.environ
        ]
        return "the compiler is switched off" + "".join(f"; {name} is {os.environ[name]}" for name in switches)
    # A branch or a backward pass cuts the graph in two, and all parts are compiled. Any other cut leaves code out.
    reasons = [text.strip().splitlines()[0] for text in [*counters["unimplemented"], *counters["graph_break"]]]
    reasons = [text for text in reasons if text not in HARMLESS_CUTS]
    if reasons or counters["frames"]["ok"] < counters["frames"]["total"]:
        return f"Dynamo leaves code to eager PyTorch: {reasons[0] if reasons else 'it skips a function'}"
    return None
