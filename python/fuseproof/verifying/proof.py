"""What `fuseproof.verify` found. This module imports neither PyTorch nor JAX."""

import dataclasses
import html
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(repr=False)
class Proof:
    """It is true only if the verdict is `safe`. docs/verifying.md lists its fields."""

    verdict: str
    obligations: dict[str, dict[str, Any]]
    assumed: list[str]
    checked: dict[str, int]
    text: str
    reason: str | None = None
    witness: dict[str, Any] | None = None
    suspicion: dict[str, Any] | None = None
    function: str = ""
    calls: int = 0
    device: str = ""
    torch_version: str = ""
    jax_version: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    _page: str = ""

    def __bool__(self) -> bool:
        return self.verdict == "safe"

    def details(self) -> list[str]:
        lines = [line.removeprefix("  ") for line in self.text.splitlines()[1:]]
        compiler = f"jax {self.jax_version}, XLA" if self.jax_version else f"torch {self.torch_version}, Inductor"
        return [*lines, f"{compiler} for {self.device}"]

    def __repr__(self) -> str:
        claim = {"safe": "is proved, given what is assumed", "unsafe": "is refuted", "unknown": "is not proved"}
        return "\n  ".join([f"{self.verdict}: the compiled {self.function} {claim[self.verdict]}", *self.details()])

    def _repr_html_(self) -> str:
        colour = {"safe": "green", "unsafe": "crimson", "unknown": "darkorange"}[self.verdict]
        rest = html.escape(repr(self).removeprefix(self.verdict))
        return f'<pre style="white-space: pre-wrap"><b style="color: {colour}">{self.verdict}</b>{rest}</pre>'

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in dataclasses.asdict(self).items() if name not in ("_page", "text")}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Draws the witness, or else the largest plan, as `fuseproof verify --html` does."""
        Path(path).write_text(self._page, encoding="utf-8")
