"""What every stage shares: the options of the night, and running commands."""

import json
import os
import shlex
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))


class StageError(Exception):
    """A command that had to work did not. The other stages go on."""

    def __init__(self, summary: str, log: str) -> None:
        super().__init__(summary)
        self.log = log


@dataclass
class Answer:
    """What a command of fuseproof printed with --json, and how it ended."""

    json: dict[str, Any]
    exit_status: int
    log: str


def binary(preset: str, name: str = "fuseproof") -> Path:
    return ROOT / "build" / preset / "bin" / name


def last_lines(text: str, count: int = 60) -> str:
    return "\n".join(text.splitlines()[-count:])


@dataclass
class Night:
    out: Path
    corpus: Path
    seed: int
    budget: float
    known: Path | None = None
    fault: str | None = None
    shards: list[Path] = field(default_factory=list)
    build_seconds: float = 0

    def run(self, *command: object, **environment: str) -> subprocess.CompletedProcess[str]:
        """Runs in the report's folder, so that the paths in a finding are relative to the report."""
        return subprocess.run(
            [str(word) for word in command],
            cwd=self.out,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )

    def require(self, *command: object, **environment: str) -> str:
        done = self.run(*command, **environment)
        if done.returncode != 0:
            raise failure_of(done)
        return done.stdout

    def ask(self, *command: object, **environment: str) -> Answer:
        """For a command of fuseproof, which prints its answer whatever it found."""
        done = self.run(*command, "--json", **environment)
        try:
            return Answer(
                json.loads(done.stdout), done.returncode, f"$ {shlex.join(done.args)}\n{last_lines(done.stderr)}"
            )
        except json.JSONDecodeError:
            raise failure_of(done) from None

    def build(self, script: str, *arguments: str, **environment: str) -> None:
        """The time that this takes is not part of the budget."""
        start = time.monotonic()
        try:
            self.require(ROOT / "ci" / script, *arguments, **environment)
        finally:
            self.build_seconds += time.monotonic() - start

    def fault_flags(self) -> list[str]:
        return ["--fault", self.fault] if self.fault else []

    def known_flags(self) -> list[str]:
        return ["--known", str(self.known)] if self.known else []


def failure_of(done: subprocess.CompletedProcess[str]) -> StageError:
    return StageError(
        f"{Path(done.args[0]).name} exited {done.returncode}.",
        f"$ {shlex.join(done.args)}\n{last_lines(done.stdout)}\n{last_lines(done.stderr)}",
    )
