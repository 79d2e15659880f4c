"""The releases of PyTorch whose private classes the hooks are tested against."""

import torch

SUPPORTED = ("2.14", "2.15", "2.16")


def why_unsupported() -> str | None:
    """A hook that no longer fits could miss a load or a store, and a proof would then be of another program."""
    if ".".join(torch.__version__.split(".")[:2]) in SUPPORTED:
        return None
    return (
        f"proofs read Inductor's private classes, which are known for PyTorch {SUPPORTED[0]} to {SUPPORTED[-1]}, "
        f"and this is {torch.__version__}"
    )
