"""Compiles what JAX has lowered, and keeps the files that the proof of its buffer assignment reads."""

from pathlib import Path
from typing import Any

# The emitters would otherwise dump their own stages too, which takes longer than the compilation.
DUMP_OPTIONS = {"xla_dump_hlo_as_text": True, "xla_dump_emitter_re": "none"}
MODULE = "*after_optimizations.txt"
ASSIGNMENT = "*after_optimizations-buffer-assignment.txt"


def compile_into(folder: Path, lowered: Any, options: dict[str, object]) -> Any:
    """Returns the compiled function. The options of its own `jax.jit` apply too."""
    return lowered.compile(compiler_options=options | DUMP_OPTIONS | {"xla_dump_to": str(folder)})


def texts_in(folder: Path) -> dict[str, str]:
    """The one module that was compiled, as a worker returns it. A file that XLA did not write is empty."""
    patterns = {"module": MODULE, "assignment": ASSIGNMENT}
    return {key: "".join(file.read_text("utf-8") for file in folder.glob(name)) for key, name in patterns.items()}
