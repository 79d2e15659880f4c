"""What a check found, as text, HTML and JSON. This module does not import PyTorch."""

from __future__ import annotations

import dataclasses
import html
import json
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fuseproof.checking.subject import Subject

if TYPE_CHECKING:
    from fuseproof.reducing.reduction import Reduction

DIFFERENCES_SHOWN = 3
# At a resolution above this, a check in 16 bits says little.
COARSE = 0.01


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.file.removeprefix(os.getcwd() + os.sep)}:{self.line}"

    def __str__(self) -> str:
        return f"{self.place}: {self.text}".removesuffix(": ")


@dataclass
class Difference:
    # Calls count from 1.
    call: int
    kind: str
    # This is empty for an error or a crash.
    tensor: str
    message: str
    lines: list[SourceLine]
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(repr=False)
class Outcome:
    """The verdict on one compilation."""

    verdict: str
    reason: str | None = None
    differences: list[Difference] = field(default_factory=list)
    elements: int = 0
    undecided: int = 0
    resolution: float | None = None
    graphs: int = 0
    graph_breaks: list[str] = field(default_factory=list)
    draws: bool = False
    rounds_to_16_bits: bool = False
    noisy_runs: int = 0
    is_isolated: bool = False


@dataclass(repr=False, kw_only=True)
class Report(Outcome):
    """What `fuseproof.check` found. It is true only if the verdict is `pass`. docs/checking.md lists its fields."""

    function: str
    calls: int
    torch_version: str
    backend: str
    options: dict[str, str]
    first_wrong_stage: str | None = None
    stages: dict[str, str] = field(default_factory=dict)
    _subject: Subject | None = field(default=None, compare=False)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        heading = {"pass": "agrees with", "fail": "differs from", "unknown": "could not be judged against"}[
            self.verdict
        ]
        return "\n  ".join([f"{self.verdict}: the compiled {self.function} {heading} eager mode", *self.details()])

    def details(self) -> list[str]:
        options = "".join(f", {name}={value}" for name, value in self.options.items())
        return [*self._findings(), *self._coverage(), f"torch {self.torch_version}, back end {self.backend}{options}"]

    def _findings(self) -> list[str]:
        lines = [self.reason] if self.reason else []
        for difference in self.differences[:DIFFERENCES_SHOWN]:
            lines.append(f"call {difference.call}: " * (self.calls > 1) + difference.message)
        if len(self.differences) > DIFFERENCES_SHOWN:
            lines.append(f"and {counted(len(self.differences) - DIFFERENCES_SHOWN, 'more difference')}")
        if self.first_wrong_stage:
            unsure = [name for name, verdict in self.stages.items() if verdict == "unknown"]
            caveat = f", unless it is {' or '.join(unsure)}, which could not be judged" * bool(unsure)
            lines.append(f"first wrong stage: {self.first_wrong_stage}{caveat}")
        if self.differences and self.differences[0].lines:
            lines += ["source:", *(f"  {line}" for line in self.differences[0].lines)]
        return lines

    def _coverage(self) -> list[str]:
        if self.verdict == "fail":
            return []
        lines = []
        if self.elements:
            ran = f"{counted(self.calls, 'call')} ran {counted(self.graphs, 'compiled graph')}"
            lines.append(f"{ran}; {counted(self.elements, 'element')} compared, {self.undecided:,} of them undecided")
        if self.resolution:
            lines.append(f"resolution: an error of {self.resolution:.2g} of an element's size would have been seen")
        elif self.resolution is not None:
            lines.append("resolution: exact")
        if self.graph_breaks and self.graphs:
            lines.append(f"some code ran eagerly on both sides: {self.graph_breaks[0]}")
        if self.draws:
            lines.append("random operators were left to PyTorch, so that both sides drew the same numbers")
        if self.rounds_to_16_bits and (self.undecided or (self.resolution or 0) > COARSE):
            lines.append(
                "16-bit rounding hides small mistakes. To check in f32, call .float() on the model and on the float "
                "arguments, and leave out torch.autocast"
            )
        return lines

    def _repr_html_(self) -> str:
        colour = {"pass": "green", "fail": "crimson", "unknown": "darkorange"}[self.verdict]
        rest = html.escape(repr(self).removeprefix(self.verdict))
        return f'<pre style="white-space: pre-wrap"><b style="color: {colour}">{self.verdict}</b>{rest}</pre>'

    def to_dict(self) -> dict[str, Any]:
        fields = dataclasses.asdict(dataclasses.replace(self, _subject=None))
        return {name: value for name, value in fields.items() if not name.startswith("_")}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_subject": None}

    def reduce(self, path: str | os.PathLike[str] = "repro.py", *, seconds: float = 600) -> Reduction:
        """Shrinks the failure for at most about that long, and writes it as a script that needs only torch.

        It runs the function again, so the model and the arguments must still be as they were checked.
        """
        from fuseproof.reducing.reduction import reduce_report

        if self.verdict != "fail":
            raise ValueError(f"only a failure can be reduced, and the verdict is {self.verdict}")
        if self._subject is None:
            raise ValueError("this report is a copy, which no longer has the function")
        return reduce_report(self, self._subject, path, seconds)
