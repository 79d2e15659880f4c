"""What watching a program found. This module does not import PyTorch."""

import json
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fuseproof.checking.report import counted

VERDICTS = ("fail", "unknown", "pass")


@dataclass
class Settings:
    calls: int = 4
    # With a folder, each failure is reduced to a script in it.
    repro_folder: Path | None = None


@dataclass
class Entry:
    """What is known of the calls of one compiled function."""

    function: str
    place: str
    calls: int = 0
    # There is one for each call that was checked: a report's dictionary, with the keys `call`, `test` and `text`.
    checks: list[dict[str, Any]] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return min((check["verdict"] for check in self.checks), key=VERDICTS.index, default="unknown")

    def lines(self) -> list[str]:
        heading = f"{self.verdict}: {self.function}{f' ({self.place})' * bool(self.place)}, "
        heading += f"{len(self.checks)} of {counted(self.calls, 'call')} checked"
        if self.verdict == "pass":
            elements = counted(sum(check["elements"] for check in self.checks), "element")
            resolution = max(check["resolution"] for check in self.checks)
            return [f"{heading}, {elements}, resolution {f'{resolution:.2g}' if resolution else 'exact'}"]
        check = next(check for check in self.checks if check["verdict"] == self.verdict)
        where = f"in call {check['call']}" + f", made by {check['test']}" * bool(check["test"])
        return [heading, textwrap.indent(f"{where}:\n{check['text']}", "  ")]


@dataclass
class Summary:
    entries: list[Entry] = field(default_factory=list)

    def merged(self) -> list[Entry]:
        """A function that is compiled many times, as for each layer or each test, is listed once."""
        merged: dict[tuple[str, str], Entry] = {}
        for entry in filter(lambda entry: entry.checks, self.entries):
            total = merged.setdefault((entry.function, entry.place), Entry(entry.function, entry.place))
            total.calls += entry.calls
            total.checks += entry.checks
        return sorted(merged.values(), key=lambda entry: -VERDICTS.index(entry.verdict))

    @property
    def verdict(self) -> str:
        return min((entry.verdict for entry in self.merged()), key=VERDICTS.index, default="unknown")

    def __str__(self) -> str:
        entries = self.merged()
        if not entries:
            return "unknown: nothing was checked, since this process called no function that went through torch.compile"
        verdicts = [entry.verdict for entry in entries]
        counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in VERDICTS if verdict in verdicts)
        lines = [line for entry in entries for line in entry.lines()]
        return "\n".join([*lines, f"{counted(len(entries), 'compiled function')}: {counts}"])

    def to_json(self) -> str:
        functions = [{"verdict": entry.verdict, **asdict(entry)} for entry in self.merged()]
        return json.dumps({"verdict": self.verdict, "functions": functions}, indent=2) + "\n"
