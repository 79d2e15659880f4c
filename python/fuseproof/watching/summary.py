"""What watching a program found. This module does not import PyTorch."""

import json
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fuseproof.checking.report import counted

VERDICTS = ("fail", "unknown", "pass")
PROOFS = ("unsafe", "unknown", "safe")


def _told(record: dict[str, Any], opening: str) -> str:
    where = f"{opening} call {record['call']}" + f", made by {record['test']}" * bool(record["test"])
    return textwrap.indent(f"{where}:\n{record['text']}", "  ")


@dataclass
class Settings:
    calls: int = 4
    # With a folder, each failure is reduced to a script in it.
    repro_folder: Path | None = None
    proves: bool = True


@dataclass
class Entry:
    """What is known of the calls of one compiled function."""

    function: str
    place: str
    calls: int = 0
    # There is one for each call that was checked: a report's dictionary, with the keys `call`, `test` and `text`.
    checks: list[dict[str, Any]] = field(default_factory=list)
    # There is one for each form of call that was proved: a proof's dictionary, with the same three keys.
    proofs: list[dict[str, Any]] = field(default_factory=list)

    @property
    def proof(self) -> str | None:
        return min((proof["verdict"] for proof in self.proofs), key=PROOFS.index, default=None)

    @property
    def checked_verdict(self) -> str:
        return min((check["verdict"] for check in self.checks), key=VERDICTS.index, default="unknown")

    @property
    def verdict(self) -> str:
        """A proof that is `unknown` takes nothing away from what was compared."""
        return "fail" if self.proof == "unsafe" else self.checked_verdict

    def lines(self) -> list[str]:
        heading = f"{self.verdict}: {self.function}{f' ({self.place})' * bool(self.place)}, "
        heading += f"{len(self.checks)} of {counted(self.calls, 'call')} checked"
        details = []
        if self.checked_verdict == "pass":
            elements = counted(sum(check["elements"] for check in self.checks), "element")
            resolution = max(check["resolution"] for check in self.checks)
            heading += f", {elements}, resolution {f'{resolution:.2g}' if resolution else 'exact'}"
        else:
            details.append(_told(next(x for x in self.checks if x["verdict"] == self.checked_verdict), "in"))
        if self.proof in ("unsafe", "unknown"):
            is_unseen = self.proof == "unsafe" and self.checked_verdict != "fail"
            opening = "proved, but not seen, in" if is_unseen else f"the proof is {self.proof} in"
            details.append(_told(next(x for x in self.proofs if x["verdict"] == self.proof), opening))
        return [heading + f", proof {self.proof}" * bool(self.proof), *details]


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
            total.proofs += entry.proofs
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
        functions = [{"verdict": entry.verdict, "proof": entry.proof, **asdict(entry)} for entry in self.merged()]
        return json.dumps({"verdict": self.verdict, "functions": functions}, indent=2) + "\n"
